"""The errors this package raises for a user to act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An input or a setting is unusable; the message says why, in one line."""


def suggest(word: str, options: Iterable[str]) -> str:
    """The end of a message about an unknown word: the closest option, or else all of them."""
    options = list(options)
    close = get_close_matches(word.lower(), options, n=1, cutoff=0.75)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(options)}"


def one_of(word: str, options: Iterable[str], what: str) -> str:
    """Return `word` in lower case, or refuse it as an unknown `what` if it is not an option."""
    options = list(options)
    if word.lower() not in options:
        raise InputError(f"unknown {what} {word!r}; {suggest(word, options)}")
    return word.lower()
