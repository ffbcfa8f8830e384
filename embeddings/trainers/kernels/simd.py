"""Steps on several rows at once, written as vector instructions.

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

from embeddings.trainers.kernels.lanes import INT32, LINE_TYPE, Lanes, sum_each
from embeddings.trainers.kernels.primitives import CACHE_LINE, emit_prefetch


class CacheLine:
    """Emits loads and stores for the cache line at one byte offset of any row."""

    def __init__(self, builder: Any, offset: Any) -> None:
        self.builder = builder
        self.offset = offset

    def load(self, row: Any) -> Lanes:
        """Emit a load of this line of the row at the address `row`."""
        return Lanes.load(self.builder, self.builder.add(row, self.offset))

    def store(self, row: Any, values: Lanes) -> None:
        """Emit a store into this line of the row at the address `row`."""
        values.store(self.builder.add(row, self.offset))


@contextmanager
def _loop_over_cache_lines(
    builder: Any, row_bytes: Any, prefetch: Any = None
) -> Iterator[CacheLine]:
    """Emit a loop over a row's cache lines, prefetching the same line of each `prefetch` row."""
    start, step = row_bytes.type(0), row_bytes.type(CACHE_LINE)
    with cgutils.for_range_slice(builder, start, row_bytes, step) as (offset, _):
        for row in () if prefetch is None else cgutils.unpack_tuple(builder, prefetch):
            emit_prefetch(builder, builder.add(row, offset))
        yield CacheLine(builder, offset)


def _broadcast_from(builder: Any, address: Any, count: int) -> list[Lanes]:
    """Emit a line for each of the `count` float32 numbers at `address`."""
    numbers = builder.inttoptr(address, ir.FloatType().as_pointer())
    loaded = [builder.load(builder.gep(numbers, [INT32(index)])) for index in range(count)]
    return [Lanes.filled(builder, number) for number in loaded]


def _dots(builder: Any, pairs: list[tuple[Any, Any]], row_bytes: Any, prefetch: Any) -> list[Any]:
    """Emit the dot product of each pair of rows, of which there are 1, 2, 4 or 8."""
    totals = [cgutils.alloca_once_value(builder, LINE_TYPE(None)) for _ in pairs]
    with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
        for (first, second), total in zip(pairs, totals, strict=True):
            updated = Lanes(builder, builder.load(total)) + line.load(first) * line.load(second)
            builder.store(updated.value, total)
    return sum_each([Lanes(builder, builder.load(total)) for total in totals])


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
def dot_and_square_rows(
    typing_context: Any, hidden: Any, rows: Any, row_bytes: Any, prefetch: Any
) -> Any:
    """Return the tuple of `dot_rows`, followed by dot(rows[k], rows[k]) for every k."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hidden, rows, row_bytes, prefetch = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        pairs = [(hidden, row) for row in rows] + [(row, row) for row in rows]
        sums = _dots(builder, pairs, row_bytes, prefetch)
        return context.make_tuple(builder, signature.return_type, sums)

    return_type = types.UniTuple(types.float32, 2 * len(rows))
    return return_type(hidden, rows, row_bytes, prefetch), generate


@intrinsic
def add_rows(
    typing_context: Any, total: Any, rows: Any, factors: Any, row_bytes: Any, prefetch: Any
) -> Any:
    """Apply total += Σ factors[k] · rows[k], where `factors` is a tuple of float32 numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, rows, factors, row_bytes, prefetch = arguments
        factors = [Lanes.filled(builder, each) for each in cgutils.unpack_tuple(builder, factors)]
        with _loop_over_cache_lines(builder, row_bytes, prefetch) as line:
            values = line.load(total)
            for row, factor in zip(cgutils.unpack_tuple(builder, rows), factors, strict=True):
                values = values + factor * line.load(row)
            line.store(total, values)
        return context.get_dummy_value()

    return types.void(total, rows, factors, row_bytes, prefetch), generate


class _InputRow:
    """Emits loads and stores for a row of `matrix`, whose uint16 numbers stand for float16."""

    def __init__(self, line: CacheLine, matrix: Any, address: Any) -> None:
        builder = self.builder = line.builder
        self.is_half = matrix.dtype == types.uint16
        offset = builder.lshr(line.offset, line.offset.type(int(self.is_half)))
        self.address = builder.add(address, offset)

    def load(self) -> Lanes:
        return (Lanes.load_halves if self.is_half else Lanes.load)(self.builder, self.address)

    def store(self, values: Lanes) -> None:
        (values.store_halves if self.is_half else values.store)(self.address)


@intrinsic
def add_from_row(
    typing_context: Any, total: Any, matrix: Any, row: Any, factor: Any, row_bytes: Any
) -> Any:
    """Apply total += factor · row. `row` is an address in `matrix`, which only gives its type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, _, row, factor, row_bytes = arguments
        factor = Lanes.filled(builder, factor)
        with _loop_over_cache_lines(builder, row_bytes) as line:
            line.store(total, line.load(total) + factor * _InputRow(line, matrix, row).load())
        return context.get_dummy_value()

    return types.void(total, matrix, row, factor, row_bytes), generate


@intrinsic
def add_to_row(
    typing_context: Any, matrix: Any, row: Any, after: Any, before: Any, row_bytes: Any
) -> Any:
    """Apply row += after - before, with `row` as in `add_from_row`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, row, after, before, row_bytes = arguments
        with _loop_over_cache_lines(builder, row_bytes) as line:
            own = _InputRow(line, matrix, row)
            own.store(own.load() + line.load(after) - line.load(before))
        return context.get_dummy_value()

    return types.void(matrix, row, after, before, row_bytes), generate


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
                line.store(row, row_values + row_step * old_hidden)
                new_hidden = new_hidden + hidden_step * row_values
            line.store(hidden, new_hidden)
        return context.get_dummy_value()

    return types.void(hidden, rows, hidden_steps, row_steps, row_bytes, prefetch), generate
