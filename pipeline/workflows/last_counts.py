"""The store's note of which pair counts a collected corpus had last.

The service collects one corpus for many class lists. So there is a note for each list, by the name
of its releases, and one for the corpus as a whole, which serves a list that has none yet.
"""

from pipeline.engine.runner import Runner
from pipeline.store.artifact import Artifact
from pipeline.store.lineage import is_stale
from pipeline.store.local import Store
from pipeline.store.manifest import digest

LAST_COUNTS = "state/last-counts/1"  # the number is the format version


def remember_counts(runner: Runner, corpus: str, series: str | None, pairs: Artifact) -> None:
    """Note the counts that a run has made or reused for a config's corpus."""
    fingerprint = pairs.manifest.fingerprint
    if fingerprint not in runner.steps:  # `clean` only looks stages up, and must write nothing
        return
    for note in _notes(corpus, series):
        if runner.store.read(note) != fingerprint.encode():
            runner.store.write(note, fingerprint.encode())


def last_counts(store: Store, corpus: str, series: str | None) -> Artifact | None:
    """Return the noted counts, unless they have been removed or count a forgotten owner."""
    for note in _notes(corpus, series):
        fingerprint = store.read(note)
        pairs = store.find("pairs", fingerprint.decode()) if fingerprint else None
        if pairs and not is_stale(store, pairs.manifest):
            return pairs
    return None


def _notes(corpus: str, series: str | None) -> list[str]:
    keys = [[corpus, series], [corpus]] if series else [[corpus]]
    return [f"{LAST_COUNTS}/{digest(key)[:24]}" for key in keys]
