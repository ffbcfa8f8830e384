"""Suggesting keywords for photos, in the words of a corpus."""
