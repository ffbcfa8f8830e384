"""Comparing two releases or sets of vectors."""
