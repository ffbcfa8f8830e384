"""Matching listed classes to a classifier's rows through WordNet, and saying how it went."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.senses import Sense, broader_senses, is_doubtful, rank_senses
from pipeline.classes.wordnet import WordNet
from pipeline.engine.stage import Reporter
from zsl.arrays import Floats, Integers
from zsl.errors import quote_first_few
from zsl.from_names.head import ClassRows, LastLayer
from zsl.from_names.scoring import blocks

PHOTOS_AS_EVIDENCE = 3  # a sense is judged by the mean probability of its best photos
UNSHOWN = 0.05  # the weight of a sense that no photo shows, where one that they do gets 1 more
WITHOUT_ROWS = 0.15  # the weight of a sense that has no row, about which photos say nothing
MIN_SHARE = 0.1  # of the best sense's probability, for another sense's rows to count as well
RARE_USE = 0.1
MAX_BROADER_ROWS = 500  # a class with more is too general to say anything


@dataclass(frozen=True)
class Match:
    """A class's senses, likeliest first, and the rows that stand for it."""

    senses: list[Sense]
    rows: ClassRows
    ending: str | None = None  # if WordNet has only the end of its name, as in "moon orchid"

    @property
    def is_matched(self) -> bool:
        """Whether the backbone was trained on the class. If not, its row is predicted."""
        return len(self.rows.own) > 0


def plain_senses(classes: Sequence[ClassEntry], wordnet: WordNet) -> list[list[Sense]]:
    """Each class's senses, or none if the likeliest is a rare use of a common word.

    People who say "park" or "sharp" of a photo mean neither a gear nor a needle.
    """
    found = []
    for entry, senses in zip(classes, rank_senses(classes, wordnet), strict=True):
        is_stated = bool(entry.synset or entry.wordnet)
        name = entry.synonyms[0]
        is_rare = senses and wordnet.share_of_uses(name, senses[0].synset.id) < RARE_USE
        found.append([] if is_rare and not is_stated else senses)
    return found


class RowMatcher:
    """Finds the rows of synsets and of their descendants."""

    def __init__(self, wordnet: WordNet, row_ids: Sequence[str]) -> None:
        self._wordnet = wordnet
        self._row_of = {synset: row for row, synset in enumerate(row_ids)}
        self._found: dict[str, Integers] = {}

    def rows_under(self, synset: str) -> Integers:
        """The rows of a synset and of every synset below it."""
        if synset not in self._found:
            synsets = [synset, *self._wordnet.descendants(synset)]
            rows = [self._row_of[each] for each in synsets if each in self._row_of]
            self._found[synset] = np.array(rows, np.int64)
        return self._found[synset]

    def match(self, classes: Sequence[ClassEntry], senses: list[list[Sense]]) -> list[Match]:
        """Give each class the rows of its senses."""
        smallest = self._smallest_class_by_row(senses)
        endings = broader_senses(classes, self._wordnet)
        matches = []
        for own, ending in zip(senses, endings, strict=True):
            share_of = self._shares(own, smallest)
            broader = np.zeros(0, np.int64) if share_of else self._broader_rows(own, ending)
            rows = np.array(list(share_of), np.int64)
            shares = np.array(list(share_of.values()), np.float32)
            known_end = ending[0].synset.lemmas[0] if ending else None
            matches.append(Match(own, ClassRows(rows, shares, broader), known_end))
        return matches

    def weighed_by_photos(
        self, senses: list[list[Sense]], head: LastLayer, features: Floats
    ) -> list[list[Sense]]:
        """Rank the senses again, in favour of those that the backbone sees in some photo."""
        smallest = self._smallest_class_by_row(senses)
        ambiguous = [sense for own in senses if len(own) > 1 for sense in own]
        groups = [self._unclaimed_rows(sense, smallest) for sense in ambiguous]
        best_photos = np.empty((0, len(groups)), np.float32)
        for block in blocks(features):
            candidates = np.vstack([best_photos, head.probability_of(block, groups)])
            best_photos = np.sort(candidates, axis=0)[-PHOTOS_AS_EVIDENCE:]
        weight_of = {}
        for sense, rows, shown in zip(ambiguous, groups, best_photos.mean(axis=0), strict=True):
            weight_of[sense.synset.id] = UNSHOWN + float(shown) if len(rows) else WITHOUT_ROWS

        weighed = []
        for own in senses:
            weights = [sense.probability * weight_of.get(sense.synset.id, 1) for sense in own]
            ranked = [
                replace(sense, probability=weight / sum(weights))
                for sense, weight in zip(own, weights, strict=True)
            ]
            weighed.append(sorted(ranked, key=lambda sense: -sense.probability))
        return weighed

    def _smallest_class_by_row(self, senses: list[list[Sense]]) -> Integers:
        """For each row, the number of rows of the most specific listed class that has it."""
        smallest = np.full(len(self._row_of), len(self._row_of))
        for own in senses:
            if own:
                rows = self.rows_under(own[0].synset.id)
                smallest[rows] = np.minimum(smallest[rows], len(rows))
        return smallest

    def _unclaimed_rows(self, sense: Sense, smallest: Integers) -> Integers:
        """In a list with both dog and dalmatian, dog does without the dalmatian's row."""
        rows = self.rows_under(sense.synset.id)
        return rows[smallest[rows] >= len(rows)]

    def _shares(self, senses: list[Sense], smallest: Integers) -> dict[int, float]:
        """By row, how much it counts. A likely second sense counts too, as for strawberry."""
        share_of: dict[int, float] = {}
        for sense in senses:
            share = sense.probability / senses[0].probability
            if share < MIN_SHARE:
                break
            for row in self._unclaimed_rows(sense, smallest).tolist():
                share_of.setdefault(row, share)
            if not share_of:
                break  # the likeliest sense has no row, so the class is predicted
        return share_of

    def _broader_rows(self, senses: list[Sense], endings: list[Sense]) -> Integers:
        """The rows under a sense's parent, or else under what the name's last words mean."""
        if senses:
            synsets = list(senses[0].synset.hypernyms[:1])
        else:
            synsets = [sense.synset.id for sense in endings if sense.probability >= MIN_SHARE]
        rows = {row for synset in synsets for row in self.rows_under(synset).tolist()}
        return np.array(sorted(rows) if len(rows) <= MAX_BROADER_ROWS else [], np.int64)


