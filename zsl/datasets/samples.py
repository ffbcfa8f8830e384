"""Labelled feature vectors, read in batches so that they may stay on disk.

They are read, not memory-mapped, so that a pass over 10 GB leaves none of it resident.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import MAX_VALUE, Floats, Integers, first_unusable_row
from zsl.errors import DatasetError

MAX_ROWS_PER_READ = 4096
BATCH_SIZE = 4096


class Rows(Protocol):
    """A matrix that can be sliced by rows: an array, an HDF5 data set, or `FileRows`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class FileRows:
    """A matrix that is stored row by row in a file, from the byte `offset` on."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        first, last, _ = rows.indices(self.shape[0])
        width = self.shape[1]
        start = self.offset + first * width * self.dtype.itemsize
        values = np.fromfile(self.path, self.dtype, (last - first) * width, offset=start)
        return values.reshape(-1, width)


class Shards:
    """Matrices of one width, indexed as if they were stacked."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._parts = parts
        heights = [part.shape[0] for part in parts]
        self._starts = np.cumsum([0, *heights])
        self.shape = int(self._starts[-1]), parts[0].shape[1]

    def __getitem__(self, rows: Integers) -> NDArray[np.float32]:
        part_numbers = np.searchsorted(self._starts, rows, side="right") - 1
        # Each run of consecutive rows within one part is read at once.
        skips_rows = np.diff(rows, prepend=-2) != 1
        changes_part = np.diff(part_numbers, prepend=-1) != 0
        grows_long = np.arange(len(rows)) % MAX_ROWS_PER_READ == 0
        run_starts = np.flatnonzero(skips_rows | changes_part | grows_long).tolist()

        result = np.empty((len(rows), self.shape[1]), np.float32)
        for start, end in pairwise([*run_starts, len(rows)]):
            number = part_numbers[start]
            first = int(rows[start] - self._starts[number])
            result[start:end] = self._parts[number][first : first + end - start]
        return result


