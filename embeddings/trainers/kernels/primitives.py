"""Random numbers and memory hints for the kernels."""

import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.arrays import Floats, Integers

# Reordering sums lets LLVM vectorise them. NaN stays meaningful, so divergence shows in the loss.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# `kernel(_nrt=False)` is for one that makes no arrays, and spares it their reference counts.
kernel = partial(njit, nogil=True, cache=True, fastmath=FAST_MATH, error_model="numpy")
inlined = njit(inline="always")

CACHE_LINE = 64  # bytes
LOG_COUNTS = np.log(np.maximum(np.arange(1024), 1)).astype(np.float32)


@kernel
def start_numba() -> None:
    """Do nothing. The first call of any kernel makes numba load the rest of itself."""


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


@inlined
def shuffle_rows(rows: Integers, start: int, end: int, seed: int) -> None:
    """Shuffle `rows[start:end]` of a matrix in place (Fisher-Yates)."""
    for i in range(start + 1, end):
        other = start + uniform_integer(random_bits(seed, i), i - start + 1)
        for column in range(rows.shape[1]):
            rows[i, column], rows[other, column] = rows[other, column], rows[i, column]


@inlined
def log_count(count: int) -> np.float32:
    """log(count). Nearly all counts are small, and are looked up."""
    if count < len(LOG_COUNTS):
        return LOG_COUNTS[np.uint32(count)]
    return np.float32(math.log(count))


@inlined
def row_address(array: Floats | Integers, row: int) -> np.intp:
    """Where `array[row]` lies in memory."""
    return np.intp(array.ctypes.data) + np.intp(row) * array.strides[0]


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
def prefetch_row(matrix: Floats | Integers, row: int) -> None:
    """Start loading a row; rows are met in random order, which the processor cannot foresee."""
    start = row_address(matrix, row)
    for offset in range(0, matrix.strides[0], CACHE_LINE):
        _prefetch(start + offset)
