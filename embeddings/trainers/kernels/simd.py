"""Steps on several rows at once, written as vector instructions.

Left to itself, LLVM uses half of an AVX-512 register and finishes each row with scalar code.
Rows are given by address and must come from `aligned_rows`. Each step also starts loading some
rows that are needed soon, a cache line at a time, so that waiting overlaps with arithmetic.

Kernels call an `@intrinsic` without its first argument; its `generate` emits the LLVM code.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.trainers.kernels.primitives import CACHE_LINE, emit_prefetch

LANES = CACHE_LINE // 4  # float32 values per vector instruction
LINE_TYPE = ir.VectorType(ir.FloatType(), LANES)
INT32 = ir.IntType(32)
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


def _shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Emit a vector of these lanes, which are counted through `first` and then `second`."""
    numbers = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(numbers))(numbers))


def _sum_each(builder: Any, lines: list[Any]) -> list[Any]:
    """Emit the sum of each line's lanes. Lines are halved in pairs, which saves instructions."""
    count = len(lines)
    lanes_per_sum = LANES
    while lanes_per_sum > 1:
        half = lanes_per_sum // 2
        merged = []
        for first, second in zip(lines[::2], lines[1::2] or lines, strict=True):
            lanes = range(first.type.count * min(len(lines), 2))
            low = [lane for lane in lanes if lane % lanes_per_sum < half]
            halves = [_shuffle(builder, first, second, [n + up for n in low]) for up in (0, half)]
            merged.append(builder.fadd(*halves))
        lines = merged
        lanes_per_sum = half
    return [builder.extract_element(lines[0], INT32(number)) for number in range(count)]


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(LINE_TYPE(ir.Undefined), number, INT32(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _broadcast_from(builder: Any, address: Any, count: int) -> list[Any]:
    """Emit a line for each of the `count` float32 numbers at `address`."""
    numbers = builder.inttoptr(address, ir.FloatType().as_pointer())
    loaded = [builder.load(builder.gep(numbers, [INT32(index)])) for index in range(count)]
    return [_broadcast(builder, number) for number in loaded]


def _dots(builder: Any, pairs: list[tuple[Any, Any]], row_bytes: Any, prefetch: Any) -> list[Any]:
    """Emit the dot product of each pair of rows, of which there are 1, 2, 4 or 8."""
    totals = [cgutils.alloca_once_value(builder, LINE_TYPE(None)) for _ in pairs]
    with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
        for (first, second), total in zip(pairs, totals, strict=True):
            updated = line.add_product(builder.load(total), line.load(first), line.load(second))
            builder.store(updated, total)
    return _sum_each(builder, [builder.load(total) for total in totals])


@intrinsic
def dot_rows(typing_context: Any, hidden: Any, rows: Any, row_bytes: Any, prefetch: Any) -> Any:
    """Return the tuple of dot(hidden, rows[k]) for every k.

    `hidden` is the address of a float32 vector of shape (row_bytes / 4,). `rows` and `prefetch`
    are tuples of such addresses.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hidden, rows, row_bytes, prefetch = arguments
        pairs = [(hidden, row) for row in cgutils.unpack_tuple(builder, rows)]
        sums = _dots(builder, pairs, row_bytes, prefetch)
        return context.make_tuple(builder, signature.return_type, sums)

    return_type = types.UniTuple(types.float32, len(rows))
    return return_type(hidden, rows, row_bytes, prefetch), generate


@intrinsic
def square_rows(typing_context: Any, rows: Any, row_bytes: Any, prefetch: Any) -> Any:
    """Return the tuple of dot(rows[k], rows[k]). The arguments are those of `dot_rows`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, row_bytes, prefetch = arguments
        pairs = [(row, row) for row in cgutils.unpack_tuple(builder, rows)]
        sums = _dots(builder, pairs, row_bytes, prefetch)
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, len(rows))(rows, row_bytes, prefetch), generate


@intrinsic
def add_rows(
    typing_context: Any, total: Any, rows: Any, factors: Any, row_bytes: Any, prefetch: Any
) -> Any:
    """Apply total += Σ factors[k] · rows[k], where `factors` is a tuple of float32 numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, rows, factors, row_bytes, prefetch = arguments
        factors = [_broadcast(builder, each) for each in cgutils.unpack_tuple(builder, factors)]
        with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
            values = line.load(total)
            for row, factor in zip(cgutils.unpack_tuple(builder, rows), factors, strict=True):
                values = line.add_product(values, factor, line.load(row))
            line.store(total, values)
        return context.get_dummy_value()

    return types.void(total, rows, factors, row_bytes, prefetch), generate


@intrinsic
def update_rows(
    typing_context: Any,
    hidden: Any,
    rows: Any,
    hidden_steps: Any,
    row_steps: Any,
    row_bytes: Any,
    prefetch: Any,
) -> Any:
    """Take a gradient step on dot products, with the old values on the right-hand sides.

        rows[k] += row_steps[k] · hidden
        hidden  += Σ hidden_steps[k] · rows[k]

    Both steps are the address of one float32 per row. The other arguments are those of `dot_rows`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hidden, rows, hidden_steps, row_steps, row_bytes, prefetch = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        hidden_steps = _broadcast_from(builder, hidden_steps, len(rows))
        row_steps = _broadcast_from(builder, row_steps, len(rows))
        with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
            old_hidden = line.load(hidden)
            new_hidden = old_hidden
            for row, hidden_step, row_step in zip(rows, hidden_steps, row_steps, strict=True):
                # Loaded after the last store, since a row may come twice.
                row_values = line.load(row)
                line.store(row, line.add_product(row_values, row_step, old_hidden))
                new_hidden = line.add_product(new_hidden, hidden_step, row_values)
            line.store(hidden, new_hidden)
        return context.get_dummy_value()

    return types.void(hidden, rows, hidden_steps, row_steps, row_bytes, prefetch), generate
