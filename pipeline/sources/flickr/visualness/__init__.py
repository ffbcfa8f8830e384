"""Measuring how visual words are, from their photos on Flickr."""
