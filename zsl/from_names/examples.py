"""Learning from labelled examples: what corrects an example also corrects photos like it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, normalise_rows
from zsl.from_names.image_text import Scores

MARGIN = 5  # the logit by which an example should get its own label
SHARPNESS = 5  # of the kernel on cosines
PENALTY = 0.02
ABSENT = -2  # the logit below which a name is taken to say nothing of its example
# A photo shows an example's subject if it is this share of the way from other subjects to it.
SAME_SUBJECT = 0.35
UNRELATED = 0.5  # the cosine of other subjects, if no example shows any
LIKENESS = 30  # from a cosine to a logit
IMAGES_AT_ONCE = 2048


def joined_features(parts: Sequence[Floats]) -> Floats:
    """Several networks' features side by side, so that a dot product is their mean cosine."""
    return normalise_rows(np.hstack([normalise_rows(part) for part in parts]))


def learn_from_examples(
    scores: Scores,
    features: Floats,
    example_scores: Scores,
    examples: Floats,
    shows: NDArray[np.bool_],
    lacks: NDArray[np.bool_],
) -> Scores:
    """Add the corrections that the examples need, spread by kernel ridge regression.

    `shows` and `lacks` have a row for each example. Where a name says nothing of its example, as
    a pet's would, photos get that class by their likeness to the example.
    """
    ranking, present = example_scores
    best_wrong = np.where(shows, ranking.min(), ranking).max(axis=1, keepdims=True)
    to_win = shows * np.maximum(best_wrong + MARGIN - ranking, 0)
    to_answer = shows * np.maximum(MARGIN - present, 0) + lacks * np.minimum(-MARGIN - present, 0)
    between = examples @ examples.T
    gram = _kernel(between) + PENALTY * np.eye(len(examples))
    coefficients = np.linalg.solve(gram, np.hstack([to_win, to_answer])).astype(np.float32)
    is_unnamed = shows & ((to_win > 2 * MARGIN) | (present < ABSENT))

    learned = Scores(scores.ranking.copy(), scores.present.copy())
    for start in range(0, len(features), IMAGES_AT_ONCE):
        rows = slice(start, start + IMAGES_AT_ONCE)
        cosines = features[rows] @ examples.T
        # A photo that a name fits, and better than any fits the example, is less like it.
        explained = np.maximum(scores.ranking[rows].max(axis=1)[:, None] - ranking.max(axis=1), 0)
        explained *= scores.present[rows].max(axis=1, keepdims=True) > 0
        ranking_change, present_change = np.hsplit(_kernel(cosines) @ coefficients, 2)
        learned.ranking[rows] += ranking_change
        learned.present[rows] += present_change
        best = learned.ranking[rows].max(axis=1)
        for column in np.flatnonzero(is_unnamed.any(axis=0)):
            own = is_unnamed[:, column]
            others = ~shows[:, column]
            usual = between[own][:, others].max(axis=1) if others.any() else UNRELATED
            nearest_other = cosines[:, others].max(axis=1, initial=-1, keepdims=True)
            rival = np.maximum(nearest_other, usual + SAME_SUBJECT * (1 - usual))
            lead = (LIKENESS * (cosines[:, own] - rival) - explained[:, own]).max(axis=1)
            learned.ranking[rows, column] = np.maximum(learned.ranking[rows, column], best + lead)
            learned.present[rows, column] = np.maximum(learned.present[rows, column], lead)
    return learned


def _kernel(cosines: Floats) -> Floats:
    return np.asarray(np.exp(SHARPNESS * (cosines - 1)))
