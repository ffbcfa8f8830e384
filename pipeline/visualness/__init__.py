"""Measuring how visual words are, from Flickr or from folders of images."""
