"""Coordinates in which a job's norm is Euclidean, so that learning needs no other."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve_triangular

from romcert.arrays import Floats, Matrix, shaped
from romcert.errors import InvalidInput
from romcert.model.norm import Norm
from romcert.spec.values import Sparse
from romcert.wire.info import StateField


class Whitening:
    """With M = FᵀF, `whiten` applies F to each row, and `unwhiten` undoes it."""

    def __init__(self, norm: Norm) -> None:
        self.norm = norm
        self._roots = None if norm.values is None else np.sqrt(np.abs(norm.values))
        if norm.values is not None and norm.places is not None:
            mass = sparse.csc_array((norm.values, (norm.places[0], norm.places[1])))
            self._factorise(mass)

    def whiten(self, rows: Floats) -> Floats:
        if self._roots is None:
            return rows
        if self.norm.places is not None:
            rows = np.asarray(self._lower.T @ rows[..., self._order].T).T
        return np.asarray(rows * self._roots)

    def unwhiten(self, rows: Floats) -> Floats:
        if self._roots is None:
            return rows
        rows = rows / self._roots
        if self.norm.places is None or not rows.size:
            return rows
        solved = spsolve_triangular(self._lower.T, rows.T, lower=False, unit_diagonal=True)
        return np.asarray(solved.T[..., np.argsort(self._order)], np.float64)

    def functionals(self, rows: Matrix) -> Matrix:
        """Rows that act on whitened states as these act on states. Their norms are dual norms."""
        if self.norm.places is not None and len(rows):
            solved = spsolve_triangular(self._lower, rows[:, self._order].T, unit_diagonal=True)
            rows = np.asarray(solved.T, np.float64)
        return rows if self._roots is None else rows / self._roots

    def _factorise(self, mass: "sparse.csc_array[np.float64]") -> None:
        """SciPy has no sparse Cholesky, but an LU that pivots on the diagonal is L D Lᵀ."""
        refusal = InvalidInput("The mass matrix in `norm` is not positive definite.")
        try:
            lu = splu(mass, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:
            raise refusal from None
        pivots = lu.U.diagonal()
        if (pivots <= 0).any() or (lu.perm_r != lu.perm_c).any():
            raise refusal
        self._lower, self._order, self._roots = lu.L.tocsc(), np.argsort(lu.perm_c), np.sqrt(pivots)


def sparse_matrix(matrix: Sparse, name: str, columns: int) -> "sparse.coo_array[np.float64]":
    if matrix.shape[1] != columns:
        raise InvalidInput(f"{name} has shape {matrix.shape}; expected {columns} columns.")
    try:
        places = tuple(index.astype(np.int64) for index in (matrix.rows, matrix.columns))
        return sparse.coo_array((matrix.values, places), shape=matrix.shape)
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidInput(f"{name} is not a sparse matrix: {error}.") from None


def resolve_norm(
    given: Floats | Sparse | str | None, size: int, fields: Sequence[StateField]
) -> Norm:
    if given is None:
        return Norm()
    if isinstance(given, str):
        scales = [each.scale for each in fields if each.scale]
        if not fields or len(scales) < len(fields):
            raise InvalidInput('norm="fields" needs a solver that gives each field a `scale`.')
        return Norm(np.repeat(np.power(scales, -2.0), [each.size for each in fields]))
    if isinstance(given, Sparse):
        return _mass_norm(sparse_matrix(given, "norm", size))
    if given.ndim == 2:
        return _mass_norm(sparse.coo_array(shaped(given, "norm", size, size)))
    if shaped(given, "norm", size).min() <= 0:
        raise InvalidInput(f"Weights in `norm` must be positive; entry {given.argmin()} is not.")
    return Norm(given.copy())


def _mass_norm(given: "sparse.coo_array[np.float64]") -> Norm:
    if given.shape[0] != given.shape[1]:
        raise InvalidInput(f"norm has shape {given.shape}; a mass matrix is square.")
    mass = given.tocsr()
    if (mass.diagonal() <= 0).any():
        raise InvalidInput("The mass matrix in `norm` is not positive definite.")
    # A matrix that was printed with seven digits must pass.
    if abs(mass - mass.T).max() > 1e-6 * abs(mass).max():
        raise InvalidInput("The mass matrix in `norm` is not symmetric.")
    if mass.count_nonzero() == mass.shape[0]:
        return Norm(mass.diagonal())
    symmetric = sparse.coo_array((mass + mass.T) / 2)  # xᵀ M x stays the same
    return Norm(symmetric.data, np.array(symmetric.coords, np.int64))
