"""Removing a person's records from a store, and from every copy that it knows of."""
