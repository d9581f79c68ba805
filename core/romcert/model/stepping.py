"""Choose the compiled loop that suits a prediction, and spread a batch over the cores."""

import math
import os
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix
from romcert.model import kernels, lanes

if TYPE_CHECKING:
    from romcert.model.operators import Operators

_matrices: "WeakKeyDictionary[Operators, Matrix]" = WeakKeyDictionary()


def simulate(operators: "Operators", start: Floats, inputs: Floats) -> Floats:
    shape = (*inputs.shape[:-2], inputs.shape[-2] + 1, operators.rank)
    limits.within(limits.ARRAY_BYTES, 8 * math.prod(shape), "The prediction's size in bytes")
    reduced, inputs = np.empty(shape), np.require(inputs, np.float64, ["C", "W"])
    reduced[..., 0, :] = start
    if inputs.ndim == 2:
        _one(operators, inputs, reduced)
    elif operators.theta or len(inputs) < kernels.BLOCK // 2:
        for signal, run in zip(inputs, reduced, strict=True):
            _one(operators, signal, run)
    else:
        _many(operators, inputs, reduced)
    return reduced


def _one(operators: "Operators", inputs: Floats, reduced: Floats) -> None:
    runs, lag = operators.monomials.schedule.runs, operators.lag
    if operators.theta:
        kernels.implicit(operators.dense, runs, lag, operators.theta, inputs, reduced)
        return
    kernels.explicit(_padded(operators), runs, lag, inputs, reduced)


def _many(operators: "Operators", inputs: Floats, reduced: Floats) -> None:
    from concurrent.futures import ThreadPoolExecutor

    padded, runs = _padded(operators), operators.monomials.schedule.runs

    def block(start: int) -> None:
        rows = slice(start, start + kernels.BLOCK)
        kernels.explicit_batch(padded, runs, operators.lag, inputs[rows], reduced[rows])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(block, range(0, len(inputs), kernels.BLOCK)))


def _padded(operators: "Operators") -> Matrix:
    if operators not in _matrices:
        rows, columns = operators.dense.shape
        shape = rows + -rows % kernels.ROWS, columns + -columns % lanes.WIDTH
        padded = kernels.aligned_zeros(math.prod(shape)).reshape(shape)
        padded[:rows, :columns] = operators.dense
        _matrices[operators] = padded
    return _matrices[operators]
