"""From the Krylov space to the certificate's basis W, whose first columns are the model's."""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.leaks import gramian_factor, leaks
from romcert.learning.noise import Envelope
from romcert.linalg import orthonormal, triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import RichModel
from romcert.model.operators import Operators


def compress(explorer: Explorer, least: int) -> tuple[Matrix, Vector]:
    """The smallest W that leaks about as little as the whole space, and each column's weight.

    W is in Krylov coordinates. It starts with the user's basis, and holds the initial states.
    """
    krylov, horizon = explorer.krylov, explorer.job.horizon
    size, sources = krylov.queried, explorer.sources
    fixed = _fixed_columns(krylov)
    free = np.linalg.qr(fixed, mode="complete")[0][:, fixed.shape[1] :]
    factor = gramian_factor(krylov.image[:size], sources[:size], horizon)
    directions, values, _ = np.linalg.svd(free.T @ factor)
    ordered = np.hstack([fixed, free @ directions])
    weights = np.concatenate([np.zeros(fixed.shape[1]), values, np.zeros(size)])[:size]

    image, sources = (_in_basis(ordered, each) for each in (krylov.image @ ordered, sources))
    whole = leaks(image, [sources], horizon)[0].share
    allowed, count = max(2 * whole, explorer.allowed_leak), max(least, fixed.shape[1], 1)
    while count < size and not leaks(image[:, :count], [sources], horizon)[0].share <= allowed:
        count += 1 + count // 8
    return ordered[:, :count], weights[:count]


def project(krylov: Krylov, basis: Matrix) -> tuple[Operators, Matrix]:
    """The Galerkin operators on `basis`, and the factor of what they leave out of [d, A W, B]."""
    forcing = krylov.seeds["forcing"]
    stepped = np.hstack([forcing[:, :1], krylov.image @ basis, forcing[:, 1:]])
    inside, size = basis.T @ stepped[: len(basis)], basis.shape[1]
    stepped[: len(basis)] -= basis @ inside
    operators = Operators.affine(inside[:, 1 : 1 + size], inside[:, 1 + size :], inside[:, 0])
    return operators, triangle(stepped)


def rich_model(
    krylov: Krylov, basis: Matrix, growth: GrowthBound, envelope: Envelope, measured: Vector
) -> RichModel:
    """`envelope` holds the noise of a step in a run.

    `measured` bounds the errors of the first columns of A W, if they were queried directly.
    """
    columns = krylov.column_noise @ np.abs(basis)
    columns[: len(measured)] = np.minimum(columns[: len(measured)], measured)
    operators, residual = project(krylov, basis)
    learned = krylov.forcing_noise
    noise = np.concatenate(
        [
            learned[:1] + envelope.absolute,
            columns + EPS,
            learned[1:] + envelope.relative * krylov.response.input_gains,
        ]
    )
    # Our own round-off, in forming these operators and in each step that they take.
    noise += (len(noise) + 8) * EPS / 2 * np.linalg.norm(operators.coefficients, axis=0)
    return RichModel(operators, krylov.job.base_input, residual, noise, envelope.relative, growth)


def _fixed_columns(krylov: Krylov) -> Matrix:
    size = krylov.queried
    given = krylov.seeds["basis"][:size]
    starts = krylov.seeds["starts"][:size]
    further, values, _ = np.linalg.svd(starts - given @ (given.T @ starts), full_matrices=False)
    further = further[:, values > 8 * EPS * np.linalg.norm(starts)]
    return orthonormal(np.hstack([given, further]))


def _in_basis(basis: Matrix, columns: Matrix) -> Matrix:
    """With the queried rows in another basis of their span. The frontier stays."""
    return np.vstack([basis.T @ columns[: len(basis)], columns[len(basis) :]])
