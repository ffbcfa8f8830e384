"""A zero-shot task, and the features files it is usually read from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.feature_files import FeatureFile, open_features
from zsl.datasets.samples import Samples
from zsl.datasets.shards import Shards
from zsl.errors import DatasetError, some_of


@dataclass(frozen=True)
class Dataset:
    """Labels and the three lists of classes are all positions in `ids`."""

    ids: Sequence[str]
    samples: Samples
    seen: Integers
    unseen: Integers
    validation: Integers  # seen classes to choose hyper-parameters on; drawn if empty
    backbone: str | None = None
    crops: int | None = None
    seen_test: Samples | None = None  # images of seen classes that are kept for testing


def load_dataset(
    paths: Sequence[Path],
    seen: Collection[str],
    unseen: Collection[str],
    validation: Collection[str] = (),
    id_of: Mapping[str, str | None] | None = None,
) -> Dataset:
    """A class's images are those of the first file that has any, since a test file may repeat
    the seen classes, for `seen_test`. `id_of` renames labels, or with None leaves their images out.
    """
    if both := sorted(set(seen) & set(unseen)):
        raise DatasetError(f"classes cannot be both seen and unseen: {some_of(both)}")
    # Sorted, so that the order of a class list changes no draw of validation classes.
    ids = sorted([*seen, *unseen])
    numbers: dict[str | None, int] = {None: -1} | {each: n for n, each in enumerate(ids)}
    files = {path: open_features(path) for path in paths}
    labels = repeats = np.empty(0, np.int64)
    for path, file in files.items():
        spellings, positions = np.unique(file.labels, return_inverse=True)
        named = [(id_of or {}).get(label, label) for label in spellings.tolist()]
        if unlisted := [label for label in named if label not in numbers]:
            raise DatasetError(
                f"{path} has labels missing from the class list: {some_of(unlisted)}"
            )
        own = np.array([numbers[label] for label in named], np.int64)[positions]
        repeats = np.concatenate([repeats, np.where(np.isin(own, labels), own, -1)])
        labels = np.concatenate([labels, np.where(np.isin(own, labels), -1, own)])

    def numbered(class_ids: Collection[str]) -> Integers:
        return np.array([numbers[class_id] for class_id in sorted(class_ids)], np.int64)

    rows = np.flatnonzero(labels >= 0)
    samples = Samples(stacked(files), rows, labels[rows], len(ids))
    splits, first = (numbered(seen), numbered(unseen), numbered(validation)), files[paths[0]]
    rows = np.flatnonzero(np.isin(repeats, splits[0]))
    seen_test = Samples(samples.features, rows, repeats[rows], len(ids)) if len(rows) else None
    return Dataset(ids, samples, *splits, first.backbone, first.crops, seen_test)


def stacked(files: Mapping[Path, FeatureFile]) -> Shards | np.ndarray:
    parts = [part for file in files.values() for part in file.parts]
    names = " and ".join(map(str, files))
    if len(widths := {part.shape[1] for part in parts}) != 1:
        raise DatasetError(f"{names}: the features differ in width: {some_of(sorted(widths))}")
    if len(backbones := {file.backbone for file in files.values() if file.backbone}) > 1:
        raise DatasetError(f"{names} come from different backbones: {some_of(sorted(backbones))}")
    return parts[0] if len(parts) == 1 and isinstance(parts[0], np.ndarray) else Shards(parts)
