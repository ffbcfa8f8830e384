"""A log-linear model of which sense of each name a list means."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.classes.wordnet import Synset, WordNet
from zsl.arrays import Floats

# `python -m benchmarks.senses --fit` prints these.
WEIGHTS = {
    "log rank": -0.61,
    "log tag count": 0.2,
    "first lemma": 1.13,
    "only lemma": 0.39,
    "capitalised": -0.33,
    "above ImageNet": 0.6,
    "in ImageNet": 1.36,
    "picturable": 0.57,
    "animal": 0.38,
    "artifact": 0.53,
    "body": 0.0,
    "food": 0.36,
    "object": 0.22,
    "plant": -0.94,
    "person": -0.46,
    "shared ancestors": 2.05,
    "same category": 0.3,
    "close relatives": 0.4,
    # These are set by hand, since the lists that the others are fitted on never show them.
    "instance": -2.0,
    "singular": -1.0,
    "respaced": -1.0,
    "hinted kind": 8.0,
    "hinted words": 2.5,
}
FEATURES = list(WEIGHTS)
ROUNDS = 4
CLOSE_ANCESTORS = 3  # a sense and its two nearest ancestors
# A short list says little of its subject, so shares are taken as if it had this many more names.
EXTRA_NAMES = 4
# The share of an ordinary mixed list that is in each lexicographer file: animals, artifacts,
# foods, people and plants, roughly as in ImageNet.
USUAL_SHARES = {5: 0.2, 6: 0.35, 13: 0.08, 18: 0.1, 20: 0.15}
USUAL_SHARE_OF_OTHERS = 0.03
# Ancestors nearer the root than this, such as "organism" and "artifact", say little.
MIN_DEPTH = 6

Candidate = tuple[Synset, Mapping[str, float]]  # a sense, and its features by name


class SenseModel:
    """Scores the candidates of a list's names. Its arrays have one row per candidate."""

    def __init__(self, names: Sequence[Sequence[Candidate]], wordnet: WordNet) -> None:
        self.name_numbers = np.repeat(np.arange(len(names)), [len(name) for name in names])
        self.own_features = np.zeros((len(self.name_numbers), len(FEATURES)))
        self._other_names = sum(1 for name in names if name) - 1 + EXTRA_NAMES
        lineages: list[list[int]] = []
        close = []
        categories = []
        usual_shares = []
        for name in names:
            for synset, features in name:
                self.own_features[len(lineages)] = [features.get(key, 0) for key in FEATURES]
                lineage = [synset.id, *wordnet.ancestors(synset.id)]
                deep = [each for each in lineage[1:] if wordnet.depth(each) >= MIN_DEPTH]
                lineages.append([int(each[1:]) for each in [synset.id, *deep]])
                close.append([int(each[1:]) for each in lineage[:CLOSE_ANCESTORS]])
                usual_shares.append(
                    USUAL_SHARES.get(synset.lexicographer_file, USUAL_SHARE_OF_OTHERS)
                )
                categories.append([synset.lexicographer_file])
        self._usual_shares = np.array(usual_shares)
        self._lineages = _Groups(lineages, self.name_numbers)
        self._close = _Groups(close, self.name_numbers)
        self._categories = _Groups(categories, self.name_numbers)

    def probabilities(self, weights: Mapping[str, float] = WEIGHTS) -> Floats:
        """Return each candidate's probability, among those of its name."""
        vector = np.array([weights[key] for key in FEATURES])
        probabilities = softmax_by_name(self.own_features @ vector, self.name_numbers)
        for _ in range(ROUNDS):
            updated = softmax_by_name(self.features(probabilities) @ vector, self.name_numbers)
            # Without averaging, two names can swap senses in every round.
            probabilities = 0.25 * probabilities + 0.75 * updated
        return probabilities

    def features(self, probabilities: Floats) -> Floats:
        """Return all the features, given how likely the other names' senses are."""
        ancestors = self._lineages.shared_with_others(probabilities) / self._other_names
        in_category = self._categories.shared_with_others(probabilities)
        category = (in_category + EXTRA_NAMES * self._usual_shares) / self._other_names
        relatives = self._close.shared_with_others(probabilities)
        features = self.own_features.copy()
        features[:, FEATURES.index("shared ancestors")] = ancestors
        features[:, FEATURES.index("same category")] = np.log(category / self._usual_shares)
        features[:, FEATURES.index("close relatives")] = np.minimum(relatives, 1)
        return features


def softmax_by_name(scores: Floats, name_numbers: np.ndarray) -> Floats:
    """Turn scores into probabilities that sum to 1 for each name."""
    exponentials = np.exp(scores)
    probabilities: Floats = exponentials / np.bincount(name_numbers, exponentials)[name_numbers]
    return probabilities


class _Groups:
    """The groups, such as ancestors, that each candidate belongs to."""

    def __init__(self, groups: Sequence[Sequence[int]], name_numbers: np.ndarray) -> None:
        # Each array has one item for each pair of a candidate and one of its groups.
        self._candidates = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
        flat = np.array([group for own in groups for group in own], np.int64)
        distinct, self._groups = np.unique(flat, return_inverse=True)
        name_and_group = name_numbers[self._candidates] * len(distinct) + self._groups
        _, self._groups_by_name = np.unique(name_and_group, return_inverse=True)

    def shared_with_others(self, probabilities: Floats) -> Floats:
        """Return the expected number of other names in each candidate's groups, summed."""
        weights = probabilities[self._candidates]
        all_names = np.bincount(self._groups, weights)[self._groups]
        own_name = np.bincount(self._groups_by_name, weights)[self._groups_by_name]
        return np.bincount(self._candidates, all_names - own_name).astype(float)
