"""Choosing the WordNet sense of each name in a class list, by a log-linear model."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.spellings import (
    QUALIFIER,
    Match,
    match_ending,
    match_name,
    match_synonyms,
    names_in_brackets,
)
from pipeline.classes.wordnet import SEPARATORS, Synset, WordNet
from zsl.arrays import Floats

# WordNet's lexicographer files of things that can be photographed, by number.
PICTURABLE = {5: "animal", 6: "artifact", 8: "body", 13: "food", 17: "object", 20: "plant"}
PERSON = 18
# Words that definitions share whatever they define.
COMMON_WORDS = re.compile(
    r"\b(?:the|and|for|with|that|which|from|any|are|has|having|its|used|usually|various)\b"
)
MAX_SHARED_WORDS = 4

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
# A choice is doubtful if the runner-up has at least this share of the winner's probability.
CLOSE_RUNNER_UP = 0.4


@dataclass(frozen=True)
class Hints:
    """What a list says of a class's meaning, in brackets, a definition or a parent."""

    kinds: set[str]  # the ids of the synsets that the class may be a kind of
    words: set[str]

    @classmethod
    def of(cls, entry: ClassEntry, listed: Mapping[str, ClassEntry], wordnet: WordNet) -> "Hints":
        """Collect the hints of one class. `listed` holds the list's classes, by id."""
        kinds = set()
        names = QUALIFIER.findall(" ".join(entry.synonyms))
        if entry.parent and entry.parent in listed:
            parent = listed[entry.parent]
            if parent.synset:
                kinds.add(parent.synset)
            else:
                names.extend(parent.synonyms)
        elif entry.parent and imagenet.WORDNET_ID.fullmatch(entry.parent):
            kinds.add(entry.parent)
        elif entry.parent:
            names.append(entry.parent)
        for name in names:
            kinds.update(match.synset.id for match in match_name(name, wordnet))
        words = _content_words(" ".join([*names, entry.definition or ""]))
        own_words = _content_words(QUALIFIER.sub(" ", " ".join(entry.synonyms)))
        return cls(kinds, words - own_words)


def sense_features(match: Match, hints: Hints, wordnet: WordNet) -> dict[str, float]:
    """Return the features of one sense of a name. Those that are left out are 0."""
    synset = match.synset
    letters = match.lemma.translate(SEPARATORS)
    spellings = [lemma for lemma in synset.lemmas if lemma.lower().translate(SEPARATORS) == letters]
    features = {
        "log rank": math.log(match.rank),
        "log tag count": math.log1p(wordnet.tag_count(match.lemma, match.rank)),
        "first lemma": synset.lemmas[0] in spellings,
        "only lemma": len(synset.lemmas) == 1,
        "singular": match.is_singular,
        "respaced": match.is_respaced,
        "capitalised": not any(lemma.islower() for lemma in spellings),
        "instance": synset.is_instance,
        "person": synset.lexicographer_file == PERSON,
        "in ImageNet": synset.id in imagenet.lemmas(),
        "above ImageNet": any(_reaches_imagenet(child, wordnet) for child in synset.hyponyms),
    }
    if synset.lexicographer_file in PICTURABLE:
        features["picturable"] = 1
        features[PICTURABLE[synset.lexicographer_file]] = 1
    if hints.kinds:
        lineage = [synset.id, *wordnet.ancestors(synset.id)]
        features["hinted kind"] = not hints.kinds.isdisjoint(lineage)
    if hints.words:
        shared = hints.words & _describing_words(synset, wordnet)
        features["hinted words"] = min(len(shared), MAX_SHARED_WORDS)
    return features


@cache
def _reaches_imagenet(synset_id: str, wordnet: WordNet) -> bool:
    """Whether the synset or one of its descendants is a class of ImageNet."""
    if synset_id in imagenet.lemmas():
        return True
    return any(_reaches_imagenet(child, wordnet) for child in wordnet[synset_id].hyponyms)


def _describing_words(synset: Synset, wordnet: WordNet) -> set[str]:
    texts = [synset.definition, *synset.lemmas]
    for ancestor in wordnet.ancestors(synset.id):
        texts.extend(wordnet[ancestor].lemmas)
    return _content_words(" ".join(texts))


