"""Labelling images with a saved classifier."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.errors import InputError
from pipeline.zeroshot.classifier import Classifier
from zsl.datasets.dataset import stacked
from zsl.datasets.feature_files import FeatureFile, open_features
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples


class Label(NamedTuple):
    id: str
    name: str
    score: float


def label_images(
    classifier: Classifier,
    features: Path,
    classes: Sequence[ClassEntry],
    prototypes: Prototypes,
    top: int,
) -> Iterator[tuple[str, list[Label]]]:
    """Each image's name and its best labels. A class without a prototype is never one."""
    file = open_features(features)
    _check_space(classifier, file, features)
    count = len(file.labels)
    paths = read_npz(features, optional=["paths"]).get("paths") if len(file.parts) == 1 else None
    names = iter(map(str, range(count) if paths is None else paths))
    known = np.flatnonzero(prototypes.known)
    scorer = classifier.model.scorer(prototypes.take(known).normalised())
    labels = [Label(classes[row].id, classes[row].synonyms[0], 0) for row in known.tolist()]
    samples = Samples(stacked({features: file}), np.arange(count), np.zeros(count, int), 1)
    for batch, _ in samples.batches():
        for scores in scorer(batch):
            best = np.argsort(-scores, kind="stable")[:top].tolist()
            yield (
                next(names),
                [labels[at]._replace(score=round(float(scores[at]), 6)) for at in best],
            )


def _check_space(classifier: Classifier, file: FeatureFile, source: Path) -> None:
    for what, fitted, given in (
        ("backbone", classifier.backbone, file.backbone),
        ("number of dimensions", classifier.dimensions, file.parts[0].shape[1]),
    ):
        if fitted and given and fitted != given:
            raise InputError(f"the model's {what} is {fitted}, and that of {source} is {given}")
