"""Counting word pairs once per user, and reading the counts back."""
