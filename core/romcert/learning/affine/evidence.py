"""All that the queries have shown of a linear solver. Its certificate follows from this alone."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.noise import Noise
from romcert.linalg import triangle
from romcert.model.certificates.growth import GrowthBound
from romcert.model.certificates.two_level import RichModel
from romcert.model.dynamics import Operators


@dataclass(frozen=True, eq=False)
class Evidence:
    """In an orthonormal basis whose first vectors, one for each column of `image`, were queried."""

    image: Matrix
    """A times each queried vector."""
    column_noise: Vector
    """A bound on the error of each of its columns."""
    forcing: Matrix
    """The drift d, then B."""
    forcing_noise: Vector
    probes: Matrix
    """Gaussian vectors, which lie in the queried span."""
    starts: Matrix
    """So do the initial states."""
    step_noise: Noise
    """Of a step in a run."""
    input_gains: Vector
    base_input: Vector
    horizon: int

    @property
    def queried(self) -> int:
        return int(self.image.shape[1])

    def project(self, basis: Matrix) -> tuple[Operators, Matrix]:
        """The Galerkin operators on `basis`, and the factor of what they miss of [d, A W, B]."""
        stepped = np.hstack([self.forcing[:, :1], self.image @ basis, self.forcing[:, 1:]])
        inside, size = basis.T @ stepped[: len(basis)], basis.shape[1]
        stepped[: len(basis)] -= basis @ inside
        operators = Operators.affine(inside[:, 1 : 1 + size], inside[:, 1 + size :], inside[:, 0])
        return operators, triangle(stepped)


def certify(evidence: Evidence, basis: Matrix, growth: GrowthBound, measured: Vector) -> RichModel:
    """The model on the columns W of `basis`, with all that Theorem 1 needs to bound its error.

    `measured` bounds the errors of the first columns of A W, if they were queried directly.
    """
    columns = evidence.column_noise @ np.abs(basis)
    columns[: len(measured)] = np.minimum(columns[: len(measured)], measured)
    (operators, residual), step = evidence.project(basis), evidence.step_noise
    drift, inputs = evidence.forcing_noise[:1], evidence.forcing_noise[1:]
    noise = np.hstack(
        [drift + step.absolute, columns + EPS, inputs + step.relative * evidence.input_gains]
    )
    # Our own round-off, in forming these operators and in each step that they take.
    noise += (len(noise) + 8) * EPS / 2 * np.linalg.norm(operators.coefficients, axis=0)
    return RichModel(operators, evidence.base_input, residual, noise, step.relative, growth)
