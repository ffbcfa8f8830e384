"""The errors this package raises for a user to act on."""

from collections.abc import Iterable

NAMES_SHOWN = 5


class DatasetError(ValueError):
    """Features, classes or prototypes are unusable; the message says why, in one line."""


class ModelError(DatasetError):
    """A model or a recipe failed on usable data; the message names it. Others may still work."""


def quote_first_few(names: Iterable[object]) -> str:
    """The first few names, for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - NAMES_SHOWN:,} more" if len(quoted) > NAMES_SHOWN else ""
    return ", ".join(quoted[:NAMES_SHOWN]) + more


class WeightsError(DatasetError):
    """A model's weights are not in the cache, and could not be downloaded."""
