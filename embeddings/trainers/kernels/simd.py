"""Steps on four rows at once, written as vector instructions.

Left to itself, LLVM uses half of an AVX-512 register and finishes each row with scalar code.
Rows are given by address and must come from `aligned_rows`. Each step also starts loading some
rows that are needed soon, a cache line at a time, so that waiting overlaps with arithmetic.

Kernels call an `@intrinsic` without its first argument; its `generate` emits the LLVM code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.trainers.kernels.primitives import CACHE_LINE, emit_prefetch

LANES = CACHE_LINE // 4  # float32 values per vector instruction
LINE_TYPE = ir.VectorType(ir.FloatType(), LANES)
FAST_MATH_FLAGS = ("fast",)


class CacheLine:
    """Emits vector instructions for the cache line at one byte offset of any row."""

    def __init__(self, builder: Any, offset: Any) -> None:
        self.builder = builder
        self.offset = offset

    def load(self, row: Any) -> Any:
        """Emit a load of this line of the row at the address `row`."""
        return self.builder.load(self._pointer(row), align=4)

    def store(self, row: Any, value: Any) -> None:
        """Emit a store into this line of the row at the address `row`."""
        self.builder.store(value, self._pointer(row), align=4)

    def add_product(self, total: Any, first: Any, second: Any) -> Any:
        """Emit total + first · second, lane by lane."""
        product = self.builder.fmul(first, second, flags=FAST_MATH_FLAGS)
        return self.builder.fadd(total, product, flags=FAST_MATH_FLAGS)

    def _pointer(self, row: Any) -> Any:
        return self.builder.inttoptr(self.builder.add(row, self.offset), LINE_TYPE.as_pointer())


@contextmanager
def _loop_over_cache_lines(builder: Any, row_bytes: Any, prefetch: Any) -> Iterator[CacheLine]:
    """Emit a loop over a row's cache lines, prefetching the same line of each `prefetch` row."""
    start, step = row_bytes.type(0), row_bytes.type(CACHE_LINE)
    with cgutils.for_range_slice(builder, start, row_bytes, step) as (offset, _):
        for row in cgutils.unpack_tuple(builder, prefetch):
            emit_prefetch(builder, builder.add(row, offset))
        yield CacheLine(builder, offset)


def _permute_lanes(builder: Any, line: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(line, line, ir.VectorType(ir.IntType(32), LANES)(lanes))


def _sum_lanes(builder: Any, line: Any) -> Any:
    for distance in (8, 4, 2, 1):
        partners = [lane ^ distance for lane in range(LANES)]
        line = builder.fadd(line, _permute_lanes(builder, line, partners))
    return builder.extract_element(line, ir.IntType(32)(0))


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(LINE_TYPE(ir.Undefined), number, ir.IntType(32)(0))
    return _permute_lanes(builder, first, [0] * LANES)


@intrinsic
def dot_rows(typing_context: Any, hidden: Any, rows: Any, row_bytes: Any, prefetch: Any) -> Any:
    """Return the tuple of dot(hidden, rows[k]) for every k.

    `hidden` is the address of a float32 vector of shape (row_bytes / 4,). `rows` and `prefetch`
    are tuples of such addresses.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hidden, rows, row_bytes, prefetch = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        totals = [cgutils.alloca_once_value(builder, LINE_TYPE(None)) for _ in rows]
        with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
            hidden_values = line.load(hidden)
            for row, total in zip(rows, totals, strict=True):
                updated = line.add_product(builder.load(total), hidden_values, line.load(row))
                builder.store(updated, total)
        sums = [_sum_lanes(builder, builder.load(total)) for total in totals]
        return context.make_tuple(builder, signature.return_type, sums)

    return_type = types.UniTuple(types.float32, len(rows))
    return return_type(hidden, rows, row_bytes, prefetch), generate


@intrinsic
def update_rows(
    typing_context: Any, hidden: Any, rows: Any, steps: Any, row_bytes: Any, prefetch: Any
) -> Any:
    """Apply skip-gram's update in place, with the old values on the right-hand sides.

        rows[k] += steps[k] · hidden
        hidden  += Σ steps[k] · rows[k]

    `steps` is a tuple of one float32 per row. The other arguments are those of `dot_rows`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hidden, rows, steps, row_bytes, prefetch = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        steps = [_broadcast(builder, step) for step in cgutils.unpack_tuple(builder, steps)]
        with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
            old_hidden = line.load(hidden)
            new_hidden = old_hidden
            for row, step in zip(rows, steps, strict=True):
                # Loaded after the last store, since a row may come twice.
                row_values = line.load(row)
                line.store(row, line.add_product(row_values, step, old_hidden))
                new_hidden = line.add_product(new_hidden, step, row_values)
            line.store(hidden, new_hidden)
        return context.get_dummy_value()

    return types.void(hidden, rows, steps, row_bytes, prefetch), generate
