"""Which vectors lie in one space, so that what was fitted on some of them works on the others.

Vectors are named here by their checksums. Two sets share a space if their `relatives` overlap.
"""

from collections.abc import Mapping
from typing import Any

from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

# The facts that rotated vectors have beside those of the trained ones. Converted exports have the
# last two.
ROTATION = "rotation"
TRAINED_WITH = "trained with"
ADDED_DIMENSIONS = "dimensions added to the start"
TRAINED_ON = "trained on"
SPACE_ID_LENGTH = 16


def space_id(checksum: str, facts: Mapping[str, Any]) -> str:
    """The id that vectors share with all those that are rotated onto them, however indirectly."""
    if ROTATION in facts:
        return str(facts[ROTATION]["space"])
    return checksum[:SPACE_ID_LENGTH]


def relatives(store: Store, vectors: Manifest) -> set[str]:
    """The checksums of these vectors, and of earlier ones that are known to lie in their space."""
    found = _named_relatives(vectors)
    start = _start_of(vectors)
    if not start:
        return found
    # A start may have had a start of its own, which only its manifest tells.
    stored = {each.checksum: each.manifest for each in store.all("vectors")}
    while start in stored:
        manifest = stored.pop(start)
        found |= _named_relatives(manifest)
        start = _start_of(manifest)
    return found


def _named_relatives(vectors: Manifest) -> set[str]:
    if ROTATION in vectors.facts:
        return {vectors.checksum, *vectors.facts[ROTATION]["same space"]}
    converted_from = vectors.inputs.get("file")
    return {each for each in (vectors.checksum, converted_from, _start_of(vectors)) if each}


def _start_of(vectors: Manifest) -> str:
    """The checksum of what the vectors were trained on from, if they are still in its space."""
    if "start" not in vectors.facts:
        return ""
    if TRAINED_WITH in vectors.facts or ROTATION in vectors.facts:
        return ""  # they were rotated since, or read from an export that may have been
    if ADDED_DIMENSIONS in vectors.facts:
        return ""  # they have more dimensions than their start
    return str(vectors.facts["start"]["checksum"])
