"""Searching Flickr's API without wasting a call."""
