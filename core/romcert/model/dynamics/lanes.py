"""Vector registers for the compiled loops: a `Lane` of doubles, with `+` and `*`.

At the sizes of a reduced model, a BLAS call costs more than the product, and Numba vectorises
a plain loop only through memory. A lane is one of LLVM's portable vector types.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8 if "+avx512f" in str(cpu_target.target_context.codegen().magic_tuple()) else 4
"""Doubles in one register of the processor that Numba compiles and caches for."""
_INDEX = ir.IntType(32)


class Lane(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lane({width})")
        self.width, self.vector = width, ir.VectorType(ir.DoubleType(), width)


register_model(Lane)(lambda manager, lane: models.PrimitiveModel(manager, lane, lane.vector))


def _compiled(definition: Any) -> Any:
    return intrinsic(prefer_literal=True)(definition)


@_compiled
def zeros(_: Any, width: Any) -> Any:
    lane = Lane(width.literal_value)
    return lane(width), lambda *_: lane.vector(None)


@_compiled
def load(_: Any, array: Any, place: Any, width: Any) -> Any:
    """`array.flat[place:][:width]`."""
    lane = Lane(width.literal_value)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, lane, *given[:2]), align=8)

    return lane(array, place, width), generate


@_compiled
def store(_: Any, array: Any, place: Any, lane: Any) -> Any:
    """`array.flat[place:][:width] = lane`."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, lane, *given[:2]), align=8)

    return types.void(array, place, lane), generate


@_compiled
def total(_: Any, lane: Any) -> Any:
    """The sum of its entries."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        (vector,) = given
        while half := vector.type.count // 2:
            low, high = (_pick(builder, vector, [*range(at, at + half)]) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(lane), generate


@_compiled
def root(_: Any, lane: Any) -> Any:
    """The square root of each entry."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        form, name = ir.FunctionType(lane.vector, [lane.vector]), f"llvm.sqrt.v{lane.width}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), given)

    return lane(lane), generate


@_compiled
def clipped(_: Any, lane: Any, low: Any, high: Any) -> Any:
    """A NaN becomes `high`."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        vector = given[0]
        for order, number in (("<", given[2]), (">", given[1])):
            end = _spread(builder, lane, number)
            vector = builder.select(builder.fcmp_ordered(order, vector, end), vector, end)
        return vector

    return lane(lane, low, high), generate


@_compiled
def as_exponent(_: Any, lane: Any) -> Any:
    """For each entry, the power of two whose biased exponent is that entry's last bits."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        whole = ir.VectorType(ir.IntType(64), lane.width)
        shifted = builder.shl(builder.bitcast(given[0], whole), whole([52] * lane.width))
        return builder.bitcast(shifted, lane.vector)

    return lane(lane), generate


def _define(instruction: str, *operators: Any) -> None:
    """Between a lane and another lane, or a number."""

    @_compiled
    def apply(_: Any, lane: Any, other: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
            left, right = given
            right = right if other == lane else _spread(builder, lane, right)
            return getattr(builder, instruction)(left, right, flags=("contract",))

        return lane(lane, other), generate

    for each in operators:
        overload(each)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lane) else None)


def _address(context: Any, builder: Any, kind: Any, lane: Lane, array: Any, place: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), lane.vector.as_pointer())


def _spread(builder: Any, lane: Lane, number: Any) -> Any:
    first = builder.insert_element(lane.vector(None), number, _INDEX(0))
    return _pick(builder, first, [0] * lane.width)


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(places))(places))


_define("fadd", operator.add, operator.iadd)
_define("fmul", operator.mul)
