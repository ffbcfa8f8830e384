"""Visualness scores: the store's cache of them, and the table that users see."""

import io
import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embeddings.recipes.word_weights import Visualness
from pipeline.corpus.words import joined
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import csv_text, find_header, rows_under
from pipeline.sources.flickr.cache import query_hash
from pipeline.sources.flickr.plan import VisualnessOptions
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from zsl.arrays import Floats

COLUMNS = Columns(
    {
        "word": ("word", "words"),
        "visualness": ("visualness", "score"),
        "neutral": ("neutral",),
    }
)
SCORES = "state/visualness/1"  # the number is the format version
DRAFTS = "state/visualness-drafts/1"


class Score(NamedTuple):
    """A word's visualness, and the number of images that it was measured on."""

    visualness: float | None  # None without any image
    images: int


def trusted(scores: Mapping[str, Score], min_images: int) -> Visualness:
    """Keep the scores that were measured on at least `min_images` images."""
    measured = {}
    for word, score in sorted(scores.items()):
        if score.visualness is not None and score.images >= min_images:
            measured[word] = round(score.visualness, 4)
    return Visualness(measured)


def as_csv(scores: Mapping[str, Score], visualness: Visualness) -> str:
    """Return the text of the table, with the most visual word first."""
    rows = []
    for word, value in zip(scores, visualness.of(scores).tolist(), strict=True):
        neutral = "no" if word in visualness.measured else "yes"
        rows.append((word, round(value, 4), scores[word].images, neutral))
    rows.sort(key=lambda row: (-row[1], row[0]))
    return csv_text([("word", "visualness", "images", "neutral"), *rows])


def read_visualness(path: Path) -> Visualness:
    """Read the measured scores of a table, leaving out the words marked as neutral."""
    header = find_header(path, COLUMNS)
    if header is None:
        raise InputError(f"{path} is empty")
    for column in ("word", "visualness"):
        COLUMNS.check(header.cells, [column], path)
    positions = COLUMNS.locate(header.cells)

    measured: dict[str, float] = {}
    for line, cells in rows_under(header, path):
        if cells == header.cells:  # files joined end to end repeat the header
            continue
        place = f"{path}, line {line}"
        row = {name: cells[at] for name, at in positions.items()}
        if row.get("neutral", "").lower() in ("yes", "true", "1"):
            continue
        word = joined(row["word"])
        score = _number(row["visualness"], place)
        if _is_total_row(word, score, measured):
            continue
        if measured.setdefault(word, score) != score:
            raise InputError(f"{place}: {word!r} already has the score {measured[word]:g}")
    if not measured:
        raise InputError(f"{path} has no word with a measured visualness")
    return Visualness(measured)


def _is_total_row(word: str, score: float, measured: dict[str, float]) -> bool:
    """Whether a row is a spreadsheet's sum of the rows above it."""
    if word not in ("total", "sum") or len(measured) < 2:
        return False
    return math.isclose(score, sum(measured.values()), abs_tol=0.01)


def _number(text: str, place: str) -> float:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))  # scores never reach a thousand
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place}: the visualness {text!r} is not a number")
    return number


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
                scores[word] = Score(*json.loads(content))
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
