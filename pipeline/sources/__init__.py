"""Where corpora come from: files in the formats of `registry.py`, or Flickr's API."""
