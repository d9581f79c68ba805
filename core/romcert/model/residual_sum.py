"""The estimator of Uy and Peherstorfer (arXiv:2005.05890), for comparison with the certificate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Matrix, Vector, as_signal
from romcert.errors import InvalidInput
from romcert.model.certificates import LinearCertificate
from romcert.model.model import Model


@dataclass(frozen=True, eq=False)
class ResidualSum:
    """`Σ_{j<k} ‖r_j‖` with `r_j = A V z_j + B u_j + d − V z_{j+1}`, from the certificate's data.

    It bounds the error only if `‖A‖ ≤ 1` and the solver has no noise. Neither is checked.
    """

    model: Model
    image: Matrix
    """[d, A V, B] in orthonormal coordinates, of which the first n are those of V."""

    @classmethod
    def of(cls, model: Model) -> "ResidualSum":
        if not isinstance(model.certificate, LinearCertificate):
            raise InvalidInput("The residual sum needs the certificate for affine solvers.")
        rich = model.certificate.rich
        size, operators = rich.operators.rank, rich.operators
        inside = np.column_stack([operators.constant, operators.linear, operators.input])
        image = np.delete(np.vstack([inside, rich.residual]), np.s_[1 + model.rank : 1 + size], 1)
        image[:, 0] -= image[:, 1 + model.rank :] @ rich.base_input
        return cls(model, image)

    @property
    def M1(self) -> Matrix:
        """Vᵀ Aᵀ A V."""
        return self._state.T @ self._state

    @property
    def M2(self) -> Matrix:
        """Bᵀ B."""
        return self._input.T @ self._input

    @property
    def M3(self) -> Matrix:
        """Bᵀ A V."""
        return self._input.T @ self._state

    def estimate(self, inputs: ArrayLike) -> Vector:
        """(K + 1,), for a run from the model's own initial state."""
        signal = as_signal(inputs, "inputs", self.model.input_size)
        reduced = self.model.predict(signal, bound=False).reduced
        # Expanding ‖r‖² into M1, M2 and M3 gives the same, until it cancels below sqrt(eps).
        residuals = np.column_stack([np.ones(len(signal)), reduced[:-1], signal]) @ self.image.T
        residuals[:, : self.model.rank] -= reduced[1:]
        return np.append(0, np.linalg.norm(residuals, axis=1).cumsum())

    @property
    def _state(self) -> Matrix:
        return self.image[:, 1 : 1 + self.model.rank]

    @property
    def _input(self) -> Matrix:
        return self.image[:, 1 + self.model.rank :]
