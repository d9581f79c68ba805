"""Least squares for the coefficients of monomials, at any number of ridge weights."""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.errors import OutOfReach
from romcert.learning.polynomial.lattice import Lattice
from romcert.linalg import triangle
from romcert.model.dynamics.monomials import Monomials

BLOCK_ROWS = 4096
"""Rows of features to form at once: enough for fast products, and few enough to stay small."""


class Regression:
    """The variables are standardised first, so that one ridge weight suits all terms."""

    def __init__(
        self, monomials: Monomials, variables: Matrix, targets: Matrix, scales: Vector | None = None
    ) -> None:
        self.monomials, size = monomials, len(monomials)
        present = set(monomials.terms)
        # Only then is a polynomial in centred variables one in the same monomials.
        self._closed = all(t[:i] + t[i + 1 :] in present for t in present for i in range(len(t)))
        self._centre = variables.mean(axis=0) * self._closed
        if scales is None:
            scales = np.sqrt(((variables - self._centre) ** 2).mean(axis=0))
        self._scales = np.where(scales > 0, scales, 1)

        factor, rows = np.empty((0, size + targets.shape[1])), max(BLOCK_ROWS, 4 * size)
        for start in range(0, len(variables), rows):
            features = monomials((variables[start : start + rows] - self._centre) / self._scales)
            block = np.hstack([features, targets[start : start + rows]])
            factor = triangle(np.vstack([factor, block]))
        left, self._values, self._right = np.linalg.svd(factor[:, :size], full_matrices=False)
        self._targets = left.T @ factor[:, size:]
        # Ten times the round-off of the factorisation.
        self.rank = int((self._values > 10 * size**0.5 * EPS * self._values[0]).sum())

    @property
    def deficiency(self) -> str | None:
        unknowns = len(self.monomials)
        if self.rank == unknowns:
            return None
        return f"The data are rank deficient: they determine {self.rank} of {unknowns} unknowns."

    def require_full_rank(self) -> None:
        if self.deficiency:
            raise OutOfReach(
                f"{self.deficiency} Give more varied runs, lower `rank` or `degree`, or accept a "
                'regularised fit with ridge="auto".'
            )

    def coefficients(self, ridge: float) -> Matrix:
        """(targets, monomials). `ridge` is relative to the largest singular value."""
        values = self._values[: self.rank]
        gains = values / (values**2 + (ridge * self._values[0]) ** 2)
        standard = self._right[: self.rank].T @ (gains[:, None] * self._targets[: self.rank])
        standard /= self.monomials(self._scales)[:, None]
        if not self._closed:
            return np.asarray(standard.T)
        nodes = np.tile(self._centre[:, None], self.monomials.table.shape[1])
        return Lattice(self.monomials, nodes).multiply_out(standard).T
