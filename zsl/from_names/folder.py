"""What a folder's other photos say: which of the listed classes it shows, and how often."""

import math

import numpy as np

from zsl.arrays import Floats
from zsl.from_names.head import softmax
from zsl.from_names.image_text import ImageTextWeights, log_sum_exp, sigmoid, weighted_sum

BALANCE = 15.0
FAVOUR = 1.5
SHARPEN = 0.5
BALANCING_STEPS = 40
RARE_CLASS = 0.2  # of the mean number of images; a class with fewer is raised little further
SHORT_LIST = 10  # with so few classes, even counts may well be chance
MIN_EMPTY_SHARE = 0.3  # a model's own mistakes leave up to this share of the classes empty
FEW_PHOTOS = 3  # counted as unlisted, so that one photo does not vouch for itself
USUAL_LISTED_SHARE = 0.3
MIN_PHOTOS = 20  # fewer do not show what is usual


def rank_together(
    ranking: Floats, balance: float = BALANCE, favour: float = FAVOUR, sharpen: float = SHARPEN
) -> Floats:
    """Even out a folder that is nearly even already, and favour the classes in use otherwise."""
    classes = ranking.shape[1]
    if classes == 1:
        return ranking
    counts = np.bincount(ranking.argmax(axis=1), minlength=classes)
    # Photos whose classes were drawn at random would give a dispersion of about 1.
    dispersion = float(counts.var(ddof=1) / counts.mean())
    if dispersion <= 1:
        evenness = min(2 * (1 - dispersion), 1) * np.clip(counts.mean() - 1, 0, 1)
        trust = float(evenness * classes / (classes + SHORT_LIST))
        # Balancing corrects mistakes while it narrows the leads, so they are widened again.
        return (1 + sharpen * trust) * _balanced(ranking, balance * trust)

    emptiness = np.clip(2 * (np.mean(counts == 0) - MIN_EMPTY_SHARE), 0, 1)
    probabilities = softmax(ranking)
    in_other_photos = np.maximum(probabilities.sum(axis=0) - probabilities, 0)
    # This is the Dirichlet prior that would give such a dispersion.
    prior = float(counts.mean() / (dispersion - 1))
    return np.asarray(ranking + float(favour * emptiness) * np.log(in_other_photos + prior))


def _balanced(ranking: Floats, strength: float) -> Floats:
    """Lower the classes that take more than their share of the photos, and raise the others."""
    mean_count = len(ranking) / ranking.shape[1]
    offsets = np.zeros(ranking.shape[1], np.float32)
    for _ in range(BALANCING_STEPS):
        counts = softmax(ranking + offsets).sum(axis=0)
        excess = np.log((counts / mean_count + RARE_CLASS) / (1 + RARE_CLASS))
        # A damped step toward offsets = -strength · excess, since the counts follow the offsets.
        offsets += (-strength * excess - offsets) / (1 + strength)
    return ranking + offsets


def folder_terms(present: Floats) -> list[Floats]:
    """Each photo's logit for a class, alone and beside the folder's best and its top tenth."""
    return [present, present - present.max(axis=0), present - np.quantile(present, 0.9, axis=0)]


def present_together(present: Floats, weights: ImageTextWeights) -> Floats:
    """Raise the photos that stand out for a class, and doubt those that do not."""
    if len(present) < MIN_PHOTOS:
        return present
    standing_out = weighted_sum(folder_terms(present), weights.folder)
    # Every photo may show the class, so the folder never turns a yes into a no.
    return np.asarray(np.maximum(standing_out, np.minimum(present, present / 2)))


def any_class_logits(present: Floats, weights: ImageTextWeights, together: bool) -> Floats:
    """The log-odds that each photo shows some listed class, as one column."""
    photos, classes = present.shape
    logits = log_sum_exp(present) + weights.list_length * math.log1p((classes - 1) / SHORT_LIST)
    if not together:
        return logits
    listed_share = float(sigmoid(logits).sum()) / (photos + FEW_PHOTOS)
    return logits + weights.full_folder * max(listed_share - USUAL_LISTED_SHARE, 0)
