"""Graph networks, which predict each class's classifier row from its place among the others."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows, power_normalise
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.models.base import ParamGrid, Scorer
from zsl.models.class_graph import ClassGraph, row_means, symmetrically_normalised
from zsl.models.stepped import Parameters, SteppedModel

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from torch import Tensor

SHRINKAGE = 3.0


@dataclass(frozen=True)
class SeenRows:
    """The features x get the scores rows·projection·(√x - centre).

    √x is the power normalisation of x. A class's row is the mean of its images, whitened and scaled
    to length 1, as in linear discriminant analysis. Whitening adds `SHRINKAGE` times the mean
    variance to each variance. Rows are written in an orthonormal basis of their own span, which is
    narrow if the classes are few.
    """

    rows: Floats  # (classes, width)
    projection: Floats  # (width, feature dim)
    centre: Floats  # (feature dim,)

    @classmethod
    def fit(cls, samples: Samples) -> "SeenRows":
        """Fit the classifier in one pass over the images."""
        sums = np.zeros((samples.classes, samples.dim))
        products = np.zeros((samples.dim, samples.dim))
        for features, labels in samples.batches():
            roots = power_normalise(features)
            sums += samples.sum_by_class(roots, labels)
            products += roots.T @ roots
        centre = sums.sum(axis=0) / len(samples)
        covariance = products / len(samples) - np.outer(centre, centre)
        variances, axes = np.linalg.eigh(covariance.astype(np.float32))
        variances = np.maximum(variances, 0)
        scales = (variances + SHRINKAGE * max(variances.mean(), 1e-12)) ** -0.5
        # Divided by an image's usual whitened length, scores are about cosines.
        whitening = axes * scales / max(np.sqrt(variances @ scales**2), 1e-12)

        means = sums / np.maximum(samples.counts, 1)[:, None]
        rows = normalise_rows((means - centre) @ whitening)
        basis, _ = np.linalg.qr(rows.T)
        arrays = rows @ basis, (whitening @ basis).T, centre
        return cls(*(array.astype(np.float32) for array in arrays))


@dataclass(kw_only=True)
class GraphNetwork(SteppedModel[tuple[SeenRows, Prototypes]]):
    """Learns to give each seen class's node that class's row of a linear classifier.

        loss = Σ ‖predicted row - row‖² / (2·seen classes) + `WEIGHT_DECAY`·Σ ‖W‖² / 2

    Both rows have length 1. The network is trained on the graph of the seen classes. To score other
    classes, it runs on the graph of those and the seen ones together.
    """

    USES_HIERARCHY: ClassVar[bool] = True
    MAX_CLASSES_IN_SEARCH: ClassVar[int | None] = 2_000
    LEARNING_RATE: ClassVar[float] = 3e-3
    WEIGHT_DECAY: ClassVar[float] = 5e-4
    AVERAGE_DECAY: ClassVar[float] = 0.9
    DROPOUT: ClassVar[float] = 0.5

    # Training also stores each layer's weights, as `layer0_` and so on.
    projection_: Floats = field(init=False, repr=False, compare=False)  # see `SeenRows`
    centre_: Floats = field(init=False, repr=False, compare=False)
    # The seen classes' prototypes, and their ids and lineages as one JSON text.
    seen_vectors_: Floats = field(init=False, repr=False, compare=False)
    seen_lineages_: np.ndarray = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        rows = self.predicted_rows(prototypes) @ self.projection_
        return lambda features: (power_normalise(features) - self.centre_) @ rows.T

    def predicted_rows(self, prototypes: Prototypes) -> Floats:
        """A row of length 1 for each of these classes, in the space of `SeenRows.rows`."""
        from zsl.models.graph_layers import GraphLayers
        from zsl.models.networks import as_tensor

        cpu = pick_device("cpu")  # one pass is quick, and a saved model then needs no GPU
        graph = ClassGraph.of(self._with_seen(prototypes))
        layers = GraphLayers(self._matrices(graph), len(prototypes), cpu)
        inputs = as_tensor(_inputs(graph, self.seen_vectors_), cpu)
        parameters = {}
        for name, array in self.learned().items():
            if name.startswith(("layer", "attention")):
                parameters[name.removesuffix("_")] = as_tensor(array, cpu)
        return layers(inputs, self._weights(parameters), self._shares(parameters)).numpy()

    @abstractmethod
    def _hidden_widths(self) -> Sequence[int]:
        """The number of outputs of each layer but the last."""

    @abstractmethod
    def _matrices(self, graph: ClassGraph) -> list[list["csr_array"]]:
        """For each layer, the matrices along which it propagates."""

    def _shares(self, parameters: Parameters) -> "Tensor | None":
        """For each layer, the weight of each of its matrices, if it has several."""
        return None

    def _weights(self, parameters: Parameters) -> list["Tensor"]:
        return [parameters[f"layer{layer}"] for layer in range(len(self._hidden_widths()) + 1)]

    def _initial_parameters(
        self, inputs: int, outputs: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Each layer's weights, by Glorot's uniform rule."""
        parameters: dict[str, Floats] = {}
        for layer, shape in enumerate(pairwise([inputs, *self._hidden_widths(), outputs])):
            limit = np.sqrt(6 / sum(shape))
            parameters[f"layer{layer}"] = rng.uniform(-limit, limit, shape)
        return parameters

    def _training_set(
        self, samples: Samples, prototypes: Prototypes
    ) -> tuple[SeenRows, Prototypes]:
        return SeenRows.fit(samples), prototypes

    def _kept_of(self, data: tuple[SeenRows, Prototypes]) -> dict[str, Any]:
        classifier, prototypes = data
        lineages = zip(prototypes.ids, prototypes.lineages or [()] * len(prototypes), strict=True)
        return {
            "projection_": classifier.projection,
            "centre_": classifier.centre,
            "seen_vectors_": prototypes.vectors.copy(),
            "seen_lineages_": np.array(json.dumps(list(lineages))),
        }

    def _train(self, data: tuple[SeenRows, Prototypes]) -> Iterator[Parameters]:
        from zsl.models.graph_layers import Dropout, GraphLayers
        from zsl.models.networks import as_tensor, minimise

        classifier, prototypes = data
        device = pick_device(self.device)
        rng = np.random.default_rng(self.seed)
        graph = ClassGraph.of(prototypes)
        layers = GraphLayers(self._matrices(graph), len(prototypes), device)
        inputs = as_tensor(_inputs(graph, prototypes.vectors), device)
        targets = as_tensor(classifier.rows, device)  # every step takes all the classes
        dropout = Dropout(self.DROPOUT, rng)

        def loss(parameters: Parameters) -> "Tensor":
            weights = self._weights(parameters)
            predicted = layers(inputs, weights, self._shares(parameters), dropout)
            error = (predicted - targets).square().sum() / len(targets)
            penalty = sum(each.square().sum() for each in weights)
            return (error + self.WEIGHT_DECAY * penalty) / 2

        return minimise(
            loss,
            self._initial_parameters(inputs.shape[1], targets.shape[1], rng),
            model=type(self).__name__,
            learning_rate=self.LEARNING_RATE,
            average_decay=self.AVERAGE_DECAY,
            device=device,
        )

    def _with_seen(self, asked: Prototypes) -> Prototypes:
        """The asked classes, followed by the seen ones that are not among them."""
        ids = list(asked.ids)
        vectors = list(asked.vectors)
        lineages = list(asked.lineages or [()] * len(asked))
        row_of = {class_id: row for row, class_id in enumerate(ids)}
        seen = json.loads(self.seen_lineages_.item())
        for (class_id, lineage), vector in zip(seen, self.seen_vectors_, strict=True):
            # Two class lists may use one id, such as 7, for different classes.
            if class_id in row_of and np.allclose(vector, vectors[row_of[class_id]], atol=1e-5):
                continue
            ids.append(class_id)
            vectors.append(vector)
            lineages.append(tuple(lineage))
        if not any(lineage for _, lineage in seen):
            return Prototypes(ids, np.array(vectors))  # it knows only trees of prototypes
        return Prototypes(ids, np.array(vectors), lineages=lineages)


