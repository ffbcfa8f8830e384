"""A zero-shot task, and the features file it is usually read from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.npz import as_ids, read_npz
from zsl.datasets.samples import Samples, check_features
from zsl.errors import DatasetError, some_of


@dataclass(frozen=True)
class Dataset:
    """Labels and the three lists of classes are all positions in `ids`."""

    ids: Sequence[str]
    samples: Samples
    seen: Integers
    unseen: Integers
    validation: Integers  # seen classes to choose hyper-parameters on; drawn if empty


def load_dataset(
    path: Path, seen: Collection[str], unseen: Collection[str], validation: Collection[str] = ()
) -> Dataset:
    """Read `features` and `labels` (class ids) from an `.npz` file."""
    if both := sorted(set(seen) & set(unseen)):
        raise DatasetError(f"classes cannot be both seen and unseen: {some_of(both)}")
    arrays = read_npz(path, "features", "labels")
    labelled, labels = np.unique(as_ids(arrays["labels"]), return_inverse=True)
    check_features(arrays["features"], len(labels), path)

    # Sorted, so that the order of a class list changes no draw of validation classes.
    ids = sorted([*seen, *unseen])
    numbers = {class_id: number for number, class_id in enumerate(ids)}
    if unlisted := [label for label in labelled if label not in numbers]:
        raise DatasetError(f"{path} has labels missing from the class list: {some_of(unlisted)}")

    def numbered(class_ids: Collection[str]) -> Integers:
        return np.array([numbers[class_id] for class_id in sorted(class_ids)], np.int64)

    rows = np.arange(len(labels))
    samples = Samples(arrays["features"], rows, numbered(labelled)[labels], len(ids))
    return Dataset(ids, samples, numbered(seen), numbered(unseen), numbered(validation))
