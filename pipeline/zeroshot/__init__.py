"""Joins class lists, word vectors and image features for the models of `zsl`."""
