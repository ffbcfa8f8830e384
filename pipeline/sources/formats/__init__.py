"""Readers of files that list photos: tables, JSON, YFCC100M and saved replies."""
