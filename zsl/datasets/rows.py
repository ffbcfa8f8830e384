"""Learning the seen classes from the backbone's own classifier, and testing on photos."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from zsl.arrays import Floats, normalise_rows, power_normalise
from zsl.datasets.dataset import Dataset
from zsl.datasets.samples import Samples, Shards
from zsl.errors import DatasetError


def with_rows(dataset: Dataset, row_of: Mapping[str, Floats]) -> Dataset:
    """Give the seen classes their rows, which are keyed by class id, beside their photos."""
    classes = [number for number in dataset.seen if dataset.ids[number] in row_of]
    own = np.array([row_of[dataset.ids[number]] for number in classes])
    if own.shape[1] != dataset.samples.dim:
        raise DatasetError(
            f"the rows of {dataset.backbone} have {own.shape[1]:,} numbers, and the features "
            f"{dataset.samples.dim:,}; give `fit_on` photos"
        )
    own -= own.mean(axis=0)
    # All photos share a positive part, which a row with the sum 0 does not respond to.
    own -= own.mean(axis=1, keepdims=True)
    rows = np.zeros((len(dataset.ids), own.shape[1]), np.float32)
    rows[classes] = normalise_rows(own)
    return replace(dataset, samples=replace(dataset.samples, classifier_rows=rows))


def rows_as_photos(dataset: Dataset, take_roots: bool) -> Dataset:
    """Make each row of `with_rows` its class's only training image.

    Rows predict the square roots of features far better, so a model that takes none needs that.
    """
    photos = dataset.samples.where(np.isin(dataset.samples.labels, dataset.unseen))
    rows = photos.classifier_rows
    assert rows is not None
    seen = np.flatnonzero(rows.any(axis=1))
    features = Shards([rows[seen], _Photos(photos, take_roots)])
    labels = np.concatenate([seen, photos.labels])
    samples = Samples(features, np.arange(len(labels)), labels, photos.classes, rows)
    return replace(dataset, samples=samples, seen_test=None)


@dataclass(frozen=True)
class _Photos:
    """Some samples' features as `Rows`."""

    samples: Samples
    take_roots: bool
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), self.samples.dim

    def __getitem__(self, rows: slice, /) -> Floats:
        features, _ = self.samples.batch(rows)
        return power_normalise(features) if self.take_roots else features
