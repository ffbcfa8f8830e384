"""Scoring with an image-text model, helped by a backbone's rows for the classes that it has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zsl.arrays import Floats, Integers, normalise_rows

SCALE = 112  # from a cosine to a logit, as the default model learned it
EVERYDAY_COSINE = 0.53  # from which a name is like some everyday subject
EVERYDAY_ALLOWANCE = 2.5
UNLIKELY = 1e-3  # below this probability, the backbone's rows say no more against a class


class Scores(NamedTuple):
    """Two logits for each image and class."""

    ranking: Floats  # which of the classes it shows
    present: Floats  # whether it shows this class, whatever else is listed


class ImageTextEvidence(NamedTuple):
    """What the networks say of some images and classes."""

    features: Floats  # (images, dim)
    prompts: Floats  # (classes, dim): each class's mean prompt
    broader: Floats  # (classes, dim): the prompt of a more general class
    everyday: Floats  # (subjects, dim): the prompts of common subjects of photos
    own_rows: Floats  # (images, classes): the backbone's probability
    row_counts: Integers  # (classes,): how many rows the class and its kinds have


@dataclass(frozen=True)
class ImageTextWeights:
    """`python -m benchmarks.labelling --fit` fits these on real photos."""

    sharpness: float = 1.1
    rows: float = 0.279
    # Of `presence_terms`: for a photo's main subject, and for anything that it shows.
    subject: tuple[float, ...] = (
        0.841,
        0.327,
        0.078,
        2.798,
        0.562,
        -0.883,
        4.077,
        -0.565,
        -0.415,
        -0.177,
        -11.366,
    )
    anything: tuple[float, ...] = (0.46, -0.146, 0.108, 2.589, 0.594, -0.117, -0.257, -16.366)
    folder: tuple[float, ...] = (0.576, 0.227, 0.288, -0.98)  # of `folder_terms`
    list_length: float = 1.314  # a longer list is more likely to hold every photo's class
    full_folder: float = 7.674  # and so is a list that holds most of the folder's


def image_text_scores(
    evidence: ImageTextEvidence, weights: ImageTextWeights, multi: bool
) -> Scores:
    """Score each image on its own. With `multi`, a class need not be its main subject."""
    ranking = SCALE * normalise_rows(evidence.features) @ evidence.prompts.T
    known = evidence.row_counts > 0
    if known.any():
        # The rows know nothing of the other classes, so they only choose among their own.
        before = ranking[:, known]
        after = before + weights.rows * np.log(evidence.own_rows[:, known] + UNLIKELY)
        ranking[:, known] = after - log_sum_exp(after) + log_sum_exp(before)
    present = weighted_sum(
        presence_terms(evidence, multi), weights.anything if multi else weights.subject
    )
    everyday = _as_everyday_word(evidence)
    if multi:  # there the main subject is no rival, so keeping up with it says less
        everyday = (everyday + present) / 2
    return Scores(weights.sharpness * ranking, np.maximum(present, everyday))


def _as_everyday_word(evidence: ImageTextEvidence) -> Floats:
    """A name such as "pets" never gets a high cosine. It need only keep up with its like."""
    centre = evidence.everyday.mean(axis=0)
    likeness = (
        normalise_rows(evidence.prompts - centre) @ normalise_rows(evidence.everyday - centre).T
    )
    distance = np.maximum(EVERYDAY_COSINE - likeness.max(axis=1), 0)
    units = SCALE * normalise_rows(evidence.features)
    lead = units @ evidence.prompts.T - log_sum_exp(units @ evidence.everyday.T)
    logits = lead + EVERYDAY_ALLOWANCE - SCALE * distance
    # Where the rows have a say, this alone makes a class likely but never sure.
    return np.where(evidence.row_counts > 0, np.minimum(logits, 1), logits)


def presence_terms(evidence: ImageTextEvidence, multi: bool) -> Iterator[Floats]:
    """A cosine is high or low only beside those that the same image and name get elsewhere."""
    units = SCALE * normalise_rows(evidence.features)
    everyday = units @ evidence.everyday.T
    own = units @ evidence.prompts.T
    has_rows = (evidence.row_counts > 0).astype(np.float32)
    # The model prefers "dalmatian" to "dog", so a name with many kinds rests more on the rows.
    generality = np.minimum(np.log(np.maximum(evidence.row_counts, 1), dtype=np.float32) / 4, 1)
    yield own
    yield everyday.mean(axis=1, keepdims=True)
    yield SCALE * evidence.prompts @ evidence.everyday.mean(axis=0)
    yield has_rows
    yield has_rows * np.log(evidence.own_rows + UNLIKELY)
    yield generality
    yield generality * evidence.own_rows
    if not multi:  # a main subject must also beat its rivals
        yield log_sum_exp(everyday)
        yield generality * (own - log_sum_exp(everyday))
        yield units @ evidence.broader.T


def weighted_sum(terms: Iterable[Floats], weights: Sequence[float]) -> Floats:
    """A logistic regression's logit. The last weight is its intercept."""
    products = (weight * term for weight, term in zip(weights[:-1], terms, strict=True))
    return np.asarray(sum(products) + weights[-1], np.float32)


def log_sum_exp(logits: Floats) -> Floats:
    """The logit of all the columns together, as one column."""
    highest = logits.max(axis=1, keepdims=True)
    return np.asarray(highest + np.log(np.exp(logits - highest).sum(axis=1, keepdims=True)))


def sigmoid(logits: Floats) -> Floats:
    """Turn each logit into a probability."""
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
