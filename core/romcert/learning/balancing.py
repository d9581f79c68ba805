"""Order the directions of a linear model by how much they carry from inputs to what is watched."""

import numpy as np

from romcert.arrays import Floats, Matrix, Vector


def balanced(reached: Matrix, watched: Matrix) -> tuple[Matrix, Matrix, Vector]:
    """The modes as columns, the rows that project on them, and their Hankel singular values.

    The Gramians are `reached reachedᵀ` and `watchedᵀ watched`.
    """
    left, values, right = np.linalg.svd(watched @ reached, full_matrices=False)
    kept = max(1, int((values > 1e-15 * values[0]).sum()))  # the rest is round-off
    roots = np.sqrt(values[:kept]) + 1e-300
    return reached @ right[:kept].T / roots, (left[:, :kept] / roots).T @ watched, values[:kept]


def worst_case(middle: Floats, impulses: Floats) -> Floats:
    """At each step, the largest magnitude that any input in a box can give a linear response.

    `middle` is the run under the box's middle. `impulses` holds, for each input, what one step of
    half its range adds. The worst input follows the sign of those.
    """
    return np.asarray(np.abs(middle) + np.abs(impulses).sum(axis=0).cumsum(axis=0))
