"""How often a name gets its true WordNet sense, in lists drawn from ImageNet's classes.

Run `python -m benchmarks.senses`. With `--fit` it first fits the model's weights, and prints them.
"""

import argparse
import random
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pipeline.classes import imagenet
from pipeline.classes.senses import (
    CLOSE_RUNNER_UP,
    FEATURES,
    PERSON,
    WEIGHTS,
    Hints,
    SenseModel,
    sense_features,
    softmax_by_name,
)
from pipeline.classes.spellings import match_name
from pipeline.classes.wordnet import WordNet, open_wordnet
from zsl.arrays import Floats

NAMES_PER_LENGTH = 1000  # for each kind of list
LIST_LENGTHS = (3, 10, 30, 100)
BRANCH_SIZES = range(40, 2000)
# The true senses are all in ImageNet, which real lists' are not. So this share of them is marked
# as absent. It is an assumption, and it decides the weight of "in ImageNet".
ABSENT_SHARE = 0.15
# Likewise, this share of the classes is named by any of its lemmas, and the rest by the first.
ANY_LEMMA_SHARE = 0.5
SET_BY_HAND = ("instance", "singular", "respaced", "hinted kind", "hinted words")
PENALTY = 2.0  # on the squares of the weights
FIT_ROUNDS = 3


@dataclass(frozen=True)
class DrawnList:
    """A list's model, which candidates are true, and which a rule without the list takes."""

    model: SenseModel
    is_true: np.ndarray
    baseline_scores: Floats


