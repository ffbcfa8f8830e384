"""A zero-shot task, and the features files it is usually read from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.feature_files import FeatureFile, open_features
from zsl.datasets.samples import Samples
from zsl.datasets.shards import Shards
from zsl.errors import DatasetError, quote_first_few

LEFT_OUT = -1  # in place of a class number


@dataclass(frozen=True)
class Dataset:
    """Labelled image features, with the classes split into seen and unseen.

    The samples' labels, `seen`, `unseen` and `validation` are all positions in `ids`.
    """

    ids: Sequence[str]
    samples: Samples
    seen: Integers
    unseen: Integers
    validation: Integers  # seen classes to choose hyper-parameters on; drawn if empty
    backbone: str | None = None
    crops: int | None = None
    seen_test: Samples | None = None  # images of seen classes that are kept for testing
    is_classifier_rows: bool = False  # if so, every score is a proxy


def load_dataset(
    paths: Sequence[Path],
    seen: Collection[str],
    unseen: Collection[str],
    validation: Collection[str] = (),
    id_of: Mapping[str, str | None] | None = None,
) -> Dataset:
    """Read a data set from features files, given the ids of its seen and unseen classes.

    A class's images are those of the first file that has any. Where a later file repeats a seen
    class, as a test file may, those images become `seen_test`. `id_of` maps a file's labels to
    class ids, or to None to leave their images out.
    """
    both = sorted(set(seen) & set(unseen))
    if both:
        raise DatasetError(f"classes cannot be both seen and unseen: {quote_first_few(both)}")
    # Sorted, so that the order of a class list changes no draw of validation classes.
    ids = sorted([*seen, *unseen])
    numbers: dict[str | None, int] = {class_id: number for number, class_id in enumerate(ids)}
    numbers[None] = LEFT_OUT
    files = {path: open_features(path) for path in paths}

    # Both have an entry for each row of the stacked files, and a row is LEFT_OUT of at least one.
    labels = np.empty(0, np.int64)
    repeat_labels = np.empty(0, np.int64)
    for path, file in files.items():
        file_labels = _class_numbers(path, file, numbers, id_of or {})
        is_repeat = np.isin(file_labels, labels)
        labels = np.concatenate([labels, np.where(is_repeat, LEFT_OUT, file_labels)])
        repeat_labels = np.concatenate([repeat_labels, np.where(is_repeat, file_labels, LEFT_OUT)])

    def numbered(class_ids: Collection[str]) -> Integers:
        return np.array([numbers[class_id] for class_id in sorted(class_ids)], np.int64)

    features = stack_features(files)
    rows = np.flatnonzero(labels != LEFT_OUT)
    test_rows = np.flatnonzero(np.isin(repeat_labels, numbered(seen)))
    seen_test = None
    if len(test_rows):
        seen_test = Samples(features, test_rows, repeat_labels[test_rows], len(ids))
    first_file = files[paths[0]]
    return Dataset(
        ids=ids,
        samples=Samples(features, rows, labels[rows], len(ids)),
        seen=numbered(seen),
        unseen=numbered(unseen),
        validation=numbered(validation),
        backbone=first_file.backbone,
        crops=first_file.crops,
        seen_test=seen_test,
        is_classifier_rows=any(file.is_classifier_rows for file in files.values()),
    )


def _class_numbers(
    path: Path,
    file: FeatureFile,
    numbers: Mapping[str | None, int],
    id_of: Mapping[str, str | None],
) -> Integers:
    """The class number of each of the file's rows."""
    distinct_labels, positions = np.unique(file.labels, return_inverse=True)
    class_ids = [id_of.get(label, label) for label in distinct_labels.tolist()]
    unlisted = [class_id for class_id in class_ids if class_id not in numbers]
    if unlisted:
        raise DatasetError(
            f"{path} has labels missing from the class list: {quote_first_few(unlisted)}"
        )
    return np.array([numbers[class_id] for class_id in class_ids], np.int64)[positions]


def stack_features(files: Mapping[Path, FeatureFile]) -> Shards | np.ndarray:
    """The files' features as one matrix. They must share their width and their backbone."""
    parts = []
    for file in files.values():
        parts.extend(file.parts)
    names = " and ".join(str(path) for path in files)
    widths = {part.shape[1] for part in parts}
    if len(widths) != 1:
        raise DatasetError(
            f"{names}: the features differ in width: {quote_first_few(sorted(widths))}"
        )
    backbones = {file.backbone for file in files.values() if file.backbone}
    if len(backbones) > 1:
        raise DatasetError(
            f"{names} come from different backbones: {quote_first_few(sorted(backbones))}"
        )
    if len(parts) == 1 and isinstance(parts[0], np.ndarray):
        return parts[0]
    return Shards(parts)
