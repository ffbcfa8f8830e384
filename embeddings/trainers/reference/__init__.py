"""The stock trainers behind the native trainers' interface, for comparison."""
