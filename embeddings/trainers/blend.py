"""Blending a corpus into general-text vectors: each word moves as far as its users warrant."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job, Trainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.start import StartRows, median_length
from embeddings.trainers.svd import CONVERGED_EPOCHS, Svd
from embeddings.vectors.table import WordVectors

# All were chosen on validation classes.
HALF_WAY_USERS = 20  # a word with this many users moves half of the way to its target
CONTEXT_SHARE = 0.5  # in a target, against 1 for the word's own vector
TAG_COLUMNS_SHARE = 0.5  # their length, against 1 for the other columns
COMMON_SHARE = 0.45  # the direction that all words share, against 1 for the rest of a target
WHITENING_POWER = 1 / 3  # of the covariance; 1/2 would whiten fully

DEFAULT_TAG_DIM = 300
MIN_PAIRS_FOR_TAG_DIM = 1_000_000  # fewer have little to say in columns of their own
WORDS_PER_DIMENSION = 20  # how many of the most used words the statistics come from
VARIANCE_FLOOR = 0.01  # of the mean variance, so that empty directions are not blown up


@dataclass(kw_only=True)
class Blend(Trainer):
    """Moves a start's words towards the words that share photos with them.

    `tag_dim` more columns, which an svd of `epochs` steps fills from the counts, may be appended.
    """

    tag_dim: int = 0

    def check_divergence(self, matrix: Floats, epoch: int) -> None:
        """A blend keeps its start's lengths, however large they are."""
        if not np.isfinite([matrix.min(), matrix.max()]).all():
            raise EmbeddingError("the starting vectors hold values that are too large to blend")

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": CONVERGED_EPOCHS}

    def _settings_from(self, start: WordVectors) -> dict[str, Any]:
        if start.tag_axes is not None:
            return {"dim": start.dim, "tag_dim": len(start.tag_axes)}
        return {"dim": start.dim + self.tag_dim}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        if job.start is None:
            raise EmbeddingError("a blend needs vectors to start from")
        in_pairs = job.word_totals > 0
        originals = _original_rows(job, job.start)
        is_known = originals.any(axis=1) & in_pairs
        if not is_known.any():
            raise EmbeddingError("the starting vectors know no word of the corpus")
        users = job.pairs.users[:, None].astype(np.float32)
        evidence = users / (users + HALF_WAY_USERS)

        # A new word has nothing to keep, so it goes all the way.
        steps = np.where(is_known[:, None], evidence, np.float32(1))
        directions = normalise_rows(originals)
        targets = _targets(job, directions, evidence)
        moved = (1 - steps) * directions + steps * targets
        lengths = np.linalg.norm(originals, axis=1, keepdims=True)
        lengths[~is_known] = median_length(originals)
        vectors = StartRows(job, job.start).with_other_words(normalise_rows(moved) * lengths)
        vectors = replace(
            vectors,
            subwords=job.start.subwords,
            originals=np.vstack([originals[in_pairs], _earlier_originals(job, job.start)]),
            tag_axes=job.start.tag_axes,
        )
        if self.tag_dim:
            if vectors.tag_axes is None:
                vectors = _widen(vectors, self.tag_dim)
            scales = (TAG_COLUMNS_SHARE * evidence * lengths)[in_pairs]
            vectors.matrix[: len(scales)] += (scales * self._tag_columns(job)) @ vectors.tag_axes
        job.progress(1)
        return vectors, []

    def _tag_columns(self, job: Job) -> Floats:
        """A unit row for each word that is in a pair, as close as can be to an earlier blend's."""
        svd = Svd(dim=self.tag_dim, epochs=self.epochs, seed=self.seed, threads=self.threads)
        trained = svd.fit(job.pairs, job.progress).vectors_
        columns = _whiten(normalise_rows(trained.matrix))
        assert job.start is not None
        if job.start.tag_axes is None:
            return columns
        rows = np.array([job.start.rows.get(word, -1) for word in trained.words])
        earlier = job.start.matrix[rows[rows >= 0]] @ job.start.tag_axes.T
        left, _, right = np.linalg.svd(columns[rows >= 0].T @ earlier)  # orthogonal Procrustes
        return columns @ left @ right


