"""Dropped records, in the words of an error message."""

from collections import Counter


def describe_dropped(dropped: Counter[str]) -> str:
    """List the counts by reason, as in "3 bad rows, 2 repeated texts". Empty if there are none."""
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count > 0)
