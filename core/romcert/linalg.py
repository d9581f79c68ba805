"""The few lines of linear algebra that several stages need."""

import numpy as np

from romcert.arrays import Matrix, Vector


def lengths(rows: Matrix) -> Vector:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def triangle(rows: Matrix) -> Matrix:
    """R with ‖R v‖ = ‖rows v‖. A Gram matrix would lose all that lies below sqrt(eps)."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def least_squares(matrix: Matrix, targets: Matrix) -> Matrix:
    return np.asarray(np.linalg.lstsq(matrix, targets)[0], np.float64)


def orthonormal(columns: Matrix) -> Matrix:
    """Gram-Schmidt in their order, so that orthonormal columns stay as they are."""
    basis, factor = np.linalg.qr(columns)
    return np.asarray(basis * np.where(np.diag(factor) < 0, -1, 1))


def signed(columns: Matrix) -> Matrix:
    """With the largest entry of each positive. An SVD's own signs depend on round-off."""
    if not columns.size:
        return columns
    largest = columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]
    return np.asarray(columns * np.where(largest < 0, -1, 1))


def spectral_radius(matrix: Matrix) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())
