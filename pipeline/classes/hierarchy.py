"""Classes in WordNet's hierarchy: their distances, a model's errors, and what a backbone saw."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.senses import rank_senses
from pipeline.classes.wordnet import WordNet
from pipeline.corpus.words import joined
from pipeline.errors import InputError
from zsl.arrays import Floats

FACTORS = ("nearest_seen", "siblings", "closer_unseen")
CONSEQUENCE = "so their scores are too high for zero-shot"


class Hierarchy:
    """Some synsets and all their ancestors, as an undirected graph."""

    def __init__(self, wordnet: WordNet, synsets: Iterable[str]) -> None:
        from scipy.sparse import csr_array

        nodes = list(dict.fromkeys(synsets))
        self._numbers = {synset: number for number, synset in enumerate(nodes)}
        links = []
        for number, synset in enumerate(nodes):  # `nodes` grows as ancestors are met
            for parent in wordnet[synset].hypernyms:
                if parent not in self._numbers:
                    self._numbers[parent] = len(nodes)
                    nodes.append(parent)
                links.append((number, self._numbers[parent]))
                links.append((self._numbers[parent], number))
        starts, ends = np.array(links, np.int32).reshape(-1, 2).T
        self._graph = csr_array((np.ones(len(links)), (starts, ends)), (len(nodes), len(nodes)))

    def nodes(self, synsets: Iterable[str]) -> list[int]:
        """Return each synset's node number, which indexes the result of `distances_from`."""
        return [self._numbers[synset] for synset in synsets]

    def distances_from(self, synsets: Iterable[str]) -> Floats:
        """Return, for every node, the number of links to the nearest of these synsets."""
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self._graph, indices=self.nodes(synsets), unweighted=True, min_only=True)


def synsets_of(classes: Sequence[ClassEntry], wordnet: WordNet) -> dict[str, str]:
    """Map class ids to WordNet ids. A name takes its likeliest sense, or is left out."""
    ranked = zip(classes, rank_senses(classes, wordnet), strict=True)
    return {entry.id: senses[0].synset.id for entry, senses in ranked if senses}


def analyse_errors(
    wordnet: WordNet,
    synsets: Mapping[str, str],
    seen: Sequence[str],
    unseen: Sequence[str],
    predictions: Mapping[str, Mapping[str, float]],
    accuracies: Mapping[str, float],
) -> dict[str, Any]:
    """Measure how far predictions fall from the true class, and what makes a class hard.

    `predictions` holds, for each unseen class, the share of its images that got each label.
    """
    not_in_wordnet = sum(class_id not in synsets for class_id in (*seen, *unseen))
    seen = [class_id for class_id in seen if class_id in synsets]
    unseen = [class_id for class_id in unseen if class_id in synsets]
    if not (seen and unseen):
        raise InputError("errors are analysed in WordNet, which lacks these classes' names")

    hierarchy = Hierarchy(wordnet, synsets.values())
    node_of = dict(zip(synsets, hierarchy.nodes(synsets.values()), strict=True))
    unseen_nodes = [node_of[class_id] for class_id in unseen]
    distances_to_seen = hierarchy.distances_from(synsets[class_id] for class_id in seen)
    parents = {class_id: wordnet.parent(synsets[class_id]) for class_id in unseen}
    child_counts = Counter(parents.values())

    shares: Counter[int] = Counter()  # of the predictions, by distance from the true class
    factors = {}
    for class_id in unseen:
        if class_id not in accuracies:
            continue
        distances = hierarchy.distances_from([synsets[class_id]])
        for label, share in predictions.get(class_id, {}).items():
            if label in node_of:
                shares.update({int(distances[node_of[label]]): share})
        nearest_seen = int(distances_to_seen[node_of[class_id]])
        closer_unseen = int((distances[unseen_nodes] < nearest_seen).sum())
        # The class itself is among both counts.
        factors[class_id] = {
            "nearest_seen": nearest_seen,
            "siblings": child_counts[parents[class_id]] - 1,
            "closer_unseen": max(closer_unseen - 1, 0),
        }

    top1 = [accuracies[class_id] for class_id in factors]
    correlations = {}
    for factor in FACTORS:
        values = [row[factor] for row in factors.values()]
        correlations[factor] = _correlation(values, top1)
    total = shares.total()
    return {
        "by_distance": {str(links): 100 * shares[links] / total for links in sorted(shares)},
        "correlations": correlations,
        "classes": factors,
        "classes_not_in_wordnet": not_in_wordnet,
    }


def _correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    varies = len(set(first)) > 1 and len(set(second)) > 1
    return float(np.corrcoef(first, second)[0, 1]) if varies else None


def overlap(
    unseen: Sequence[ClassEntry], backbone: str | None, role: str = "unseen"
) -> tuple[str, list[str]]:
    """Return a warning, and the labels of the classes that the backbone was trained on.

    A class without a WordNet id is matched by its names.
    """
    if not backbone:
        ilsvrc = set(imagenet.ilsvrc_ids())
        message = (
            f"{role} classes in ImageNet-1k, which most backbones were trained on, {CONSEQUENCE}"
        )
        return message, [entry.label for entry in unseen if entry.synset in ilsvrc]

    synsets = imagenet.trained_on(backbone)
    names: set[str] = set()
    for synset in synsets:
        lemmas = imagenet.lemmas().get(synset, "")
        names.update(joined(lemma) for lemma in lemmas.split(","))

    def was_seen(entry: ClassEntry) -> bool:
        if entry.synset:
            return entry.synset in synsets
        return any(joined(synonym) in names for synonym in entry.synonyms)

    message = f"{role} classes that {backbone} was trained on, {CONSEQUENCE}"
    return message, [entry.label for entry in unseen if was_seen(entry)]