def default_tag_dim(size: CorpusSize, start: WordVectors) -> int:
    """How many dimensions to add. A blend of a blend adds none, so that it stays in its space."""
    if start.originals is not None or size.pairs < MIN_PAIRS_FOR_TAG_DIM:
        return 0
    return DEFAULT_TAG_DIM


def _original_rows(job: Job, start: WordVectors) -> Floats:
    """Each corpus word's vector before any blend, or zeros."""
    # Corpus words are case-folded, and a file may spell one only as `Paris` or `ivory_gull`.
    respelled: dict[str, int] = {}
    for row, word in enumerate(start.words):
        respelled.setdefault(word.casefold().replace("_", "").replace("-", ""), row)

    rows = np.zeros((job.vocabulary_size, start.dim), np.float32)
    for word_id, word in enumerate(job.pairs.words):
        found = start.rows.get(word, respelled.get(word))
        if found is None:
            guess = start.guess(word)
            if guess is not None:
                rows[word_id] = guess
        elif start.originals is not None and found < len(start.originals):
            rows[word_id] = start.originals[found]
        else:
            rows[word_id] = start.matrix[found]
    return rows


def _earlier_originals(job: Job, start: WordVectors) -> Floats:
    """The originals of the words that an earlier blend moved and that are now in no pair."""
    if start.originals is None:
        return np.zeros((0, start.dim), np.float32)
    in_pairs = {job.pairs.words[word_id] for word_id in np.flatnonzero(job.word_totals).tolist()}
    moved = range(len(start.originals))
    return start.originals[[row for row in moved if start.words[row] not in in_pairs]]


def _targets(job: Job, directions: Floats, evidence: Floats) -> Floats:
    """Where each word would lie if it had countless users, as unit rows."""
    from embeddings.trainers.ppmi import context_sums

    own = _whiten(directions)
    sums = context_sums(job, own, wanted=job.word_totals > 0)
    mixed = own + CONTEXT_SHARE * evidence * _whiten(normalise_rows(sums))

    # Whitening removes the direction that all words share, which linear models use as their bias.
    common = normalise_rows(_most_used(directions).mean(axis=0))
    rest = normalise_rows(mixed - np.outer(mixed @ common, common))
    targets = normalise_rows(COMMON_SHARE * common + rest)
    return np.where(mixed.any(axis=1, keepdims=True), targets, directions)


def _whiten(rows: Floats) -> Floats:
    """Centre the rows and even out their variance, then give them length 1. Zeros stay zeros."""
    sample = _most_used(rows).astype(np.float64)
    if len(sample) < 2 or not np.ptp(sample, axis=0).any():
        return rows
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean))
    scales = (variances / variances.mean() + VARIANCE_FLOOR) ** -WHITENING_POWER
    transform = ((axes * scales) @ axes.T).astype(np.float32)
    whitened = normalise_rows((rows - mean.astype(np.float32)) @ transform)
    return whitened * rows.any(axis=1, keepdims=True)


def _most_used(rows: Floats) -> Floats:
    """The first rows that are not zeros. A vocabulary begins with its most used words."""
    return rows[np.flatnonzero(rows.any(axis=1))[: WORDS_PER_DIMENSION * rows.shape[1]]]


def _widen(vectors: WordVectors, tag_dim: int) -> WordVectors:
    """Append columns of zeros to every row."""

    def padded(rows: Floats) -> Floats:
        return np.pad(rows, [(0, 0), (0, tag_dim)])

    assert vectors.originals is not None
    subwords = vectors.subwords
    if subwords:
        subwords = replace(subwords, matrix=padded(subwords.matrix))
    return replace(
        vectors,
        matrix=padded(vectors.matrix),
        subwords=subwords,
        originals=padded(vectors.originals),
        tag_axes=np.eye(vectors.dim + tag_dim, dtype=np.float32)[vectors.dim :],
    )