@dataclass
class Samples:
    """Sample `i` is `features[rows[i]]`, of class number `labels[i]` out of `classes`."""

    features: NDArray[Any] | Shards
    rows: Integers
    labels: Integers
    classes: int
    # Each class's row in the backbone's classifier, or zeros. Only seen classes have one.
    classifier_rows: Floats | None = None
    _class_sums: Floats | None = field(default=None, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def dim(self) -> int:
        """The number of features per image."""
        return self.features.shape[1]

    def batch(self, which: slice | Integers) -> tuple[Floats, Integers]:
        """Some samples' features, L2-normalised, and their labels."""
        rows = self.rows[which]
        with np.errstate(over="ignore"):
            features = self.features[rows].astype(np.float32, copy=False)
            lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
        doubtful = rows[~np.isfinite(lengths) | (lengths < 1 / MAX_VALUE)]
        unusable = first_unusable_row(self.features[doubtful]) if len(doubtful) else None
        if unusable:
            row, problem = unusable
            raise DatasetError(f"the features hold {problem}, first in row {doubtful[row]}")
        features /= np.where(lengths > 0, lengths, 1)[:, None]
        return features, self.labels[which]

    def batches(self) -> Iterator[tuple[Floats, Integers]]:
        """Every sample in order, as batches of L2-normalised features and their labels."""
        for start in range(0, len(self), BATCH_SIZE):
            yield self.batch(slice(start, start + BATCH_SIZE))

    def of_classes(self, classes: Integers) -> "Samples":
        """The samples of these classes, labelled by position in `classes`."""
        renumbered = np.full(self.classes, -1)
        renumbered[classes] = np.arange(len(classes))
        labels = renumbered[self.labels]
        kept = labels >= 0
        subset = Samples(self.features, self.rows[kept], labels[kept], len(classes))
        if self.classifier_rows is not None:
            subset.classifier_rows = self.classifier_rows[classes]
        if self._class_sums is not None:  # spares a pass over the data
            subset._class_sums = self._class_sums[classes]
        return subset

    def where(self, kept: NDArray[np.bool_]) -> "Samples":
        """The samples for which `kept` is true, with their labels unchanged."""
        return replace(self, rows=self.rows[kept], labels=self.labels[kept])

    def at_most(self, per_class: int) -> "Samples":
        """An evenly spaced choice of each class's samples, held in memory."""
        order = np.argsort(self.labels, kind="stable")
        sorted_labels = self.labels[order]
        class_sizes = self.counts[sorted_labels]
        class_starts = np.cumsum(self.counts) - self.counts
        ranks_in_class = np.arange(len(self)) - class_starts[sorted_labels]
        # True each time that rank·per_class/size reaches a new whole number.
        is_chosen = (ranks_in_class * per_class) % class_sizes < per_class
        kept = np.sort(order[is_chosen])
        features = self.features[self.rows[kept]]
        return Samples(features, np.arange(len(kept)), self.labels[kept], self.classes)

    @cached_property
    def counts(self) -> Integers:
        """The number of samples of each class."""
        return np.bincount(self.labels, minlength=self.classes)

    @property
    def can_be_learned(self) -> NDArray[np.bool_]:
        """For each class, whether it has samples or a classifier's row."""
        if self.classifier_rows is None:
            return self.counts > 0
        return (self.counts > 0) | self.classifier_rows.any(axis=1)

    @property
    def class_sums(self) -> Floats:
        """The sum of each class's normalised features (classes, dim), computed once."""
        if self._class_sums is None:
            sums = np.zeros((self.classes, self.dim))
            for features, labels in self.batches():
                sums += self.sum_by_class(features, labels)
            self._class_sums = sums
        return self._class_sums

    @property
    def class_means(self) -> Floats:
        """The mean of each class's normalised features (classes, dim); 0 for an empty class."""
        return self.class_sums / np.maximum(self.counts, 1)[:, None]

    def sum_by_class(self, rows: Floats, labels: Integers) -> Floats:
        """The sum of each class's rows."""
        from scipy.sparse import csr_array

        ones = np.ones(len(labels), np.float32)
        columns = np.arange(len(labels))
        one_hot = csr_array((ones, (labels, columns)), shape=(self.classes, len(labels)))
        return one_hot @ rows

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of XᵀX/N, which solve a ridge for every penalty."""
        gram = np.zeros((self.dim, self.dim))
        for features, _ in self.batches():
            gram += features.T @ features
        values, vectors = np.linalg.eigh(gram / len(self))
        return np.maximum(values, 0), vectors

    def ridge_weights(self, cross_products: Floats, penalty: float) -> Floats:
        """The ridge weights YᵀX(XᵀX + penalty·N·I)⁻¹ from the features X (N, dim) to targets Y.

        `cross_products` is YᵀX. It and the result are (outputs, dim).
        """
        values, vectors = self.spectrum
        return (cross_products @ vectors / (len(self) * (values + penalty))) @ vectors.T


def check_shape(features: Rows, labels: int, source: object) -> None:
    """Refuse anything but one row of numbers per label."""
    if len(features.shape) != 2 or features.dtype.kind not in "biuf" or 0 in features.shape:
        raise DatasetError(
            f"{source}: 'features' should be one row of numbers per image, "
            f"but is {features.dtype} of shape {features.shape}"
        )
    rows = features.shape[0]
    if rows != labels:
        raise DatasetError(f"{source} has {rows:,} feature rows but {labels:,} labels")


def check_features(features: Rows, labels: int, source: object) -> None:
    """As `check_shape`, and refuse numbers that cannot be computed with."""
    check_shape(features, labels, source)
    for start in range(0, labels, BATCH_SIZE):
        unusable = first_unusable_row(features[start : start + BATCH_SIZE])
        if unusable:
            row, problem = unusable
            raise DatasetError(f"{source}: the features hold {problem}, first in row {start + row}")
