"""Each word's score, and the features of a word that is under way. Photos are never stored."""

import io
import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pipeline.sources.flickr.cache import query_hash
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.visualness.table import Score
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.arrays import Floats

SCORES = "state/visualness/1"  # the number is the format version
DRAFTS = "state/visualness-drafts/1"


@dataclass
class Draft:
    """The state of a word that is not scored yet, from which an interrupted run resumes."""

    urls: list[str]  # still to fetch
    checksums: list[str] = field(default_factory=list)  # of each fetched photo
    rows: list[Floats] = field(default_factory=list)  # each fetched photo's features
    dropped: Counter[str] = field(default_factory=Counter)


class ScoreCache:
    """The scores and drafts of one endpoint, limit, backbone and number of crops."""

    def __init__(self, store: Store, options: VisualnessOptions, backbone: str, crops: int) -> None:
        self.store = store
        settings = (options.endpoint.rstrip("/"), options.limit, backbone, crops)
        self._scope = digest(settings)[:12]

    def scores(self, words: list[str]) -> dict[str, Score]:
        """Return the stored scores of those words that have one."""
        stored = set(self.store.names(f"{SCORES}/{self._scope}"))
        scores = {}
        for word in words:
            if query_hash(word) in stored:
                content = self.store.read(self._path(SCORES, word)) or b""
                visualness, images = json.loads(content)
                scores[word] = Score(visualness, images)
        return scores

    def save_score(self, word: str, score: Score) -> None:
        """Store a word's score, and delete its draft."""
        self.store.write(self._path(SCORES, word), json.dumps(score).encode())
        self.delete_draft(word)

    def delete_draft(self, word: str) -> None:
        """Delete a word's draft, so that the next run searches for it again."""
        self.store.delete(self._path(DRAFTS, word))

    def load_draft(self, word: str) -> Draft | None:
        """Return a word's draft, or None if it has none."""
        content = self.store.read(self._path(DRAFTS, word))
        if content is None:
            return None
        arrays = np.load(io.BytesIO(content))
        urls, checksums, dropped = json.loads(str(arrays["notes"]))
        return Draft(urls, checksums, list(arrays["rows"]), Counter(dropped))

    def save_draft(self, word: str, draft: Draft) -> None:
        """Store a word's draft, in place of any earlier one."""
        notes = json.dumps([draft.urls, draft.checksums, draft.dropped])
        content = io.BytesIO()
        np.savez(content, rows=np.array(draft.rows), notes=notes)
        self.store.write(self._path(DRAFTS, word), content.getvalue())

    def _path(self, folder: str, word: str) -> str:
        return f"{folder}/{self._scope}/{query_hash(word)}"
