"""Labelling images from class names alone, with the rows of a classifier of many classes."""
