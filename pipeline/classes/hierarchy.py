"""Distances in WordNet's hierarchy, and a model's errors by them (thesis 3.2.6)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.wordnet import WordNet
from pipeline.errors import InputError
from zsl.arrays import Floats

FACTORS = ("nearest_seen", "siblings", "closer_unseen")


class Hierarchy:
    """Some synsets and all their ancestors, as a graph without directions."""

    def __init__(self, wordnet: WordNet, synsets: Iterable[str]) -> None:
        from scipy.sparse import csr_array

        nodes, links = list(dict.fromkeys(synsets)), []
        self._numbers = {synset: number for number, synset in enumerate(nodes)}
        for number, synset in enumerate(nodes):  # it grows as ancestors are met
            for parent in wordnet[synset].hypernyms:
                if self._numbers.setdefault(parent, len(nodes)) == len(nodes):
                    nodes.append(parent)
                links += [(number, self._numbers[parent]), (self._numbers[parent], number)]
        ends = np.array(links, np.int32).reshape(-1, 2).T
        self._graph = csr_array((np.ones(len(links)), tuple(ends)), (len(nodes), len(nodes)))

    def places(self, synsets: Iterable[str]) -> list[int]:
        return [self._numbers[synset] for synset in synsets]

    def steps_from(self, synsets: Iterable[str]) -> Floats:
        """By place, the number of links to the nearest of these."""
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self._graph, indices=self.places(synsets), unweighted=True, min_only=True)


def synsets_of(classes: Sequence[ClassEntry], wordnet: WordNet) -> dict[str, str]:
    """By id. A name has its first sense, and one that WordNet lacks is left out."""
    found = {
        entry.id: [wordnet[entry.synset]] if entry.synset else wordnet.senses(entry.synonyms)
        for entry in classes
    }
    return {class_id: senses[0].id for class_id, senses in found.items() if senses}


def analyse_errors(
    wordnet: WordNet,
    synsets: Mapping[str, str],
    seen: Sequence[str],
    unseen: Sequence[str],
    predictions: Mapping[str, Mapping[str, float]],
    accuracies: Mapping[str, float],
) -> dict[str, Any]:
    lacking = sum(each not in synsets for each in (*seen, *unseen))
    seen, unseen = ([each for each in ids if each in synsets] for ids in (seen, unseen))
    if not (seen and unseen):
        raise InputError("errors are analysed in WordNet, which lacks these classes' names")
    hierarchy = Hierarchy(wordnet, synsets.values())
    places = dict(zip(synsets, hierarchy.places(synsets.values()), strict=True))
    to_seen, rivals = (
        hierarchy.steps_from(map(synsets.__getitem__, seen)),
        [places[u] for u in unseen],
    )
    parents = {each: wordnet.parent(synsets[each]) for each in unseen}
    children, shares, rows = Counter(parents.values()), Counter[int](), {}
    for each in filter(accuracies.__contains__, unseen):
        steps, nearest = hierarchy.steps_from([synsets[each]]), int(to_seen[places[each]])
        for label, share in predictions.get(each, {}).items():
            if label in places:
                shares.update({int(steps[places[label]]): share})
        closer = max(int((steps[rivals] < nearest).sum()) - 1, 0)
        rows[each] = dict(zip(FACTORS, (nearest, children[parents[each]] - 1, closer), strict=True))
    top1 = [accuracies[each] for each in rows]
    return {
        "by_distance": {str(d): 100 * shares[d] / shares.total() for d in sorted(shares)},
        "correlations": {
            factor: _correlation([row[factor] for row in rows.values()], top1) for factor in FACTORS
        },
        "classes": rows,
        "classes_not_in_wordnet": lacking,
    }


def _correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    varies = len(set(first)) > 1 and len(set(second)) > 1
    return float(np.corrcoef(first, second)[0, 1]) if varies else None
