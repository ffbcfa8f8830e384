"""What vectors came from, and which vectors lie in one space. No file or person is named.

Vectors are known here by their checksums. Two sets share a space if their `relatives` overlap.
"""

from collections.abc import Mapping
from typing import Any

from pipeline.corpus.schema import PHOTO_LIBRARY
from pipeline.store.lineage import ancestors, is_stale
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

# The facts that rotated vectors have beside those of the trained ones. Converted exports have the
# last two.
ROTATION = "rotation"
TRAINED_WITH = "trained with"
ADDED_DIMENSIONS = "dimensions added to the start"
TRAINED_ON = "trained on"
SPACE_ID_LENGTH = 16

PUBLIC_SETTINGS = ("source", "limit", "format", "skip_bad_rows", "no_owners", "host_as_owner")
PUBLIC_FACTS = ("sources", "text", "records", "records with an owner", "queries")
START_FACTS = ("start", "first start")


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


def starts_of(vectors: Manifest) -> dict[str, Any]:
    """The names and licences of the starting vectors, which the checksum does not cover."""
    return {key: vectors.facts[key] for key in START_FACTS if key in vectors.facts}


def training_of(vectors: Manifest) -> dict[str, Any]:
    """The facts that say how tagvec trained the vectors; none if it is not known to have."""
    settings = vectors.facts.get(TRAINED_WITH, vectors.settings)
    if "model" not in settings:
        return {}
    return starts_of(vectors) | {
        TRAINED_WITH: settings,
        TRAINED_ON: vectors.facts.get(TRAINED_ON, vectors.inputs),
        "counts": vectors.facts.get("counts", {}),
    }


def is_private(vectors: Manifest) -> bool:
    """Whether the vectors, or those that they started from, were trained on a photo library."""
    return PHOTO_LIBRARY in vectors.facts.get("counts", {}).get("sources", [])


def pairs_checksum(vectors: Manifest) -> str | None:
    """The checksum of the pairs that the vectors were trained on, if tagvec trained them."""
    return vectors.facts.get(TRAINED_ON, vectors.inputs).get("pairs")


def corpora_of(store: Store, vectors: Manifest) -> list[dict[str, Any]]:
    """Describe each corpus that was counted for the vectors, if the store knows them."""
    pairs = pairs_checksum(vectors)
    if not pairs:
        return []
    history = ancestors(store, [vectors.model_copy(update={"inputs": {"pairs": pairs}})])
    corpora = {each.checksum: each for each in history if each.kind == "corpus"}
    by_fingerprint = {each.fingerprint: each for each in history}
    for counts in history:
        if counts.kind != "pairs" or counts.checksum != pairs or is_stale(store, counts):
            continue
        words = by_fingerprint.get(counts.inputs.get("words", ""))
        if words:
            return [_described(corpora[each]) for each in words.inputs.values() if each in corpora]
    return []


def _described(corpus: Manifest) -> dict[str, Any]:
    facts = {key: corpus.facts[key] for key in PUBLIC_FACTS if key in corpus.facts}
    settings = {key: corpus.settings[key] for key in PUBLIC_SETTINGS if key in corpus.settings}
    return {"checksum": corpus.checksum, **facts, "dropped": corpus.dropped, "settings": settings}
