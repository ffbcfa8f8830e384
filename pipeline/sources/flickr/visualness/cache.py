"""Each word's score, and the features of a word that is under way. Photos are never stored."""

import io
import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pipeline.sources.flickr.cache import hashed
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.visualness.table import Score
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.arrays import Floats

SCORES = "state/visualness/1"  # the number is the format version
DRAFTS = "state/visualness-drafts/1"


@dataclass
class Draft:
    urls: list[str]  # still to fetch
    checksums: list[str] = field(default_factory=list)
    rows: list[Floats] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)


class ScoreCache:
    def __init__(self, store: Store, options: VisualnessOptions, backbone: str, crops: int) -> None:
        self.store = store
        source = options.endpoint.rstrip("/"), options.limit, backbone, crops
        self._scope = digest(source)[:12]

    def scores(self, words: list[str]) -> dict[str, Score]:
        stored = set(self.store.names(f"{SCORES}/{self._scope}"))
        found = {word: self._path(SCORES, word) for word in words if hashed(word) in stored}
        return {word: Score(*json.loads(self.store.read(at) or b"")) for word, at in found.items()}

    def finish(self, word: str, score: Score) -> None:
        self.store.write(self._path(SCORES, word), json.dumps(score).encode())
        self.store.delete(self._path(DRAFTS, word))

    def draft(self, word: str) -> Draft | None:
        content = self.store.read(self._path(DRAFTS, word))
        if content is None:
            return None
        arrays = np.load(io.BytesIO(content))
        urls, checksums, dropped = json.loads(str(arrays["notes"]))
        return Draft(urls, checksums, list(arrays["rows"]), Counter(dropped))

    def keep(self, word: str, draft: Draft) -> None:
        content, notes = io.BytesIO(), json.dumps([draft.urls, draft.checksums, draft.dropped])
        np.savez(content, rows=np.array(draft.rows), notes=notes)
        self.store.write(self._path(DRAFTS, word), content.getvalue())

    def _path(self, folder: str, word: str) -> str:
        return f"{folder}/{self._scope}/{hashed(word)}"
