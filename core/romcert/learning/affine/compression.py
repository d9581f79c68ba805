"""From the Krylov space to the certificate's basis W, whose first columns are the model's."""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine.draft import DraftRun
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.leaks import leaks
from romcert.learning.affine.powers import gramian_factor
from romcert.linalg import orthonormal, signed, triangle

UNSEEN = 1e-3
"""Of the leak. A direction with a smaller share of the response changes nothing."""
SLACK = 2
"""Times the whole space's leak. That is a small price for a W that predicts much faster."""


def compress(explorer: Explorer, least: int, allowed: float) -> tuple[Matrix, Vector]:
    """The smallest W that leaks about as little as the whole space, and each column's weight.

    It need not leak less than `allowed`. W is in Krylov coordinates. It starts with the user's
    basis, and holds the initial states.
    """
    krylov, horizon = explorer.krylov, explorer.problem.horizon
    size, sources = krylov.queried, explorer.sources
    fixed = _fixed_columns(krylov)
    # Each binary digit of the horizon costs a compression, and three give the same order.
    unit = 1 << max(horizon.bit_length() - 3, 0)
    finest = UNSEEN * explorer.leak
    factor = gramian_factor(krylov.image[:size], sources[:size], horizon + -horizon % unit, finest)
    directions, values, _ = np.linalg.svd(factor - fixed @ (fixed.T @ factor), full_matrices=False)
    leading = np.hstack([fixed, directions])[:, :size]
    weights = np.concatenate([np.zeros(fixed.shape[1]), values, np.zeros(size)])[:size]

    # Growing by an eighth keeps the search short.
    allowed, count = max(SLACK * explorer.leak, allowed), max(least, fixed.shape[1], 1)
    ordered = orthonormal(leading)
    stepped = krylov.image @ ordered
    while True:
        if (count := min(count, size)) > ordered.shape[1]:  # directions that nothing reaches
            others = np.linalg.qr(ordered, mode="complete")[0][:, ordered.shape[1] :]
            ordered = np.hstack([ordered, others])
            stepped = np.hstack([stepped, krylov.image @ others])
        basis = ordered[:, :count]
        image, driving = (_split(basis, each) for each in (stepped[:, :count], sources))
        if count == size or leaks(image, [driving], horizon)[0].share <= allowed:
            return basis, weights[:count]
        count += 1 + count // 8


def by_training(evidence: Evidence, basis: Matrix, training: list[DraftRun]) -> Matrix:
    """Rows whose singular vectors are those of the training runs on `basis`."""
    operators = evidence.project(basis)[0]
    return np.vstack([triangle(each.states(evidence, basis, operators)) for each in training])


def ordered(basis: Matrix, factor: Matrix, weights: Vector) -> tuple[Matrix, Vector]:
    """W in the order of the POD of the training runs, and its singular values."""
    # Directions that the training leaves out follow in the order of their reachability.
    # Above round-off, and below any mode that the training excites.
    ties = 1e-12 * (np.linalg.norm(factor) or 1) * np.diag(weights / (weights.max() or 1))
    _, values, modes = np.linalg.svd(np.vstack([factor, ties]), full_matrices=False)
    return signed(basis @ modes.T), values


def _fixed_columns(krylov: Krylov) -> Matrix:
    size = krylov.queried
    given = krylov.seeds["basis"][:size]
    starts = krylov.seeds["starts"][:size]
    further, values, _ = np.linalg.svd(starts - given @ (given.T @ starts), full_matrices=False)
    # The rest is the round-off of projecting.
    further = further[:, values > 8 * EPS * np.linalg.norm(starts)]
    return orthonormal(np.hstack([given, further]))


def _split(basis: Matrix, columns: Matrix) -> Matrix:
    """Their coordinates in `basis`, and below those all that it misses."""
    inside, missed = basis.T @ columns[: len(basis)], columns.copy()
    missed[: len(basis)] -= basis @ inside
    return np.vstack([inside, missed])
