"""Per-class top-k accuracy, and what each class is taken for."""

from collections.abc import Iterator, Sequence

import numpy as np

from zsl.arrays import Floats, Integers
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model


def scored_batches(
    model: Model, samples: Samples, prototypes: Prototypes
) -> Iterator[tuple[Floats, Integers]]:
    """Each batch's scores (images, classes) and labels.

    A class without a prototype is never predicted, and its images are left out.
    """
    known = np.flatnonzero(prototypes.known)
    # Scoring each distinct vector once makes identical prototypes tie exactly.
    first_row_of: dict[bytes, int] = {}
    first_rows = []
    for row in known.tolist():
        vector = prototypes.vectors[row].tobytes()
        if vector not in first_row_of:
            first_row_of[vector] = row
        first_rows.append(first_row_of[vector])
    distinct, columns = np.unique(first_rows, return_inverse=True)

    scorer = model.scorer(prototypes.take(distinct))
    for features, labels in samples.of_classes(known).batches():
        distinct_scores = scorer(features)
        scores = np.full((len(labels), len(prototypes)), -np.inf, distinct_scores.dtype)
        scores[:, known] = distinct_scores[:, columns]
        yield scores, known[labels]


def top_k_hits(scores: Floats, labels: Integers, k: int = 1) -> Floats:
    """For each image, 1 if its class is among the `k` best scores and 0 if not.

    A tie gives the probability of a hit if it were broken at random, so order changes nothing.
    """
    true_scores = np.take_along_axis(scores, labels[:, None], axis=1)
    ahead = (scores > true_scores).sum(axis=1)
    tied = (scores == true_scores).sum(axis=1)
    return np.clip((k - ahead) / np.maximum(tied, 1), 0, 1)


def class_accuracies(
    model: Model,
    samples: Samples,
    prototypes: Prototypes,
    ks: Sequence[int] = (1,),
    predictions: list[Integers] | None = None,
) -> Floats:
    """Top-k accuracies in percent, as (ks, classes); NaN for a class without samples.

    If `predictions` is given, each batch appends its (true class, predicted class) rows to it.
    """
    sums = np.zeros((len(ks), samples.classes))
    for scores, labels in scored_batches(model, samples, prototypes):
        for row, k in enumerate(ks):
            hits = top_k_hits(scores, labels, k)
            sums[row] += np.bincount(labels, weights=hits, minlength=samples.classes)
        if predictions is not None:
            predictions.append(np.stack([labels, scores.argmax(axis=1)], axis=1))
    return 100 * sums / np.where(samples.counts > 0, samples.counts, np.nan)
