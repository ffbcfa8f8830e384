"""A zero-shot classifier that is fitted once, saved, and used on any class list."""
