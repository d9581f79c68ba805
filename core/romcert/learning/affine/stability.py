"""A Galerkin model of a stable, non-normal solver can be unstable. Offer stable ones instead."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import schur

from romcert.arrays import Matrix
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.powers import gramian_factor
from romcert.linalg import spectral_radius
from romcert.model.dynamics.polynomial import Operators

SLACK = 1e-13
"""The round-off in an eigenvalue that is exactly 1, as of an insulated body."""


def allowed_radius(evidence: Evidence) -> float:
    """1, unless the solver has a growing mode that stands well clear of its own uncertainty."""
    size = evidence.queried
    values, vectors = np.linalg.eig(evidence.image[:size])
    doubt = np.linalg.norm(evidence.image[size:] @ vectors, axis=0)
    doubt += evidence.column_noise @ np.abs(vectors)
    # The eigenvalues of a non-normal matrix move by many times their residual. Twice the growth
    # leaves room for that of a truncation.
    growing = np.abs(values) - 1 > 100 * doubt
    return 1 + 2 * float((np.abs(values[growing]) - 1).max(initial=0))


def truncated(rich: Operators, rank: int, left: Matrix | None = None) -> Operators:
    """The model on the first coordinates: Galerkin, or Petrov-Galerkin with this projector."""
    left = np.eye(rank, rich.rank) if left is None else left
    return Operators.affine(left @ rich.linear[:, :rank], left @ rich.input, left @ rich.constant)


def observability(rich: Operators, horizon: int) -> Matrix:
    """F, such that a step shrinks ‖F y‖ if `horizon` steps shrink ‖y‖."""
    return gramian_factor(rich.linear.T, np.eye(rich.rank), horizon).T


def stable_variants(
    rich: Operators, rank: int, factor: Matrix, radius: float
) -> Iterator[tuple[str, Operators]]:
    """Models within `radius`, named by how they were made. There is always one."""
    oblique = truncated(rich, rank, np.asarray(np.linalg.lstsq(factor[:, :rank], factor)[0], float))
    for name, operators in ("Petrov-Galerkin", oblique), ("Galerkin", truncated(rich, rank)):
        if spectral_radius(operators.linear) > radius:
            name, operators = f"{name}, with clipped eigenvalues", clipped(operators, radius)
        yield name, operators


def clipped(operators: Operators, radius: float) -> Operators:
    triangle, vectors = schur(operators.linear)
    starts = np.flatnonzero(np.append(True, np.diag(triangle, -1) == 0))
    for start, end in zip(starts, np.append(starts[1:], len(triangle)), strict=True):
        block = triangle[start:end, start:end]
        if (size := spectral_radius(block)) > radius:
            block *= (radius / size) ** 2  # as far inside as it was outside
    linear = vectors @ triangle @ vectors.T
    while (size := spectral_radius(linear)) > radius + SLACK:  # sensitive eigenvalues move back
        linear *= (radius / size) ** 2
    return Operators.affine(linear, operators.input, operators.constant)
