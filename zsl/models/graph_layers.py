"""The layers of graph networks. Importing this module loads torch and scipy."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from zsl.models.networks import as_tensor

LEAK = 0.2  # the slope of the leaky ReLU below 0, in both papers


class Propagation:
    """Multiplies by a weighted sum of sparse matrices, whose weights may be learned."""

    def __init__(self, matrices: Sequence[csr_array], device: torch.device) -> None:
        parts = [matrix.tocoo() for matrix in matrices]
        rows = np.concatenate([part.row for part in parts])
        columns = np.concatenate([part.col for part in parts])
        # Each entry of each matrix gets a column here, with its value in that matrix's row.
        values = block_diag(*[part.data[None] for part in parts])

        by_row = np.argsort(rows, kind="stable")
        row_starts = np.searchsorted(rows[by_row], np.arange(matrices[0].shape[0]))
        self._values = as_tensor(values[:, by_row], device)
        self._columns = as_tensor(columns[by_row].astype(np.int64), device)
        self._row_starts = as_tensor(row_starts, device)

    def __call__(self, nodes: Tensor, shares: Tensor | None = None) -> Tensor:
        """Σₖ shares[k]·matrices[k]·nodes. Without `shares`, each is 1."""
        values = self._values.sum(dim=0) if shares is None else shares @ self._values
        # This is a sparse product in one pass, with gradients for both of its factors.
        return functional.embedding_bag(
            self._columns, nodes, self._row_starts, mode="sum", per_sample_weights=values
        )


class Dropout:
    """Dropout that draws from its own generator, so that a fit depends only on its seed."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self._threshold = round(256 * rate)
        self._rng = rng

    def __call__(self, values: Tensor) -> Tensor:
        # Random bytes are several times quicker to draw than torch's random floats.
        draws = np.frombuffer(self._rng.bytes(values.numel()), np.uint8).reshape(values.shape)
        mask = (draws >= self._threshold) * np.float32(256 / (256 - self._threshold))
        return values * torch.from_numpy(mask).to(values.device)


class GraphLayers:
    """Layers H ← relu(A·H·W), with a `Propagation` as each one's A (thesis equation 1.81).

    The last layer has no relu, and elsewhere it is leaky. The result is a row of length 1 for each
    of the first `classes` nodes.
    """

    def __init__(
        self, matrices: Sequence[Sequence[csr_array]], classes: int, device: torch.device
    ) -> None:
        *hidden, last = matrices
        self._propagations = [Propagation(each, device) for each in hidden]
        self._propagations.append(Propagation([matrix[:classes] for matrix in last], device))

    def __call__(
        self,
        inputs: Tensor,
        weights: Sequence[Tensor],
        shares: Tensor | None = None,
        dropout: Dropout | None = None,
    ) -> Tensor:
        """The predicted rows. `shares` is (layers, matrices of a layer)."""
        nodes = inputs
        for layer, propagate in enumerate(self._propagations):
            if layer > 0:
                nodes = functional.leaky_relu(nodes, LEAK)
            if dropout:
                nodes = dropout(nodes)
            nodes = propagate(nodes, None if shares is None else shares[layer]) @ weights[layer]
        return functional.normalize(nodes, dim=1)
