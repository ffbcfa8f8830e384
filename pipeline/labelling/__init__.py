"""Labelling images from class names, or with a fitted classifier. It needs no store."""
