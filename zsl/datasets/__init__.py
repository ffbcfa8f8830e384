"""Labelled image features, split into seen and unseen classes."""
