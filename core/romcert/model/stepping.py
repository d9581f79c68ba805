"""Choose the compiled loop that suits a prediction, and spread a batch over the cores."""

import math
import os
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from romcert import limits
from romcert.arrays import Floats
from romcert.model import kernels, lanes

if TYPE_CHECKING:
    from romcert.model.operators import Operators

_packed: "WeakKeyDictionary[Operators, Floats]" = WeakKeyDictionary()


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
    if operators not in _packed:
        _packed[operators] = lanes.panels(operators.dense)
    kernels.explicit(_packed[operators], runs, lag, inputs, reduced)


def _many(operators: "Operators", inputs: Floats, reduced: Floats) -> None:
    from concurrent.futures import ThreadPoolExecutor

    dense, runs = operators.dense, operators.monomials.schedule.runs

    def block(start: int) -> None:
        rows = slice(start, start + kernels.BLOCK)
        kernels.explicit_batch(dense, runs, operators.lag, inputs[rows], reduced[rows])

    with _blas().limit(limits=1), ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(block, range(0, len(inputs), kernels.BLOCK)))


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (Numba multiplies with SciPy's BLAS)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
