"""Releases: immutable, versioned folders of vectors and prototypes, with a `latest` per list."""
