"""Labelling images with a saved classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.errors import InputError
from pipeline.zeroshot.calibration import confidences
from pipeline.zeroshot.classifier import Classifier
from zsl.arrays import Floats
from zsl.datasets.dataset import stack_features
from zsl.datasets.feature_files import FeatureFile, open_features
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples


class Label(NamedTuple):
    """A class that an image may show, and the model's score for it."""

    id: str
    name: str
    score: float
    confidence: float | None = None  # the chance that it is right, from a calibrated model


# Each image's name and its labels, best first.
LabelledImages = Sequence[tuple[str, list[Label]]]


@dataclass(frozen=True)
class Labels:
    """The labels, the classes that they were chosen from, and how each class was understood."""

    images: LabelledImages
    classes: list[ClassEntry]
    notes: dict[str, str]


@dataclass(frozen=True)
class Labelling:
    """Labelled images, with everything else that an output says about them."""

    images: LabelledImages
    classes: Sequence[ClassEntry]  # those that the labels were chosen from
    notes: Mapping[str, str]  # by class id
    warnings: Sequence[str]
    top: int  # labels to list per image
    min_confidence: float


def best_labels(
    classes: Sequence[ClassEntry], scores: Floats, probabilities: Floats | None, top: int
) -> list[Label]:
    """One image's `top` best labels, and at least two, since a contact sheet shows two."""
    labels = []
    for column in np.argsort(-scores, kind="stable")[: max(top, 2)].tolist():
        entry = classes[column]
        score = round(float(scores[column]), 6)
        confidence = None if probabilities is None else round(float(probabilities[column]), 4)
        labels.append(Label(entry.id, entry.synonyms[0], score, confidence))
    return labels


def label_images(
    classifier: Classifier,
    features: Path,
    classes: Sequence[ClassEntry],
    prototypes: Prototypes,
    top: int,
    temperature: float | None,
) -> Iterator[tuple[str, list[Label]]]:
    """Yield each image's name and its best labels, among the classes with a prototype."""
    file = open_features(features)
    _check_same_backbone(classifier, file, features)
    names = image_names(file, features)
    known = np.flatnonzero(prototypes.known)
    scorer = classifier.model.scorer(prototypes.take(known).normalised())
    candidates = [classes[row] for row in known.tolist()]
    count = len(file.labels)
    # The true classes are unknown, so all images are put in one.
    samples = Samples(stack_features({features: file}), np.arange(count), np.zeros(count, int), 1)
    for batch, _ in samples.batches():
        for scores in scorer(batch):
            probabilities = confidences(scores, temperature) if temperature else None
            yield next(names), best_labels(candidates, scores, probabilities, top)


def image_names(file: FeatureFile, source: Path) -> Iterator[str]:
    """The images' paths if the file has them, or else their row numbers."""
    if len(file.parts) == 1:
        paths = read_npz(source, optional=["paths"]).get("paths")
        if paths is not None:
            return map(str, paths)
    return map(str, range(len(file.labels)))


def _check_same_backbone(classifier: Classifier, file: FeatureFile, source: Path) -> None:
    for what, fitted, given in (
        ("backbone", classifier.backbone, file.backbone),
        ("number of dimensions", classifier.dimensions, file.parts[0].shape[1]),
    ):
        if fitted and given and fitted != given:
            raise InputError(f"the model's {what} is {fitted}, and that of {source} is {given}")
