"""The errors this package raises for a user to act on."""


class EmbeddingError(ValueError):
    """A vector file or a training setting is unusable; the message says why, in one line."""
