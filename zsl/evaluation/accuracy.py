"""Per-class top-k accuracy."""

from collections.abc import Sequence

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model


def class_accuracies(
    model: Model, samples: Samples, prototypes: Prototypes, ks: Sequence[int] = (1,)
) -> Floats:
    """Percentages, one row per k and one column per class; NaN for a class without samples.

    A class without a prototype is never predicted, so it scores 0. Tied classes share the credit,
    as a fair coin would on average, so the order of a class list changes nothing.
    """
    known = np.flatnonzero(prototypes.known)
    # Scoring each distinct vector once makes identical prototypes tie exactly.
    firsts: dict[bytes, int] = {}
    twins = [firsts.setdefault(prototypes.vectors[row].tobytes(), row) for row in known.tolist()]
    distinct, columns = np.unique(twins, return_inverse=True)
    scorer = model.scorer(prototypes.take(distinct))

    credit = np.zeros((len(ks), samples.classes))
    for features, labels in samples.of_classes(known).batches():
        scores = scorer(features)[:, columns]
        true = np.take_along_axis(scores, labels[:, None], axis=1)
        ahead, tied = (scores > true).sum(axis=1), (scores == true).sum(axis=1)
        for row, k in enumerate(ks):
            shares = np.clip((k - ahead) / tied, 0, 1)
            credit[row, known] += np.bincount(labels, shares, len(known))
    return 100 * credit / np.where(samples.counts > 0, samples.counts, np.nan)
