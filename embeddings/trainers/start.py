"""Training on from earlier vectors, the start: the first rows, and how far each word may move."""

import numpy as np

from embeddings.arrays import Floats, Integers, normalise_rows
from embeddings.trainers.base import Job
from embeddings.vectors.table import WordVectors

# Training moves rows of about these lengths well. A start outside them is scaled while it trains.
MIN_LENGTH = 1.0
MAX_LENGTH = 8.0
USUAL_LENGTH = 4.0
# A word takes this many times the share of its users that are new, of the step that training made.
STEP_PER_NEW_SHARE = 12.0


class StartRows:
    """A start's vectors, laid out by the ids of a job's vocabulary."""

    def __init__(self, job: Job, start: WordVectors) -> None:
        self.job = job
        self.start = start
        rows = np.array([start.rows.get(word, -1) for word in job.pairs.words])
        self.known: Integers = np.flatnonzero(rows >= 0)  # the ids of the words that it holds
        self._rows = rows[self.known]
        self.matrix: Floats = np.asarray(start.matrix[self._rows], np.float32)  # of those words
        self.length = median_length(self.matrix)
        self.scale = 1.0  # a row in training is the start's times this
        if self.length and not MIN_LENGTH <= self.length <= MAX_LENGTH:
            self.scale = USUAL_LENGTH / self.length

    def first_rows(self) -> Floats:
        """A row for each word. A new word lies among its known neighbours, or else at zero."""
        from embeddings.trainers.ppmi import context_sums

        rows = np.zeros((self.job.vocabulary_size, self.start.dim), np.float32)
        rows[self.known] = self.matrix * np.float32(self.scale)
        is_new = np.logical_not(rows.any(axis=1))
        if is_new.any():
            sums = context_sums(self.job, rows, wanted=is_new)[is_new]
            rows[is_new] = normalise_rows(sums) * (self.length * self.scale)
        return rows

    def steps(self) -> Floats:
        """For each known word, the share of training's change to keep, from 0 to 1.

        The start has learnt from the old users already. Keeping the whole change would fit their
        pairs more closely with every refresh, and add the noise of a short training.
        """
        if self.start.users is None:
            return np.ones(len(self.known), np.float32)
        before = self.start.users[self._rows]
        after = self.job.pairs.users[self.known]
        new_share = np.abs(after - before) / np.maximum(np.maximum(after, before), 1)
        return np.minimum(STEP_PER_NEW_SHARE * new_share, 1).astype(np.float32)

    def limit_steps(self, trained: Floats) -> Floats:
        """In place, return to the start's scale, and move each known word only by its step."""
        trained /= np.float32(self.scale)
        moved = trained[self.known]
        moved -= self.matrix
        moved *= self.steps()[:, None]
        moved += self.matrix
        trained[self.known] = moved
        return trained

    def rotate_back(self, trained: Floats) -> Floats:
        """The trained rows, rotated and scaled to lie closest to the start's."""
        length = median_length(trained[self.known])
        if not length or not self.length:
            return trained
        products = normalise_rows(trained[self.known]).T @ normalise_rows(self.matrix)
        left, _, right = np.linalg.svd(products.astype(np.float64))
        return trained @ (left @ right * (self.length / length)).astype(np.float32)

    def with_other_words(self, matrix: Floats) -> WordVectors:
        """The rows of the words that are in pairs, and then the start's other words, unchanged."""
        ids = np.flatnonzero(self.job.word_totals)
        words = [self.job.pairs.words[word_id] for word_id in ids.tolist()]
        in_pairs = set(words)
        others = sorted(row for word, row in self.start.rows.items() if word not in in_pairs)
        words += [self.start.words[row] for row in others]
        parts = [matrix[ids], self.start.matrix[others]]
        return WordVectors(words, np.concatenate(parts, dtype=np.float32))


def median_length(rows: Floats) -> float:
    """The median length of the rows that are not zero, or 0 if there are none."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0
