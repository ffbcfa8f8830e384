"""Labelled feature vectors, read in batches so that they may stay on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers
from zsl.datasets.shards import Rows, Shards
from zsl.errors import DatasetError

BATCH_SIZE = 4096


@dataclass(frozen=True)
class Samples:
    """Sample `i` is `features[rows[i]]`, of class number `labels[i]` out of `classes`."""

    features: NDArray[Any] | Shards
    rows: Integers
    labels: Integers
    classes: int

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def dim(self) -> int:
        return self.features.shape[1]

    def batch(self, which: slice | Integers) -> tuple[Floats, Integers]:
        """Some samples' features, L2-normalised, and their labels."""
        features = self.features[self.rows[which]].astype(np.float32, copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
        if len(broken := self.rows[which][~np.isfinite(lengths)]):
            raise DatasetError(f"the features hold NaN or infinity, first in row {broken[0]}")
        features /= np.where(lengths > 0, lengths, 1)[:, None]
        return features, self.labels[which]

    def batches(self) -> Iterator[tuple[Floats, Integers]]:
        for start in range(0, len(self), BATCH_SIZE):
            yield self.batch(slice(start, start + BATCH_SIZE))

    def of_classes(self, classes: Integers) -> "Samples":
        """The samples of these classes, labelled by position in `classes`."""
        renumbered = np.full(self.classes, -1)
        renumbered[classes] = np.arange(len(classes))
        labels = renumbered[self.labels]
        subset = Samples(self.features, self.rows[labels >= 0], labels[labels >= 0], len(classes))
        if "class_sums" in vars(self):  # spares a pass over the data
            vars(subset)["class_sums"] = self.class_sums[classes]
        return subset

    def where(self, kept: NDArray[np.bool_]) -> "Samples":
        return Samples(self.features, self.rows[kept], self.labels[kept], self.classes)

    def at_most(self, per_class: int) -> "Samples":
        """An evenly spaced choice of each class's samples, held in memory."""
        order = np.argsort(self.labels, kind="stable")
        counts = self.counts[self.labels[order]]
        ranks = np.arange(len(self)) - (np.cumsum(self.counts) - self.counts)[self.labels[order]]
        kept = np.sort(order[ranks * per_class % counts < per_class])
        features = self.features[self.rows[kept]]
        return Samples(features, np.arange(len(kept)), self.labels[kept], self.classes)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.labels, minlength=self.classes)

    @cached_property
    def class_sums(self) -> Floats:
        sums = np.zeros((self.classes, self.dim))
        for features, labels in self.batches():
            sums += self.by_class(features, labels)
        return sums

    def by_class(self, rows: Floats, labels: Integers) -> Floats:
        """The sum of each class's rows."""
        from scipy.sparse import csr_array

        ones, columns = np.ones(len(labels), np.float32), np.arange(len(labels))
        return csr_array((ones, (labels, columns)), (self.classes, len(labels))) @ rows

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of XᵀX/N, which solve a ridge for every penalty."""
        gram = np.zeros((self.dim, self.dim))
        for features, _ in self.batches():
            gram += features.T @ features
        values, vectors = np.linalg.eigh(gram / len(self))
        return np.maximum(values, 0), vectors

    def regress(self, cross: Floats, penalty: float) -> Floats:
        """The ridge weights YᵀX(XᵀX + penalty·N·I)⁻¹ for any targets Y, given `cross` = YᵀX."""
        values, basis = self.spectrum
        return (cross @ basis / (len(self) * (values + penalty))) @ basis.T


def check_shape(features: Rows, labels: int, source: object) -> None:
    """Refuse anything but one row of numbers per label."""
    if len(features.shape) != 2 or features.dtype.kind not in "biuf" or 0 in features.shape:
        raise DatasetError(
            f"{source}: 'features' should be one row of numbers per image, "
            f"but is {features.dtype} of shape {features.shape}"
        )
    if (rows := features.shape[0]) != labels:
        raise DatasetError(f"{source} has {rows:,} feature rows but {labels:,} labels")


def check_features(features: Rows, labels: int, source: object) -> None:
    """As `check_shape`, and refuse numbers that are not finite."""
    check_shape(features, labels, source)
    for start in range(0, labels, BATCH_SIZE):
        broken = np.flatnonzero(~np.isfinite(features[start : start + BATCH_SIZE]).all(axis=1))
        if len(broken):
            raise DatasetError(
                f"{source}: the features hold NaN or infinity, first in row {start + broken[0]}"
            )
