"""The fit of a realisation survives an SVD that does not converge."""

import numpy as np
from numpy.testing import assert_allclose

from romcert.linalg import least_squares


def test_the_shortest_solution_is_found_without_the_fast_svd(monkeypatch):
    def fail(*_):
        raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")

    rng = np.random.default_rng(0)
    matrix, targets = rng.random((9, 3)) @ rng.random((3, 5)), rng.random((9, 2))
    monkeypatch.setattr(np.linalg, "lstsq", fail)
    assert_allclose(least_squares(matrix, targets), np.linalg.pinv(matrix, 1e-10) @ targets)
