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
    """Scores and labels. A class without a prototype is never predicted, nor its images scored."""
    known = np.flatnonzero(prototypes.known)
    # Scoring each distinct vector once makes identical prototypes tie exactly.
    firsts: dict[bytes, int] = {}
    twins = [firsts.setdefault(prototypes.vectors[row].tobytes(), row) for row in known.tolist()]
    distinct, columns = np.unique(twins, return_inverse=True)
    scorer = model.scorer(prototypes.take(distinct))
    for features, labels in samples.of_classes(known).batches():
        own = scorer(features)
        scores = np.full((len(labels), len(prototypes)), -np.inf, own.dtype)
        scores[:, known] = own[:, columns]
        yield scores, known[labels]


def credit(scores: Floats, labels: Integers, k: int = 1) -> Floats:
    """Tied classes share it, as a fair coin would on average, so their order changes nothing."""
    true = np.take_along_axis(scores, labels[:, None], axis=1)
    ahead, tied = (scores > true).sum(axis=1), (scores == true).sum(axis=1)
    return np.clip((k - ahead) / np.maximum(tied, 1), 0, 1)


def class_accuracies(
    model: Model,
    samples: Samples,
    prototypes: Prototypes,
    ks: Sequence[int] = (1,),
    predictions: list[Integers] | None = None,
) -> Floats:
    """Percentages, one row per k and one column per class; NaN for a class without samples.

    `predictions` receives each batch's rows of label and best class.
    """
    sums = np.zeros((len(ks), samples.classes))
    for scores, labels in scored_batches(model, samples, prototypes):
        sums += [np.bincount(labels, credit(scores, labels, k), samples.classes) for k in ks]
        if predictions is not None:
            predictions.append(np.stack([labels, scores.argmax(axis=1)], axis=1))
    return 100 * sums / np.where(samples.counts > 0, samples.counts, np.nan)