def draw_lists(wordnet: WordNet, half: int, absent_share: float) -> dict[str, list[DrawnList]]:
    """Draw lists of each kind from half 0 or half 1 of the synsets."""
    generator = random.Random(half)
    synsets = [each for each in imagenet.imagenet_ids() if _half(each, wordnet) == half]
    ilsvrc = [each for each in imagenet.ilsvrc_ids() if _half(each, wordnet) == half]
    below: dict[str, list[str]] = {}
    for synset_id in synsets:
        for ancestor in wordnet.ancestors(synset_id):
            below.setdefault(ancestor, []).append(synset_id)
    branches = [branch for branch in below.values() if len(branch) in BRANCH_SIZES]
    pools = {
        "ILSVRC, mixed": [ilsvrc],
        "21,841, mixed": [synsets],
        "21,841, one branch": branches,
        "21,841, everyday": [[each for each in synsets if _is_everyday(each, wordnet)]],
    }

    lists: dict[str, list[DrawnList]] = {kind: [] for kind in pools}
    for kind, choices in pools.items():
        for length in LIST_LENGTHS:
            for _ in range(NAMES_PER_LENGTH // length):
                pool = generator.choice(choices)
                chosen = generator.sample(pool, min(length, len(pool)))
                lists[kind].append(_drawn_list(chosen, wordnet, generator, absent_share))
    return lists


def _is_everyday(synset_id: str, wordnet: WordNet) -> bool:
    """Whether the synset is a thing, not a person, that WordNet's tagged texts mention."""
    synset = wordnet[synset_id]
    lemma = synset.lemmas[0].lower().replace(" ", "_")
    rank = wordnet.senses_of(lemma).index(synset_id) + 1
    return synset.lexicographer_file != PERSON and wordnet.tag_count(lemma, rank) > 0


def _half(synset_id: str, wordnet: WordNet) -> int:
    return zlib.crc32(wordnet[synset_id].lemmas[0].lower().encode()) % 2


def _drawn_list(
    synsets: list[str], wordnet: WordNet, generator: random.Random, absent_share: float
) -> DrawnList:
    names = []
    is_true = []
    baseline_scores = []
    for synset_id in synsets:
        lemmas = wordnet[synset_id].lemmas
        name = generator.choice(lemmas) if generator.random() < ANY_LEMMA_SHARE else lemmas[0]
        is_absent = generator.random() < absent_share
        candidates = []
        for place, match in enumerate(match_name(name, wordnet)):
            features = sense_features(match, Hints(set(), set()), wordnet)
            in_imagenet = match.synset.id in imagenet.lemmas()
            if match.synset.id == synset_id and is_absent:
                features["in ImageNet"] = in_imagenet = False
            candidates.append((match.synset, features))
            is_true.append(match.synset.id == synset_id)
            baseline_scores.append(100 * in_imagenet - place)
        names.append(candidates)
    return DrawnList(SenseModel(names, wordnet), np.array(is_true), np.array(baseline_scores))


def fit(lists: list[DrawnList]) -> dict[str, float]:
    """Maximise the likelihood of the true senses, renewing the lists' features in each round."""
    is_true = np.concatenate([drawn.is_true for drawn in lists])
    numbers: list[int] = []
    for drawn in lists:
        numbers.extend(drawn.model.name_numbers + (numbers[-1] + 1 if numbers else 0))
    weights = {key: WEIGHTS[key] if key in SET_BY_HAND else 0.0 for key in FEATURES}
    bounds = [(WEIGHTS[key], WEIGHTS[key]) if key in SET_BY_HAND else (-9, 9) for key in FEATURES]
    for _ in range(FIT_ROUNDS):
        models = [drawn.model for drawn in lists]
        features = np.vstack([model.features(model.probabilities(weights)) for model in models])
        start = np.array(list(weights.values()))
        data = (features, np.array(numbers), is_true)
        best = minimize(_loss, start, args=data, jac=True, bounds=bounds).x
        weights = dict(zip(FEATURES, best.round(2).tolist(), strict=True))
    return weights


def _loss(
    weights: Floats, features: Floats, name_numbers: np.ndarray, is_true: np.ndarray
) -> tuple[float, Floats]:
    """Return the penalised negative log-likelihood, and its gradient."""
    probabilities = softmax_by_name(features @ weights, name_numbers)
    loss = -np.log(probabilities[is_true]).sum() + PENALTY * weights @ weights / 2
    return float(loss), features.T @ (probabilities - is_true) + PENALTY * weights


def score(lists: list[DrawnList], weights: Mapping[str, float]) -> str:
    """Describe the choices for the names that have several senses."""
    rows = []
    for drawn in lists:
        probabilities = drawn.model.probabilities(weights)
        for number in np.unique(drawn.model.name_numbers):
            own = drawn.model.name_numbers == number
            if own.sum() < 2:
                continue
            second, first = np.sort(probabilities[own])[-2:]
            is_true = drawn.is_true[own]
            baseline_right = is_true[drawn.baseline_scores[own].argmax()]
            right = is_true[probabilities[own].argmax()]
            rows.append((baseline_right, right, second >= CLOSE_RUNNER_UP * first, first))
    baseline_right, right, doubtful, probability = np.array(rows).T
    return (
        f"{len(rows):,} ambiguous names; first ImageNet sense {baseline_right.mean():.1%}, "
        f"model {right.mean():.1%} at a mean probability of {probability.mean():.1%}; "
        f"doubtful: {doubtful.mean():.0%} of all, {doubtful[right == 0].mean():.0%} of the wrong"
    )


def main() -> None:
    """Fit on one half of the synsets if asked to, and score the other half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="fit the weights and print them")
    wordnet = open_wordnet(None, "to choose senses")
    weights = WEIGHTS
    if parser.parse_args().fit:
        training = draw_lists(wordnet, half=0, absent_share=ABSENT_SHARE)
        weights = fit([drawn for lists in training.values() for drawn in lists])
        for key, weight in weights.items():
            print(f'    "{key}": {weight},')
    for absent_share in (0, ABSENT_SHARE):
        print(f"With {absent_share:.0%} of the true senses marked as absent from ImageNet:")
        for kind, lists in draw_lists(wordnet, half=1, absent_share=absent_share).items():
            print(f"  {kind}: {score(lists, weights)}")


if __name__ == "__main__":
    main()