@dataclass(kw_only=True)
class Gcnz(GraphNetwork):
    """Wang, Ye and Gupta (2018): graph convolutions between parents and children.

        H ← relu(Â·H·W), with Â = D^(-1/2)·(A + I)·D^(-1/2)

    A is the adjacency matrix, and D holds the row sums of A + I. The paper has six layers. The grid
    also tries two, as Kampffmeyer et al. did, since more layers make siblings more alike.
    """

    GRID: ClassVar[ParamGrid] = {"layers": [2, 6], "steps": [50, 100, 200]}
    WIDTH: ClassVar[int] = 512

    layers: int = 6

    def _hidden_widths(self) -> Sequence[int]:
        return [self.WIDTH] * (self.layers - 1)

    def _matrices(self, graph: ClassGraph) -> list[list["csr_array"]]:
        itself = graph.ancestors(farthest=1)[0]
        return [[symmetrically_normalised(graph.neighbours() + itself)]] * self.layers


@dataclass(kw_only=True)
class Adgpm(GraphNetwork):
    """Kampffmeyer et al. (2019): a node hears from all its descendants, then all its ancestors.

        H = Σₖ aₖ·Aₖ·relu(Σₖ dₖ·Dₖ·X·W₀)·W₁

    Dₖ averages over a node's descendants at the distance k, and Aₖ over its ancestors there. The
    distance 0 is the node itself, and `FARTHEST` includes all greater ones. The attention weights d
    and a are each a softmax of learned numbers.
    """

    GRID: ClassVar[ParamGrid] = {"steps": [50, 100, 200]}
    WIDTH: ClassVar[int] = 1024
    FARTHEST: ClassVar[int] = 4
    # Adam moves every parameter at about one speed, which is too slow for a softmax's inputs.
    ATTENTION_GAIN: ClassVar[float] = 10

    def _hidden_widths(self) -> Sequence[int]:
        return [self.WIDTH]

    def _matrices(self, graph: ClassGraph) -> list[list["csr_array"]]:
        by_distance = graph.ancestors(self.FARTHEST)
        descendants = [row_means(links.T) for links in by_distance]
        ancestors = [row_means(links) for links in by_distance]
        return [descendants, ancestors]

    def _shares(self, parameters: Parameters) -> "Tensor":
        return (self.ATTENTION_GAIN * parameters["attention"]).softmax(dim=1)

    def _initial_parameters(
        self, inputs: int, outputs: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        attention = np.zeros((2, self.FARTHEST + 1))
        return super()._initial_parameters(inputs, outputs, rng) | {"attention": attention}


def _inputs(graph: ClassGraph, seen_vectors: Floats) -> Floats:
    """Each node's vector, standardised by the seen ones. Attributes are alike until centred."""
    usual_length = max(float(seen_vectors.var(axis=0).sum()) ** 0.5, 1e-6)
    return (graph.node_vectors() - seen_vectors.mean(axis=0)) / usual_length
