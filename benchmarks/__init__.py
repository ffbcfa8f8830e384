"""Speed and memory measurements; docs/explanation/results.md has their figures."""
