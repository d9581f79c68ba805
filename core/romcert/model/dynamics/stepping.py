"""Choose the compiled loop that suits a prediction, and spread a batch over the cores."""

import math
import os
from abc import ABC, abstractmethod

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.dynamics import closure_kernels, kernels, lanes


class Loops(ABC):
    rank: int
    has_blocks = True
    """Several runs can step side by side."""

    def simulate(self, start: Floats, inputs: Floats, past: Vector) -> Floats:
        shape = (*inputs.shape[:-2], inputs.shape[-2] + 1, self.rank)
        limits.within(limits.ARRAY_BYTES, 8 * math.prod(shape), "The prediction's size in bytes")
        reduced, inputs = np.empty(shape), np.require(inputs, np.float64, ["C", "W"])
        reduced[..., 0, :] = start
        # A block costs the same however few runs it holds, so a small batch goes one by one.
        if inputs.ndim == 2:
            self._one(past, inputs, reduced)
        elif not self.has_blocks or len(inputs) < kernels.BLOCK // 2:
            for signal, run in zip(inputs, reduced, strict=True):
                self._one(past, signal, run)
        else:
            self._many(inputs, reduced)
        return reduced

    @abstractmethod
    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None: ...

    @abstractmethod
    def _block(self, inputs: Floats, reduced: Floats) -> None: ...

    def _many(self, inputs: Floats, reduced: Floats) -> None:
        from concurrent.futures import ThreadPoolExecutor

        def block(start: int) -> None:
            rows = slice(start, start + kernels.BLOCK)
            self._block(inputs[rows], reduced[rows])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(block, range(0, len(inputs), kernels.BLOCK)))


class PolynomialLoops(Loops):
    """For the polynomial with these `dense` coefficients, whose features `runs` multiply out."""

    def __init__(self, dense: Matrix, runs: Indices, lag: int, theta: float) -> None:
        self._dense, self._runs, self._lag, self._theta = dense, runs, lag, theta
        self.rank, self.has_blocks, self._padded = len(dense), not theta, _padded(dense)

    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None:
        if self._theta:
            kernels.implicit(self._dense, self._runs, self._lag, self._theta, past, inputs, reduced)
        else:
            kernels.explicit(self._padded, self._runs, self._lag, past, inputs, reduced)

    def _block(self, inputs: Floats, reduced: Floats) -> None:
        kernels.explicit_batch(self._padded, self._runs, self._lag, inputs, reduced)


class ClosureLoops(Loops):
    """For a `Closure`, whose `affine` coefficients act on 1 and then the variables."""

    def __init__(
        self, affine: Matrix, embedding: Matrix, centres: Matrix, weights: Matrix, base: Vector
    ) -> None:
        self.rank, tile = len(affine), closure_kernels.TILE
        lag = embedding.shape[1] // (self.rank + len(base)) - 1
        # The point is measured from the mean centre, or its square would cancel many digits.
        middle = centres.mean(axis=0)
        centres, place = centres - middle, _padded(np.column_stack([-middle, embedding]))
        # These rows, times [‖x‖²; 1; x], are the squared distances of x from the centres.
        rows = np.column_stack([np.ones(len(centres)), np.vecdot(centres, centres), -2 * centres])
        rows = _padded(rows, math.lcm(kernels.ROWS, tile), 1)
        tiles = _padded(rows.reshape(-1, tile, rows.shape[1]).swapaxes(1, 2).reshape(-1, tile), 1)
        step = _padded(np.zeros((self.rank, place.shape[1] + len(rows))))
        step[: self.rank, : affine.shape[1]] = affine
        step[: self.rank, place.shape[1] :][:, : len(centres)] = weights
        self._shared, self._rows = (step, place, lag, np.array(base)), rows
        self._tiles = tiles.reshape(-1, rows.shape[1], tile)

    def _one(self, past: Vector, inputs: Floats, reduced: Floats) -> None:
        closure_kernels.single(*self._shared, self._tiles, past, inputs, reduced)

    def _block(self, inputs: Floats, reduced: Floats) -> None:
        closure_kernels.batch(*self._shared, self._rows, inputs, reduced)


def _padded(matrix: Matrix, height: int = kernels.ROWS, width: int = lanes.WIDTH) -> Matrix:
    """With zeros, up to multiples of this height and width."""
    rows, columns = matrix.shape
    shape = rows + -rows % height, columns + -columns % width
    padded = kernels.aligned_zeros(math.prod(shape)).reshape(shape)
    padded[:rows, :columns] = matrix
    return padded
