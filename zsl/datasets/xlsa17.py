"""The layout of Xian et al.'s benchmark: `res101.mat` and `att_splits.mat` in one folder."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.matlab import read_mat
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples, check_features
from zsl.errors import DatasetError, quote_first_few

FEATURES = "res101.mat"
SPLITS = "att_splits.mat"
NUMBERED = re.compile(r"(\d+)\.")


def load_attributes(folder: Path) -> Prototypes:
    """The classes' attributes in label order, which is not that of CUB's numbered names."""
    splits = read_mat(folder / SPLITS, "att", optional=["allclasses_names"])
    attributes = np.ascontiguousarray(splits["att"].T, np.float32)
    if not np.isfinite(attributes).all():
        raise DatasetError(f"{folder / SPLITS}: 'att' holds NaN or infinity")
    if "allclasses_names" not in splits:
        return Prototypes([str(label + 1) for label in range(len(attributes))], attributes)
    cells = splits["allclasses_names"].ravel()
    if not all(np.size(cell) for cell in cells):
        raise DatasetError(f"{folder / SPLITS}: 'allclasses_names' holds an empty name")
    names = [str(np.ravel(cell)[0]).strip() for cell in cells]
    return Prototypes(names, attributes)


def load_dataset(folder: Path) -> Dataset:
    """Read the benchmark, to train on `trainval_loc` and test on `test_unseen_loc`."""
    ids = load_attributes(folder).ids
    images = read_mat(folder / FEATURES, "features", "labels")
    splits = read_mat(
        folder / SPLITS, "trainval_loc", "test_unseen_loc", optional=["val_loc", "test_seen_loc"]
    )
    features = np.ascontiguousarray(images["features"].T)
    labels = _zero_based(images["labels"], len(ids), f"{folder / FEATURES}: 'labels'")
    check_features(features, len(labels), folder / FEATURES)

    def rows(key: str) -> Integers:
        return _zero_based(splits.get(key, np.empty(0)), len(labels), f"{folder / SPLITS}: {key!r}")

    training, test = rows("trainval_loc"), rows("test_unseen_loc")
    seen, unseen = np.unique(labels[training]), np.unique(labels[test])
    both = [ids[label] for label in np.intersect1d(seen, unseen)]
    if both:
        raise DatasetError(
            f"{folder / SPLITS}: classes both seen and unseen: {quote_first_few(both)}"
        )
    # Some releases list test images in `val_loc`, so it only names classes here.
    validation = np.intersect1d(labels[rows("val_loc")], seen)
    if len(validation) == len(seen):
        validation = validation[:0]  # none would be left to train on, so folds are drawn
    used = np.concatenate([training, test])
    samples = Samples(features, used, labels[used], len(ids))

    seen_test_rows = np.setdiff1d(rows("test_seen_loc"), used)
    seen_test_rows = seen_test_rows[np.isin(labels[seen_test_rows], seen)]
    seen_test = None
    if len(seen_test_rows):
        seen_test = Samples(features, seen_test_rows, labels[seen_test_rows], len(ids))
    return Dataset(ids, samples, seen, unseen, validation, seen_test=seen_test)


def align(prototypes: Prototypes, ids: Sequence[str]) -> Prototypes:
    """Give prototypes the benchmark's ids, whose spelling differs between distributions."""
    by_letters = {_letters(class_id): class_id for class_id in ids}

    def benchmark_id(name: str) -> str:
        if name in ids:
            return name
        if _letters(name) in by_letters:
            return by_letters[_letters(name)]
        number = NUMBERED.match(name)
        if number is None:
            return name
        same_number = [class_id for class_id in ids if class_id.startswith(number.group())]
        matches = get_close_matches(name, same_number, cutoff=0.8)
        return matches[0] if matches else name

    return replace(prototypes, ids=[benchmark_id(name) for name in prototypes.ids])


def _letters(name: str) -> str:
    """The name's letters in lower case, or the name itself if it has none."""
    return "".join(filter(str.isalpha, name.casefold())) or name


def _zero_based(values: Any, limit: int, what: str) -> Integers:
    """MATLAB's numbers from 1 to `limit`, as indices from 0. `what` names them in an error."""
    numbers = values.ravel().astype(np.int64) - 1
    if ((numbers < 0) | (numbers >= limit)).any():
        raise DatasetError(f"{what} should run from 1 to {limit:,}")
    return numbers
