"""Choosing the WordNet sense of each name in a class list."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.sense_features import Hints, sense_features
from pipeline.classes.sense_model import Candidate, SenseModel
from pipeline.classes.spellings import match_ending, match_synonyms, names_in_brackets
from pipeline.classes.wordnet import Synset, WordNet

# A choice is doubtful if the runner-up has at least this share of the winner's probability.
CLOSE_RUNNER_UP = 0.4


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
