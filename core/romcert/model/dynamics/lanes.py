"""Vector registers for the compiled loops: a `Lane` of doubles, with `+`, `-`, `*`, `/` and `abs`.

At the sizes of a reduced model, a BLAS call costs more than the product, and Numba vectorises
a plain loop only through memory. A lane is a few of LLVM's portable vectors.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8 if "+avx512f" in str(cpu_target.target_context.codegen().magic_tuple()) else 4
"""Doubles in one register of the processor that Numba compiles and caches for."""
Row: TypeAlias = Any
"""An address, with no length and no negative indices. An array takes seven registers to pass."""
_INDEX = ir.IntType(32)


class Lane(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lane({width})")
        self.register = ir.VectorType(ir.DoubleType(), min(width, WIDTH))
        self.registers = ir.ArrayType(self.register, width // self.register.count)

    def apply(self, builder: Any, operation: Callable[..., Any], *given: Any) -> Any:
        """To each register of these lanes. A number stands for a lane that is filled with it."""
        parts = [self.split(builder, each) for each in given]
        return cgutils.pack_array(builder, [operation(*each) for each in zip(*parts, strict=True)])

    def split(self, builder: Any, value: Any) -> list[Any]:
        if value.type == self.registers:
            return list(cgutils.unpack_tuple(builder, value))
        first = builder.insert_element(self.register(None), value, _INDEX(0))
        return [_pick(builder, first, [0] * self.register.count)] * int(self.registers.count)

    def addresses(self, builder: Any, first: Any) -> list[Any]:
        first = builder.bitcast(first, self.register.as_pointer())
        return [builder.gep(first, [_INDEX(i)]) for i in range(self.registers.count)]


register_model(Lane)(lambda manager, lane: models.PrimitiveModel(manager, lane, lane.registers))


def _compiled(definition: Any) -> Any:
    return intrinsic(definition)


def _by_literal(definition: Any) -> Any:
    return intrinsic(prefer_literal=True)(definition)


@_by_literal
def zeros(_: Any, width: Any) -> Any:
    lane = Lane(width.literal_value)
    return lane(width), lambda *_: lane.registers(None)


@_compiled
def row(_: Any, array: Any, *indices: Any) -> Any:
    """`array[indices].ravel()`, as a bare `Row`."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        whole, place = context.make_array(array)(context, builder, given[0]), cgutils.intp_t(0)
        places = cgutils.unpack_tuple(builder, given[1]) + [place] * array.ndim
        for extent, index in zip(cgutils.unpack_tuple(builder, whole.shape), places, strict=False):
            place = builder.add(builder.mul(place, extent), index)
        return _address(builder, whole.data, place)

    whole_numbers = types.StarArgTuple.from_types([types.intp] * len(indices))
    return types.CPointer(array.dtype)(array, whole_numbers), generate


@_compiled
def onwards(_: Any, values: Any, place: Any) -> Any:
    """`values[place:]`."""
    return values(values, types.intp), lambda _, builder, __, given: _address(builder, *given)


@_by_literal
def load(_: Any, values: Any, place: Any, width: Any) -> Any:
    """`values[place:][:width]`."""
    lane = Lane(width.literal_value)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        addresses = lane.addresses(builder, _address(builder, *given[:2]))
        return cgutils.pack_array(builder, [builder.load(each, align=8) for each in addresses])

    return lane(values, types.intp, width), generate


@_compiled
def store(_: Any, values: Any, place: Any, lane: Any) -> Any:
    """`values[place:][:width] = lane`."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        addresses = lane.addresses(builder, _address(builder, *given[:2]))
        for register, address in zip(lane.split(builder, given[2]), addresses, strict=True):
            builder.store(register, address, align=8)

    return types.void(values, types.intp, lane), generate


@_compiled
def total(_: Any, lane: Any) -> Any:
    """The sum of its entries."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        vector, *others = lane.split(builder, given[0])
        for other in others:
            vector = builder.fadd(vector, other)
        while half := vector.type.count // 2:
            low, high = (_pick(builder, vector, [*range(at, at + half)]) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(lane), generate


@_compiled
def root(_: Any, lane: Any) -> Any:
    """The square root of each entry."""
    return lane(lane), _by_llvm("sqrt")


@_compiled
def clipped(_: Any, lane: Any, low: Any, high: Any) -> Any:
    """Between two numbers or lanes. A NaN becomes `high`."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        def clip(vector: Any, low: Any, high: Any) -> Any:
            for order, end in ("<", high), (">", low):
                vector = builder.select(builder.fcmp_ordered(order, vector, end), vector, end)
            return vector

        return lane.apply(builder, clip, *given)

    return lane(lane, low, high), generate


@_compiled
def as_exponent(_: Any, lane: Any) -> Any:
    """For each entry, the power of two whose biased exponent is that entry's last bits."""
    whole = ir.VectorType(ir.IntType(64), lane.register.count)

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        def shift(vector: Any) -> Any:
            shifted = builder.shl(builder.bitcast(vector, whole), whole([52] * whole.count))
            return builder.bitcast(shifted, lane.register)

        return lane.apply(builder, shift, *given)

    return lane(lane), generate


def _by_llvm(name: str) -> Any:
    def generate(_: Any, builder: Any, signature: Any, given: Any) -> Any:
        register = signature.return_type.register
        form, full = ir.FunctionType(register, [register]), f"llvm.{name}.v{register.count}f64"
        function = cgutils.get_or_insert_function(builder.module, form, full)
        return signature.return_type.apply(builder, lambda x: builder.call(function, [x]), *given)

    return generate


def _define(instruction: str, *operators: Any) -> None:
    """Between a lane and another lane, or a number."""

    def lane_among(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lane) else b if isinstance(b, Lane) else None

    def generate(_: Any, builder: Any, signature: Any, given: Any) -> Any:
        def operation(a: Any, b: Any) -> Any:
            return getattr(builder, instruction)(a, b, flags=("contract",))

        return signature.return_type.apply(builder, operation, *given)

    for each in operators:
        type_callable(each)(lambda _: lane_among)
        for pair in (Lane, Lane), (Lane, types.float64), (types.float64, Lane):
            lower_builtin(each, *pair)(generate)


def _address(builder: Any, first: Any, place: Any) -> Any:
    # LLVM would unroll and vectorise every short loop. That is slower, and far slower to compile.
    builder.function.attributes.add("optsize")
    return builder.gep(first, [place])


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(places))(places))


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
type_callable(abs)(lambda _: lambda lane: lane if isinstance(lane, Lane) else None)
lower_builtin(abs, Lane)(_by_llvm("fabs"))
