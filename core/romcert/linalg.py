"""The few lines of linear algebra that several stages need."""

import numpy as np

from romcert.arrays import EPS, Indices, Matrix, Vector


def lengths(rows: Matrix) -> Vector:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def triangle(rows: Matrix) -> Matrix:
    """R with ‖R v‖ = ‖rows v‖. A Gram matrix would lose all that lies below sqrt(eps)."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def least_squares(matrix: Matrix, targets: Matrix) -> Matrix:
    try:
        return np.asarray(np.linalg.lstsq(matrix, targets)[0], np.float64)
    except np.linalg.LinAlgError:  # LAPACK's fast SVD gives up on a few sound matrices
        from scipy.linalg import lstsq

        found = lstsq(matrix, targets, EPS * max(matrix.shape), lapack_driver="gelss")
        return np.asarray(found[0], np.float64)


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


def unlike_rows(rows: Matrix, count: int, handicaps: Vector | float = 0.0) -> Indices:
    """From the longest row, always the one least correlated with any that was chosen before.

    A row's handicap is added to its correlation. A row of zeros is like any other.
    """
    sizes = lengths(rows)
    directions = rows / np.where(sizes > 0, sizes, 1)[:, None]
    chosen, likeness = [int(sizes.argmax())], np.where(sizes > 0, 0.0, 1.0)
    while len(chosen) < count:
        np.maximum(likeness, np.abs(directions @ directions[chosen[-1]]), out=likeness)
        chosen.append(int((likeness + handicaps).argmin()))
    return np.unique(chosen)


def spectral_radius(matrix: Matrix) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())
