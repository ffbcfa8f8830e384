"""Names whose words are run together, as in UCF101's ApplyEyeMakeup."""

import re
from collections.abc import Sequence

WORD_BREAK = re.compile(
    r"""(?<=[a-z])(?=[A-Z])
        (?<!\b[a-z]) (?<!Mc) (?<!Mac) (?<!\b[DL][aei])  # but not in iPod, McIntosh or DeLorean
    | (?<=[A-Z]{2})(?=[A-Z][a-z]{2})  # as in TVStand
    """,
    re.VERBOSE,
)
MIN_SHARE = 0.2  # the other names are single words


def split_camel_case(name: str) -> str:
    """Put a space between the words of a name."""
    return WORD_BREAK.sub(" ", name)


def joined_names(names: Sequence[str]) -> list[str]:
    """Return the names that look like CamelCase, or none if they are only a small share."""
    found = [name for name in names if WORD_BREAK.search(name) and " " not in name]
    return found if len(found) >= MIN_SHARE * len(names) else []


def is_camel_case(names: Sequence[str]) -> bool:
    """Whether a list joins words throughout. Where others have spaces, PowerBook is one word."""
    if any(" " in name or "_" in name.strip("_") for name in names):
        return False
    count = len(joined_names(names))
    return count >= 2 or (count == 1 and len(names) == 2)
