"""The error for a backbone that cannot be fetched. Catching it needs no import of torch."""

from zsl.errors import DatasetError


class WeightsError(DatasetError):
    """A model's weights are not in the cache, and could not be downloaded."""
