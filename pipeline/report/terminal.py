"""Users' text on a terminal."""


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
