"""Steps on four rows at once, written as vector instructions.

Left to itself, LLVM uses half of an AVX-512 register and finishes each row with scalar code.
Rows are given by address and must come from `aligned_rows`. Each step also starts loading some
rows that are needed soon, a line per turn of its loop, so that waiting overlaps with arithmetic.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embeddings.trainers.kernels.primitives import CACHE_LINE, emit_prefetch

LANES = CACHE_LINE // 4
LINE = ir.VectorType(ir.FloatType(), LANES)
FAST = ("fast",)


class Lines:
    """The cache line at one offset of any row."""

    def __init__(self, builder: Any, offset: Any) -> None:
        self.builder, self.offset = builder, offset

    def load(self, row: Any) -> Any:
        return self.builder.load(self._pointer(row), align=4)

    def store(self, row: Any, value: Any) -> None:
        self.builder.store(value, self._pointer(row), align=4)

    def add_product(self, total: Any, first: Any, second: Any) -> Any:
        return self.builder.fadd(total, self.builder.fmul(first, second, flags=FAST), flags=FAST)

    def _pointer(self, row: Any) -> Any:
        return self.builder.inttoptr(self.builder.add(row, self.offset), LINE.as_pointer())


@contextmanager
def _each_line(builder: Any, size: Any, soon: Any) -> Iterator[Lines]:
    with cgutils.for_range_slice(builder, size.type(0), size, size.type(CACHE_LINE)) as (offset, _):
        for row in cgutils.unpack_tuple(builder, soon):
            emit_prefetch(builder, builder.add(row, offset))
        yield Lines(builder, offset)


def _shuffled(builder: Any, line: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(line, line, ir.VectorType(ir.IntType(32), LANES)(lanes))


def _sum(builder: Any, line: Any) -> Any:
    for distance in (8, 4, 2, 1):
        line = builder.fadd(line, _shuffled(builder, line, [n ^ distance for n in range(LANES)]))
    return builder.extract_element(line, ir.IntType(32)(0))


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(LINE(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * LANES)


@intrinsic
def dots(typing_context: Any, centre: Any, rows: Any, size: Any, soon: Any) -> Any:
    """Each row's dot product with the centre; `size` is a row's, in bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        centre, rows, size, soon = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        totals = [cgutils.alloca_once_value(builder, LINE(None)) for _ in rows]
        with _each_line(builder, size, soon) as lines:
            own = lines.load(centre)
            for row, total in zip(rows, totals, strict=True):
                builder.store(lines.add_product(builder.load(total), own, lines.load(row)), total)
        sums = [_sum(builder, builder.load(total)) for total in totals]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, len(rows))(centre, rows, size, soon), generate


@intrinsic
def pull(typing_context: Any, centre: Any, rows: Any, steps: Any, size: Any, soon: Any) -> Any:
    """Add step times the centre to each row, and step times each row to the centre."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        centre, rows, steps, size, soon = arguments
        rows = cgutils.unpack_tuple(builder, rows)
        steps = [_repeated(builder, step) for step in cgutils.unpack_tuple(builder, steps)]
        with _each_line(builder, size, soon) as lines:
            before = after = lines.load(centre)
            for row, step in zip(rows, steps, strict=True):
                other = lines.load(row)  # after the last store, since a row may come twice
                lines.store(row, lines.add_product(other, step, before))
                after = lines.add_product(after, step, other)
            lines.store(centre, after)
        return context.get_dummy_value()

    return types.void(centre, rows, steps, size, soon), generate
