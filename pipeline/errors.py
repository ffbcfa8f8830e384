"""The errors this package raises for a user to act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

EXTRA_OF_MODULE = {
    "PIL": "vision",
    "pillow_heif": "vision",
    "sentence_transformers": "vision",
    "timm": "vision",
    "torch": "vision",
    "torchvision": "vision",
    "transformers": "vision",
    "fastapi": "server",
    "fastapi_offline": "server",
    "prometheus_client": "server",
    "uvicorn": "server",
    "gensim": "reference",
    "fasttext": "fasttext",
}


class InputError(ValueError):
    """An input or a setting is unusable; the message says why, in one line.

    It names an option in backticks, as in `min_users`. The command line shows that as a flag.
    """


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


def missing_extra(error: BaseException | None) -> str | None:
    """What to install, if the error is about a module of an extra."""
    module = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if module not in EXTRA_OF_MODULE:
        return None
    extra = EXTRA_OF_MODULE[module]
    return f"this needs {module}; install tagvec's extra {extra}, as in: pip install '.[{extra}]'"


def require_module(module: str) -> None:
    """Fail as importing it would, but at once, and before anything is downloaded for it."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(f"No module named {module!r}", name=module)
