"""Running a network's linear layers in 8-bit integers, which a CPU multiplies twice as fast.

A few of a transformer's numbers are far larger than the rest, which would be left with few bits. So
a Hadamard rotation first spreads each number over its neighbours. Inputs and weights are rotated
alike, which keeps their products, and no sample of photos is needed to choose the scales.
"""

import math

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 16  # this many neighbours are rotated together
ROTATION = torch.tensor(hadamard(BLOCK) / math.sqrt(BLOCK), dtype=torch.float32)
LARGEST = 127
ZERO = 128  # inputs are unsigned, and this stands for 0
ROUNDED_ZERO = torch.tensor(ZERO + 0.5)  # since turning a number into an integer rounds it down
TINY = 1e-20


def use_int8(network: nn.Module) -> None:
    """Replace the linear layers of a network on the CPU, if that has the instructions for it."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and layer.in_features % BLOCK == 0:
                setattr(parent, name, Int8Linear(layer))
            elif type(layer).__name__ == "GELUTanh":
                # The exact GELU differs by less than a rounding step, and is four times as fast.
                setattr(parent, name, nn.GELU())


class Int8Linear(nn.Module):
    """A linear layer with a scale for each row of its weights, and one for each row of input."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight  # some networks read it themselves
        self.bias = layer.bias
        weights = _rotated(layer.weight.detach())
        # AVX2 adds each two products in 16 bits, so two neighbours' sum must be in range too.
        sums = weights[:, ::2] + weights[:, 1::2]
        self._scales = torch.maximum(_scales(weights), _scales(sums)).flatten()
        self._zeros = torch.zeros(len(weights), dtype=torch.long)
        integers = (weights / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)

    def forward(self, inputs: Tensor) -> Tensor:
        """As `nn.Linear`. No row's result depends on the others."""
        rows = _rotated(inputs)
        scales = _scales(rows)
        integers = torch.addcmul(ROUNDED_ZERO, rows, 1 / scales, out=rows).to(torch.uint8)
        weights = self._packed, self._scales, self._zeros
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, ZERO, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        if self.bias is None:
            outputs *= scales
        else:
            torch.addcmul(self.bias, outputs, scales, out=outputs)
        return outputs.reshape(*inputs.shape[:-1], -1)


def _rotated(values: Tensor) -> Tensor:
    """A matrix with a rotated row for each vector along the last dimension."""
    return (values.reshape(-1, BLOCK) @ ROTATION).reshape(-1, values.shape[-1])


def _scales(rows: Tensor) -> Tensor:
    """For each row, the step between two integers, with shape (rows, 1)."""
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
    return largest.clamp(min=TINY) / LARGEST
