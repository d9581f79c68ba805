"""From the Krylov space to the certificate's basis W, whose first columns are the model's."""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.leaks import gramian_factor, leaks
from romcert.linalg import orthonormal


def compress(explorer: Explorer, least: int) -> tuple[Matrix, Vector]:
    """The smallest W that leaks about as little as the whole space, and each column's weight.

    W is in Krylov coordinates. It starts with the user's basis, and holds the initial states.
    """
    krylov, horizon = explorer.krylov, explorer.problem.horizon
    size, sources = krylov.queried, explorer.sources
    fixed = _fixed_columns(krylov)
    free = np.linalg.qr(fixed, mode="complete")[0][:, fixed.shape[1] :]
    factor = gramian_factor(krylov.image[:size], sources[:size], horizon)
    directions, values, _ = np.linalg.svd(free.T @ factor)
    ordered = np.hstack([fixed, free @ directions])
    weights = np.concatenate([np.zeros(fixed.shape[1]), values, np.zeros(size)])[:size]

    image, sources = (_in_basis(ordered, each) for each in (krylov.image @ ordered, sources))
    whole = leaks(image, [sources], horizon)[0].share
    # Twice the leak is a small price for a W that predicts much faster. Growing by an eighth keeps
    # the search short.
    allowed, count = max(2 * whole, explorer.allowed_leak), max(least, fixed.shape[1], 1)
    while count < size and not leaks(image[:, :count], [sources], horizon)[0].share <= allowed:
        count += 1 + count // 8
    return ordered[:, :count], weights[:count]


def _fixed_columns(krylov: Krylov) -> Matrix:
    size = krylov.queried
    given = krylov.seeds["basis"][:size]
    starts = krylov.seeds["starts"][:size]
    further, values, _ = np.linalg.svd(starts - given @ (given.T @ starts), full_matrices=False)
    # The rest is the round-off of projecting.
    further = further[:, values > 8 * EPS * np.linalg.norm(starts)]
    return orthonormal(np.hstack([given, further]))


def _in_basis(basis: Matrix, columns: Matrix) -> Matrix:
    """With the queried rows in another basis of their span. The frontier stays."""
    return np.vstack([basis.T @ columns[: len(basis)], columns[len(basis) :]])
