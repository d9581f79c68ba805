"""Choose the compiled loop that suits a prediction, and spread a batch over the cores."""

import math
import os

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics import kernels, lanes


class Loops:
    """For the polynomial with these `dense` coefficients, whose features `runs` multiply out."""

    def __init__(self, dense: Matrix, runs: Indices, lag: int, theta: float) -> None:
        self._dense, self._runs, self._lag, self._theta = dense, runs, lag, theta
        rows, columns = dense.shape
        shape = rows + -rows % kernels.ROWS, columns + -columns % lanes.WIDTH
        self._padded = kernels.aligned_zeros(math.prod(shape)).reshape(shape)
        self._padded[:rows, :columns] = dense

    def simulate(self, start: Floats, inputs: Floats, past: Vector) -> Floats:
        shape = (*inputs.shape[:-2], inputs.shape[-2] + 1, len(self._dense))
        limits.within(limits.ARRAY_BYTES, 8 * math.prod(shape), "The prediction's size in bytes")
        reduced, inputs = np.empty(shape), np.require(inputs, np.float64, ["C", "W"])
        reduced[..., 0, :] = start
        # A block costs the same however few runs it holds, so a small batch goes one by one.
        if inputs.ndim == 2:
            self._one(past, inputs, reduced)
        elif self._theta or len(inputs) < kernels.BLOCK // 2:
            for signal, run in zip(inputs, reduced, strict=True):
                self._one(past, signal, run)
        else:
            self._many(inputs, reduced)
        return reduced

    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None:
        if self._theta:
            kernels.implicit(self._dense, self._runs, self._lag, self._theta, past, inputs, reduced)
        else:
            kernels.explicit(self._padded, self._runs, self._lag, past, inputs, reduced)

    def _many(self, inputs: Floats, reduced: Floats) -> None:
        from concurrent.futures import ThreadPoolExecutor

        def block(start: int) -> None:
            rows = slice(start, start + kernels.BLOCK)
            kernels.explicit_batch(self._padded, self._runs, self._lag, inputs[rows], reduced[rows])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(block, range(0, len(inputs), kernels.BLOCK)))
