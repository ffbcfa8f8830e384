"""What vectors came from, described without naming a corpus's files, its queries or a person."""

from typing import Any

from pipeline.release.spaces import TRAINED_ON, TRAINED_WITH
from pipeline.store.lineage import ancestors, is_stale
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

PUBLIC_SETTINGS = ("source", "limit", "format", "skip_bad_rows", "no_owners", "host_as_owner")
PUBLIC_FACTS = ("sources", "text", "records", "records with an owner", "queries")
START_FACTS = ("start", "first start")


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


def corpora_of(store: Store, vectors: Manifest) -> list[dict[str, Any]]:
    """Describe each corpus that was counted for the vectors, if the store knows them."""
    pairs = vectors.facts.get(TRAINED_ON, vectors.inputs).get("pairs")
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
