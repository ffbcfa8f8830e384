"""Emitting LLVM instructions on a cache line of float32 numbers, with Python's operators.

LLVM splits them into whatever the processor has: one AVX-512 instruction, two of AVX2, or four of
SSE or ARM's NEON.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from embeddings.trainers.kernels.primitives import CACHE_LINE

LANES = CACHE_LINE // 4
LINE_TYPE = ir.VectorType(ir.FloatType(), LANES)
HALF_LINE_TYPE = ir.VectorType(ir.HalfType(), LANES)
INT32 = ir.IntType(32)
FLAGS = ("contract",)  # a product and a sum may become one instruction


class Lanes:
    """16 numbers in a register. An operand that is a Python number fills all lanes."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value

    @classmethod
    def load(cls, builder: Any, address: Any) -> "Lanes":
        """The numbers at an address."""
        return cls(builder, builder.load(_pointer(builder, address), align=4))

    @classmethod
    def load_halves(cls, builder: Any, address: Any) -> "Lanes":
        """The float16 numbers at an address."""
        pointer = builder.inttoptr(address, HALF_LINE_TYPE.as_pointer())
        return cls(builder, builder.fpext(builder.load(pointer, align=2), LINE_TYPE))

    def store_halves(self, address: Any) -> None:
        """Write the numbers to an address as float16."""
        pointer = self.builder.inttoptr(address, HALF_LINE_TYPE.as_pointer())
        self.builder.store(self.builder.fptrunc(self.value, HALF_LINE_TYPE), pointer, align=2)

    @classmethod
    def filled(cls, builder: Any, number: Any) -> "Lanes":
        """A float32 in every lane."""
        first = builder.insert_element(LINE_TYPE(ir.Undefined), number, INT32(0))
        return cls(builder, _shuffle(builder, first, first, [0] * LANES))

    def store(self, address: Any) -> None:
        """Write the numbers to an address."""
        self.builder.store(self.value, _pointer(self.builder, address), align=4)

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self._apply(self.builder.fadd, other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self._apply(self.builder.fsub, other)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self._apply(self.builder.fmul, other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self._apply(self.builder.fdiv, other)

    def __abs__(self) -> "Lanes":
        prototype = ir.FunctionType(LINE_TYPE, [LINE_TYPE])
        name = f"llvm.fabs.v{LANES}f32"
        function = cgutils.get_or_insert_function(self.builder.module, prototype, name)
        return Lanes(self.builder, self.builder.call(function, [self.value]))

    def minimum(self, other: "Lanes | float") -> "Lanes":
        """The smaller of the two in each lane. NaN stays NaN."""
        return self._select(">", other, other, self)

    def maximum(self, other: "Lanes | float") -> "Lanes":
        """The larger of the two in each lane. NaN stays NaN."""
        return self._select("<", other, other, self)

    def if_positive(self, then: "Lanes | float", otherwise: "Lanes | float") -> "Lanes":
        """`then` in the lanes that are above zero, and `otherwise` in the rest."""
        return self._select(">", 0, then, otherwise)

    def sum(self) -> Any:
        """The sum of the lanes, as a float32."""
        return sum_each([self])[0]

    def _apply(self, instruction: Any, other: "Lanes | float") -> "Lanes":
        return Lanes(self.builder, instruction(self.value, _value(other), flags=FLAGS))

    def _select(
        self, sign: str, other: "Lanes | float", then: "Lanes | float", otherwise: "Lanes | float"
    ) -> "Lanes":
        holds = self.builder.fcmp_ordered(sign, self.value, _value(other))
        return Lanes(self.builder, self.builder.select(holds, _value(then), _value(otherwise)))


def sum_each(lines: list[Lanes]) -> list[Any]:
    """The sums of 1, 2, 4 or 8 lines. They are halved in pairs, which saves instructions."""
    builder = lines[0].builder
    values = [line.value for line in lines]
    lanes_per_sum = LANES
    while lanes_per_sum > 1:
        half = lanes_per_sum // 2
        merged = []
        for first, second in zip(values[::2], values[1::2] or values, strict=True):
            lanes = range(first.type.count * min(len(values), 2))
            low = [lane for lane in lanes if lane % lanes_per_sum < half]
            halves = [_shuffle(builder, first, second, [n + up for n in low]) for up in (0, half)]
            merged.append(builder.fadd(*halves))
        values = merged
        lanes_per_sum = half
    return [builder.extract_element(values[0], INT32(number)) for number in range(len(lines))]


def _value(operand: Lanes | float) -> Any:
    if isinstance(operand, Lanes):
        return operand.value
    return LINE_TYPE([float(operand)] * LANES)


def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, LINE_TYPE.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """A vector of these lanes, which are counted through `first` and then `second`."""
    numbers = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(numbers))(numbers))