def _content_words(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}", COMMON_WORDS.sub(" ", text.lower()))
    return {word.removesuffix("s") for word in words}


class SenseModel:
    """Scores the candidates of a list's names. Its arrays have one row per candidate."""

    def __init__(self, names: Sequence[Sequence[Candidate]], wordnet: WordNet) -> None:
        self.name_numbers = np.repeat(np.arange(len(names)), [len(name) for name in names])
        self._other_names = sum(1 for name in names if name) - 1 + EXTRA_NAMES
        candidates = [candidate for name in names for candidate in name]
        self.own_features = np.zeros((len(candidates), len(FEATURES)))
        lineages = []
        close = []
        for row, (synset, features) in enumerate(candidates):
            self.own_features[row] = [features.get(key, 0) for key in FEATURES]
            lineage = [synset.id, *wordnet.ancestors(synset.id)]
            deep = [each for each in lineage[1:] if wordnet.depth(each) >= MIN_DEPTH]
            lineages.append([int(each[1:]) for each in [synset.id, *deep]])
            close.append([int(each[1:]) for each in lineage[:CLOSE_ANCESTORS]])
        files = [synset.lexicographer_file for synset, _ in candidates]
        self._usual_shares = np.array([USUAL_SHARES.get(f, USUAL_SHARE_OF_OTHERS) for f in files])
        self._lineages = _Groups(lineages, self.name_numbers)
        self._close = _Groups(close, self.name_numbers)
        self._categories = _Groups([[file] for file in files], self.name_numbers)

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
    return exponentials / np.bincount(name_numbers, exponentials)[name_numbers]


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


@dataclass(frozen=True)
class Sense:
    """A synset that a class may mean, and the probability that it does."""

    synset: Synset
    probability: float
    is_corrected: bool = False  # whether it was found by changing a letter of the name


def rank_senses(classes: Sequence[ClassEntry], wordnet: WordNet) -> list[list[Sense]]:
    """Return each class's senses, likeliest first, or none if WordNet lacks its names."""
    return [[] if is_ending else senses for senses, is_ending in _rank(classes, wordnet)]


def broader_senses(classes: Sequence[ClassEntry], wordnet: WordNet) -> list[list[Sense]]:
    """Return the senses of the longest known ending of each name that WordNet lacks.

    "Moon orchid" gets those of orchid. A name that WordNet has gets none.
    """
    return [senses if is_ending else [] for senses, is_ending in _rank(classes, wordnet)]


def is_doubtful(senses: Sequence[Sense]) -> bool:
    """Say whether a person should check the first of these ranked senses."""
    if senses and senses[0].is_corrected:
        return True
    return len(senses) > 1 and senses[1].probability >= CLOSE_RUNNER_UP * senses[0].probability


def _rank(classes: Sequence[ClassEntry], wordnet: WordNet) -> list[tuple[list[Sense], bool]]:
    """Return each class's senses, and whether they are only those of its name's ending."""
    listed = {entry.id: entry for entry in classes}
    names: list[list[Candidate]] = []
    endings = set()
    corrected = set()
    for number, entry in enumerate(classes):
        stated = wordnet[entry.synset] if entry.synset else wordnet.named(entry.wordnet or "")
        if stated:
            names.append([(stated, {})])
            continue
        synonyms = entry.synonyms
        matches = match_synonyms(synonyms, wordnet)
        if not matches and (in_brackets := names_in_brackets(synonyms, wordnet)):
            synonyms = (*in_brackets, *synonyms)
            matches = match_synonyms(synonyms, wordnet)
        if not matches:
            # Endings show the list's subject too, so all are ranked together.
            matches = match_ending(synonyms, wordnet)
            endings.add(number)
        elif matches[0].is_corrected:
            corrected.add(number)
        hints = Hints.of(entry, listed, wordnet)
        names.append([(match.synset, sense_features(match, hints, wordnet)) for match in matches])

    probabilities = iter(SenseModel(names, wordnet).probabilities().tolist())
    ranked = []
    for number, name in enumerate(names):
        senses = [Sense(synset, next(probabilities), number in corrected) for synset, _ in name]
        senses.sort(key=lambda sense: -sense.probability)
        ranked.append((senses, number in endings))
    return ranked