def report_matches(
    classes: Sequence[ClassEntry],
    matches: Sequence[Match],
    with_examples: Collection[str],
    reporter: Reporter,
) -> None:
    """Say which classes are matched and which are predicted, and warn of unknown names."""
    matched = []
    predicted = []
    unrecognised = []
    for entry, match in zip(classes, matches, strict=True):
        if match.is_matched:
            matched.append(entry.label)
        elif entry.id not in with_examples:
            predicted.append(entry.label)
            if not match.senses and not len(match.rows.broader):
                unrecognised.append(entry.label)
    if matched:
        reporter.info(
            f"classes matched to the backbone's own, so not zero-shot ({len(matched):,}): "
            f"{quote_first_few(matched)}"
        )
    if with_examples:
        reporter.info(f"classes with labelled examples, so not zero-shot: {len(with_examples):,}")
    if predicted:
        reporter.info(
            f"classes predicted from their names, so zero-shot ({len(predicted):,}): "
            f"{', '.join(predicted)}"
        )
    if unrecognised:
        reporter.warn(
            f"unknown names, which WordNet lacks ({len(unrecognised):,}): "
            f"{quote_first_few(unrecognised)}; their labels are only a guess, so check their "
            "spelling, or give `examples`"
        )


def report_doubts(
    classes: Sequence[ClassEntry], matches: Sequence[Match], reporter: Reporter
) -> None:
    """Warn of the names whose sense a person should check."""
    doubtful = []
    for entry, match in zip(classes, matches, strict=True):
        if is_doubtful(match.senses):
            doubtful.append(f"  {entry.label}: {match.senses[0].synset.definition}")
    if doubtful:
        reporter.warn(
            "names with a doubtful sense, read as below; to choose another, run `tagvec resolve`, "
            "edit its column 'wordnet', and give that file as `classes`"
        )
        for line in doubtful:
            reporter.warn(line)


def match_note(match: Match, has_examples: bool, is_predicted: bool) -> str:
    """One line about a class, for JSON and the contact sheet."""
    if match.is_matched:
        synset = match.senses[0].synset
        return f"matched to {synset.id}: {synset.definition}"
    if has_examples:
        return "learned from its name and examples"
    return "predicted (zero-shot)" if is_predicted else "read by the image-text model"
