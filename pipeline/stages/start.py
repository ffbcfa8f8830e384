"""The vectors that a warm start begins with: how they were trained, and which words stay."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embeddings.trainers import BLEND, TRAINERS
from embeddings.vectors.table import WordVectors, load_folder
from pipeline.pairs.files import StoredPairs
from pipeline.release.provenance import TRAINED_WITH, pairs_checksum
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import Manifest

LATEST = "latest"
UNKNOWN_LICENSE = "unknown"


@dataclass(frozen=True)
class Start:
    """Vectors to start from, and how a release's card names them."""

    vectors: Artifact
    name: str  # never a whole path, since it is published
    checksum: str  # of the file or folder that the user named
    license: str
    origin: Manifest  # that of `vectors`, or of the vectors that their file was exported from

    @property
    def trained_with(self) -> dict[str, Any]:
        """The settings of their training; none if tagvec did not train them."""
        # A release's vectors were rotated after their training, which they keep as facts.
        settings = self.origin.facts.get(TRAINED_WITH, self.origin.settings)
        return dict(settings) if "model" in settings else {}

    @property
    def trained_on(self) -> str | None:
        """The checksum of the pairs that they were trained on."""
        return pairs_checksum(self.origin)

    @property
    def counts(self) -> dict[str, Any]:
        """The facts and settings of those pairs."""
        return dict(self.origin.facts.get("counts", {}))

    @property
    def default_model(self) -> str:
        """Their own model if a native trainer made them, and otherwise the blend."""
        settings = self.trained_with
        if settings.get("engine") == "native" and settings["model"] in TRAINERS:
            return str(settings["model"])
        return BLEND

    def inputs(self) -> dict[str, str]:
        """What a training rests on through them, which `forget` follows."""
        inputs = {"start": self.vectors.checksum}
        if self.origin.checksum != self.vectors.checksum:
            inputs["start's origin"] = self.origin.checksum
        return inputs

    def facts(self) -> dict[str, dict[str, str]]:
        """They themselves, and the outside vectors at the root of their chain, if there are any."""
        described = {"name": self.name, "checksum": self.checksum, "license": self.license}
        if not self.trained_with:
            return {"start": described, "first start": described}
        if "first start" in self.origin.facts:
            return {"start": described, "first start": self.origin.facts["first start"]}
        return {"start": described}


def usable_start(start: Start, pairs: StoredPairs, blends: bool) -> tuple[WordVectors, int]:
    """The start without the corpus words that fail today's `min_users`, and their number."""
    vectors = load_folder(start.vectors.path)
    if not start.trained_with:
        return vectors, 0  # tagvec did not train them, so no word is from a corpus of the user's
    counted = set(pairs.words)
    uncounted = [row for row, word in enumerate(vectors.words) if word not in counted]
    is_general = _general_words(start, vectors, pairs.min_users, blends)
    dropped = {row for row in uncounted if not is_general[row]}
    if not dropped:
        return vectors, 0
    return vectors.take([row for row in range(len(vectors)) if row not in dropped]), len(dropped)


def share_of_older_records(start: Start, pairs: StoredPairs) -> float:
    """At most what share of the records that trained the start is also in these counts."""
    earlier_records = _record_count(start.counts)
    share = _record_count(pairs.artifact.manifest.facts) / earlier_records if earlier_records else 1

    # Counts of other records may be as large, but a word never loses users as a corpus grows.
    vectors = load_folder(start.vectors.path)
    if vectors.users is not None:
        users = dict(zip(pairs.words, pairs.users.tolist(), strict=True))
        after = np.array([users.get(word, 0) for word in vectors.words])
        common = vectors.users >= 2 * pairs.min_users  # a rarer word may be under the threshold
        if common.any():
            before = vectors.users[common]
            share = min(share, np.minimum(after[common], before).sum() / before.sum())
    return float(share)


def _general_words(
    start: Start, vectors: WordVectors, min_users: int, blends: bool
) -> NDArray[np.bool_]:
    """For each word, whether it may stay although today's counts lack it."""
    has_outside_root = "first start" in start.origin.facts
    if vectors.originals is not None:
        from_general = _had_general_vectors(vectors)
        if has_outside_root:
            return from_general
        return from_general & (start.counts.get("min_users", 0) >= min_users)

    if vectors.users is None:
        return np.full(len(vectors), blends and start.counts.get("min_users", 0) >= min_users)
    is_general = (vectors.users == 0) & has_outside_root
    if blends:  # the start serves as general vectors, and may be of another corpus
        is_general |= vectors.users >= min_users
    return is_general


def _had_general_vectors(blend: WordVectors) -> NDArray[np.bool_]:
    """For each word of a blend, whether it was in the vectors that were blended."""
    assert blend.originals is not None
    had = np.ones(len(blend), bool)
    for row, original in enumerate(blend.originals):
        guess = blend.guess(blend.words[row])
        if guess is None:
            guess = np.zeros_like(original)
        had[row] = np.linalg.norm(original - guess) > 1e-3 * np.linalg.norm(original)
    return had


def _record_count(counts: dict[str, int]) -> int:
    """How many photos or paragraphs the facts of some pairs name, or 0 if they name neither."""
    return counts.get("photos") or counts.get("paragraphs") or 0
