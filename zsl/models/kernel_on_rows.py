"""The model `best` for seen classes that the backbone's own classifier knows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows, power_normalise
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import ParamGrid, Scorer
from zsl.models.whitened_kernel import Solver, Targets, WhitenedKernelRidge

GRAPH_SHARE = 0.3  # of the squared distance between two classes, against 1 for their prototypes
GRAPH_DECAY = 0.8  # an ancestor, relative to its child
MAX_NODES = 2000
# A photo of a new class excites a few seen classes, and those say more than all the others.
EXCITED_FROM = 2  # standard deviations of the photo's logits
EXCITED_WEIGHT = 3


@dataclass(kw_only=True)
class KernelRidgeOnRows(WhitenedKernelRidge):
    """Predicts a mixture of each class's row and its photos' mean.

    Such classes lie in WordNet, so the kernel also compares their ancestors.
    """

    GRID: ClassVar[ParamGrid] = {
        "row_share": [0.0, 0.4, 0.65, 1.0],
        "shrinkage": [3.0, 10.0],
        "sharpness": [1.0, 2.0],
        "penalty": [0.2, 0.6],
    }
    USES_HIERARCHY: ClassVar[bool] = True

    row_share: float = 0.65
    # For the nodes that several seen classes share: each one's column, and its weight.
    nodes_: dict[str, tuple[int, float]] = field(init=False, repr=False, compare=False)
    # (seen classes, feature dim)
    rows_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self.fit_with(self._solver(samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for share in self._candidates("row_share"):
            solver = share._solver(samples, prototypes)
            for candidate in share._candidates("shrinkage", "sharpness", "penalty"):
                candidate.nodes_, candidate.rows_ = share.nodes_, share.rows_
                yield candidate.fit_with(solver)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        vectors = np.hstack([prototypes.vectors, self._ancestors(prototypes)])
        if self.inverse_ is None:  # landmarks do not mix single classes
            return super().scorer(replace(prototypes, vectors=vectors))
        mixtures = self._mixtures(vectors)

        def score(features: Floats) -> Floats:
            centred = power_normalise(features) - self.centre_
            matches = _standardised(centred @ self.classifiers_.T)
            excited = np.logaddexp(0, _standardised(centred @ self.rows_.T) - EXCITED_FROM)
            return (matches + EXCITED_WEIGHT * excited) @ mixtures.T

        return score

    def _solver(self, samples: Samples, prototypes: Prototypes) -> Solver:
        """A solver whose metric passes the ancestors' columns through, at their share."""
        from scipy.linalg import block_diag

        assert samples.classifier_rows is not None
        self.rows_ = samples.classifier_rows
        below = Counter(node for lineage in prototypes.lineages or [] for node in lineage)
        shared = [(node, count) for node, count in below.most_common(MAX_NODES) if count > 1]
        self.nodes_ = {}
        for column, (node, count) in enumerate(shared):  # a node above few classes says most
            self.nodes_[node] = column, np.log(len(prototypes) / count)
        solver = Solver(Targets(samples, self.row_share), prototypes.vectors)
        if solver.attribute_centre is not None:  # their power is not meant for further columns
            self.nodes_ = {}
        scale = np.sqrt(GRAPH_SHARE * solver.seen.var(axis=0).sum())
        solver.metric = block_diag(solver.metric, scale * np.eye(len(self.nodes_)))
        solver.seen = np.hstack([solver.seen, scale * self._ancestors(prototypes)])
        return solver

    def _ancestors(self, prototypes: Prototypes) -> Floats:
        matrix = np.zeros((len(prototypes), len(self.nodes_)), np.float32)
        for row, lineage in enumerate(prototypes.lineages or []):
            for depth, node in enumerate(lineage):
                if node in self.nodes_:
                    column, weight = self.nodes_[node]
                    matrix[row, column] = weight * GRAPH_DECAY**depth
        return normalise_rows(matrix)


def _standardised(scores: Floats) -> Floats:
    return scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-12)
