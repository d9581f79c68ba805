"""Kernel ridge regression on the span of some centres (Nyström's method), which grow in stages."""

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, cholesky, solve_triangular

from romcert.arrays import Indices, Matrix, Vector
from romcert.learning.nonlinear.spacing import farthest, squares
from romcert.linalg import lengths

GREED = 1.5
"""A point's claim to be a centre is its squared distance from the others, times its misfit to this
power. By the misfit alone, centres would crowd around a kink."""


class KernelFit:
    """Stages that reach `most` centres cost no more than one fit with all of them.

    Kernels of close centres are alike, and their normal equations would lose all digits. So the
    features are the kernels made orthonormal in their own norm, by the Cholesky factor `_lower`.
    """

    def __init__(self, points: Matrix, targets: Matrix, most: int, ridge: float) -> None:
        self._points, self._targets = points - points.mean(axis=0), targets
        self.chosen: Indices = np.empty(0, np.intp)
        """The points that are centres."""
        most = min(most, len(points))
        self._lower, self._gram = np.zeros((most, most)), ridge * len(points) * np.eye(most)
        self._features = np.empty((most, len(points)))
        self._moments = np.empty((most, targets.shape[1]))
        self._solved = self._moments[:0]

    @property
    def weights(self) -> Matrix:
        """(targets, centres)."""
        size = len(self.chosen)
        return np.array(solve_triangular(self._lower[:size, :size].T, self._solved).T, order="C")

    @property
    def misfits(self) -> Vector:
        return lengths(self._targets - self._features[: len(self.chosen)].T @ self._solved)

    def grow(self, count: int) -> None:
        """Add up to so many centres: evenly at first, and then where the fit is poor."""
        needs, known = np.ones(len(self._points)), None
        if len(self.chosen):
            misfits, known = self.misfits, self._points[self.chosen]
            needs = (misfits / (misfits.max() or 1)) ** GREED + 1e-9  # a perfect fit goes on evenly
        room = len(self._lower) - len(self.chosen)
        if len(new := farthest(self._points, min(count, room), needs, known)):
            self._add(new)

    def _add(self, new: Indices) -> None:
        old, self.chosen = len(self.chosen), np.append(self.chosen, new)
        size = len(self.chosen)
        rows, before = slice(old, size), self._features[:old]
        across, values = before[:, new].T, _kernels(self._points[new], self._points)
        values -= across @ before
        # The shift covers the round-off of the kernels.
        own = cholesky(values[:, new] + 1e-13 * len(self._lower) * np.eye(len(new)), lower=True)
        added = blas.dtrsm(1, own, values.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        self._lower[rows, :old], self._lower[rows, rows], self._features[rows] = across, own, added
        self._gram[rows, :old] = added @ before.T
        self._gram[rows, rows] += added @ added.T
        self._moments[rows] = added @ self._targets
        factor = cho_factor(self._gram[:size, :size], lower=True)
        self._solved = cho_solve(factor, self._moments[:size])


def _kernels(points: Matrix, others: Matrix) -> Matrix:
    from romcert.model.dynamics.closure_kernels import TILE, matern  # it loads Numba

    size = len(points) * len(others)
    padded = np.zeros(size + -size % TILE)
    values = squares(points, others, padded[:size].reshape(len(points), -1))
    matern(padded)
    return values
