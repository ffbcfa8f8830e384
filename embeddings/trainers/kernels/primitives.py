"""Random numbers and memory hints for the kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.arrays import Floats

# Reordering sums lets LLVM vectorise them. NaN stays meaningful, so divergence shows in the loss.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
kernel = njit(nogil=True, cache=True, fastmath=FAST_MATH, error_model="numpy")
inlined = njit(inline="always")

CACHE_LINE = 64  # bytes


@inlined
def random_bits(seed: int, index: int) -> np.uint64:
    """The `index`th 64 bits of the stream `seed` (SplitMix64), with no state to carry."""
    bits = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform_integer(bits: np.uint64, limit: int) -> np.int64:
    """An integer in [0, limit): floor(limit · the high 32 of `bits` / 2³²)."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@inlined
def uniform_float(bits: np.uint64) -> np.float64:
    """A number in [0, 1): the low 32 of `bits` / 2³²."""
    return np.int64(bits & np.uint64(0xFFFFFFFF)) * 2.0**-32


def emit_prefetch(builder: Any, address: Any) -> None:
    """Emit the LLVM instruction that starts loading the cache line at `address`."""
    int32, pointer = ir.IntType(32), cgutils.voidptr_t
    prototype = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
    hint = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
    for_reading = int32(0)
    keep_in_cache = int32(3)
    data_cache = int32(1)
    builder.call(hint, [builder.inttoptr(address, pointer), for_reading, keep_in_cache, data_cache])


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit_prefetch(builder, arguments[0])
        return context.get_dummy_value()

    return types.void(types.intp), generate


@inlined
def prefetch_row(matrix: Floats, row: int) -> None:
    """Start loading a row; rows are met in random order, which the processor cannot foresee."""
    start = np.intp(matrix.ctypes.data) + row * matrix.strides[0]
    for offset in range(0, matrix.strides[0], CACHE_LINE):
        _prefetch(start + offset)
