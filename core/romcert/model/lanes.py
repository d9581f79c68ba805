"""A matrix-vector product that keeps its sums in vector registers.

At the sizes of a reduced model, a BLAS call costs more than the product, and Numba vectorises
a plain loop only through memory. So the inner loop is written with LLVM's portable vector types.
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


def _multiply(_: Any, packed: Any, vector: Any, out: Any) -> Any:
    """`out = matrix @ vector`, where `packed = panels(matrix)` and both vectors are padded too."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, source, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        count, columns, _ = cgutils.unpack_tuple(builder, matrix.shape)
        lane = ir.VectorType(ir.DoubleType(), WIDTH)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
        index, fused = columns.type, ("contract",)

        def lanes_at(array: Any, place: Any) -> list[Any]:
            start = builder.gep(array.data, [builder.mul(place, index(ROWS))])
            first = builder.bitcast(start, lane.as_pointer())
            return [builder.gep(first, [index(part)]) for part in range(ROWS // WIDTH)]

        def add_column(sums: list[Any], panel: Any, column: Any) -> None:
            value = builder.load(builder.gep(source.data, [column]))
            single = builder.insert_element(lane(None), value, ir.IntType(32)(0))
            spread = builder.shuffle_vector(single, single, zeros)
            entries = lanes_at(matrix, builder.add(builder.mul(panel, columns), column))
            for total, entry in zip(sums, entries, strict=True):
                product = builder.fmul(builder.load(entry, align=8), spread, flags=fused)
                builder.store(builder.fadd(builder.load(total), product, flags=fused), total)

        with cgutils.for_range(builder, count) as panel:
            sums = [
                [cgutils.alloca_once_value(builder, lane(None)) for _ in range(ROWS // WIDTH)]
                for _ in range(COLUMNS)
            ]
            with cgutils.for_range_slice(builder, index(0), columns, index(COLUMNS)) as (start, _):
                for offset in range(COLUMNS):
                    add_column(sums[offset], panel.index, builder.add(start, index(offset)))
            for place, *totals in zip(lanes_at(target, panel.index), *sums, strict=True):
                a, b, c, d = map(builder.load, totals)
                builder.store(builder.fadd(builder.fadd(a, b), builder.fadd(c, d)), place, align=8)

    return types.void(packed, vector, out), generate


multiply = cast(Callable[[Floats, Vector, Vector], None], intrinsic(_multiply))
