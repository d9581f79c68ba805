"""The inner loops of a step, in vector registers.

At the sizes of a reduced model, a BLAS call costs more than the product, and Numba vectorises
a plain loop only through memory. So these are written with LLVM's portable vector types.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from romcert.arrays import Floats, Matrix, Vector

WIDTH = 4
LANE = ir.VectorType(ir.DoubleType(), WIDTH)
ROWS = 3 * WIDTH
"""Rows of a panel: three registers."""
COLUMNS = 4
"""Columns in flight, each with its own sums, to hide the latency of an addition."""


def panels(matrix: Matrix) -> Floats:
    """`matrix`, padded with zeros, as (panels, columns, ROWS), aligned to a cache line."""
    padded = np.pad(matrix, [(0, -len(matrix) % ROWS), (0, -matrix.shape[1] % COLUMNS)])
    memory = np.empty(padded.size + 8)
    packed = memory[-memory.ctypes.data // 8 % 8 :][: padded.size].reshape(
        -1, padded.shape[1], ROWS
    )
    packed[...] = padded.reshape(-1, ROWS, padded.shape[1]).swapaxes(1, 2)
    return packed


def _multiply(_: Any, packed: Any, vector: Any, out: Any, backwards: Any) -> Any:
    """`out = matrix @ vector`, where `packed = panels(matrix)` and both vectors are padded too.

    Going `backwards` on every other call starts with the panels that are still in the cache.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, source, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        count, columns, _ = cgutils.unpack_tuple(builder, matrix.shape)
        index, fused = columns.type, ("contract",)

        def lanes_at(array: Any, place: Any) -> list[Any]:
            first = _lane_at(builder, array.data, builder.mul(place, index(ROWS)))
            return [builder.gep(first, [index(part)]) for part in range(ROWS // WIDTH)]

        def add_column(sums: list[Any], panel: Any, column: Any) -> None:
            spread = _spread(builder, builder.load(builder.gep(source.data, [column])))
            entries = lanes_at(matrix, builder.add(builder.mul(panel, columns), column))
            for total, entry in zip(sums, entries, strict=True):
                product = builder.fmul(builder.load(entry, align=8), spread, flags=fused)
                builder.store(builder.fadd(builder.load(total), product, flags=fused), total)

        with cgutils.for_range(builder, count) as turn:
            last = builder.sub(builder.sub(count, index(1)), turn.index)
            panel = builder.select(arguments[3], last, turn.index)
            sums = [
                [cgutils.alloca_once_value(builder, LANE(None)) for _ in range(ROWS // WIDTH)]
                for _ in range(COLUMNS)
            ]
            with cgutils.for_range_slice(builder, index(0), columns, index(COLUMNS)) as (start, _):
                for offset in range(COLUMNS):
                    add_column(sums[offset], panel, builder.add(start, index(offset)))
            for place, *totals in zip(lanes_at(target, panel), *sums, strict=True):
                a, b, c, d = map(builder.load, totals)
                builder.store(builder.fadd(builder.fadd(a, b), builder.fadd(c, d)), place, align=8)

    return types.void(packed, vector, out, backwards), generate


def _scale(_: Any, array: Any, target: Any, source: Any, length: Any, factor: Any) -> Any:
    """`array[target:][:length] = array[source:][:length] * factor`, and up to WIDTH − 1 more."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        _, target, source, length, factor = arguments
        spread, index = _spread(builder, factor), length.type
        with cgutils.for_range_slice(builder, index(0), length, index(WIDTH)) as (offset, _):
            read, write = (
                _lane_at(builder, data, builder.add(at, offset)) for at in (source, target)
            )
            builder.store(builder.fmul(builder.load(read, align=8), spread), write, align=8)

    return types.void(array, target, source, length, factor), generate


def _product(_: Any, array: Any, target: Any, left: Any, right: Any) -> Any:
    """`array[target:] = array[left:] * array[right:]`, for WIDTH entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        write, *read = (_lane_at(builder, data, place) for place in arguments[1:])
        builder.store(builder.fmul(*(builder.load(each, align=8) for each in read)), write, align=8)

    return types.void(array, target, left, right), generate


def _lane_at(builder: Any, data: Any, place: Any) -> Any:
    return builder.bitcast(builder.gep(data, [place]), LANE.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(LANE(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WIDTH)(None))


product = cast(Callable[[Vector, int, int, int], None], intrinsic(_product))
scale = cast(Callable[[Vector, int, int, int, float], None], intrinsic(_scale))
multiply = cast(Callable[[Floats, Vector, Vector, bool], None], intrinsic(_multiply))
