"""The system `E x' = A x + B u` as a time stepper."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import romcert
from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters
from romcert.errors import InvalidInput, SolverError
from romcert.solver import FunctionSolver
from romcert_solvers.stepping import require_parameters, stepping

Sparse: TypeAlias = "sparse.csr_array[np.float64]"
Scheme = Literal["backward-euler", "crank-nicolson", "forward-euler", "discrete"]
_THETA = {"backward-euler": 1.0, "crank-nicolson": 0.5, "forward-euler": 0.0}


@dataclass(frozen=True)
class LinearSystem:
    """`E x' = (A + Σ μ terms[μ]) x + B u`, with the input held constant over each step.

    With the scheme "discrete", the left side is `E x_next`.
    """

    E: Sparse
    A: Sparse
    B: Sparse
    dt: float
    scheme: Scheme = "backward-euler"
    terms: Mapping[str, Sparse] = field(default_factory=dict)

    def __post_init__(self) -> None:
        size = self.A.shape[0]
        terms = {f"The matrix of {name}": term for name, term in self.terms.items()}
        for name, matrix in {"A": self.A, "E": self.E, **terms}.items():
            if matrix.shape != (size, size):
                raise InvalidInput(f"{name} has shape {matrix.shape}; expected {(size, size)}.")
        if self.B.shape[0] != size:
            hint = " Transpose it?" if self.B.shape[1] == size else ""
            raise InvalidInput(f"B has shape {self.B.shape}; expected {size} rows.{hint}")

    def solver(self, **info: Any) -> FunctionSolver:
        """The stepper. `info` must give the range of each parameter in `terms`."""
        ranges = info.get("parameters", {})
        stepper = lru_cache(maxsize=2)(lambda *values: self._stepper(dict(values)))
        mass = lru_cache(maxsize=1)(lambda: _inverse(self.E, "E"))

        def step(states: Matrix, inputs: Matrix, /, **parameters: float) -> Matrix:
            require_parameters(ranges, parameters)
            return stepper(*sorted(parameters.items()))(states.T, inputs.T).T

        def rhs(states: Matrix, inputs: Matrix, /, **parameters: float) -> Matrix:
            require_parameters(ranges, parameters)
            return mass()(self._operator(parameters) @ states.T + self.B @ inputs.T).T

        # An empty row of E is an algebraic equation, which gives no time derivative.
        has_rhs = self.scheme != "discrete" and abs(self.E).sum(axis=1).all()
        info |= {"state_size": self.B.shape[0], "input_size": self.B.shape[1], "dt": self.dt}
        return stepping(step, rhs=rhs if has_rhs else None, **info)

    def digest(self) -> str:
        """A hash of all that the stepper's answers depend on."""
        names = sorted(self.terms)
        total = hashlib.sha256(repr((romcert.__version__, self.dt, self.scheme, names)).encode())
        for matrix in (self.E, self.A, self.B, *(self.terms[name] for name in names)):
            for part in (matrix.shape, matrix.indptr, matrix.indices, matrix.data):
                total.update(np.ascontiguousarray(part, np.float64).data)
        return total.hexdigest()[:16]

    def step_matrices(self, parameters: Parameters = NO_PARAMETERS) -> tuple[Matrix, Matrix]:
        """The dense (N, N) and (N, p) matrices of one step, found without the stepper's LU."""
        left, right, load = (matrix.toarray() for matrix in self._discretised(parameters))
        both = np.linalg.solve(left, np.hstack([right, load])).astype(np.float64, copy=False)
        return both[:, : len(left)], both[:, len(left) :]

    def _operator(self, parameters: Parameters) -> Sparse:
        return sum((parameters[name] * term for name, term in self.terms.items()), self.A)

    def _discretised(self, parameters: Parameters) -> tuple[Sparse, Sparse, Sparse]:
        """The matrices of `left x_next = right x + load u`."""
        operator = self._operator(parameters)
        if self.scheme == "discrete":
            return self.E, operator, self.B
        theta, change = _THETA[self.scheme], self.dt * operator
        return self.E - theta * change, self.E + (1 - theta) * change, self.dt * self.B

    def _stepper(self, parameters: Parameters) -> Callable[[Floats, Floats], Floats]:
        left, right, load = self._discretised(parameters)
        solve = _inverse(left, f"The matrix of the {self.scheme} step")
        return lambda states, inputs: solve(right @ states + load @ inputs)


def _inverse(matrix: Sparse, name: str) -> Callable[[Any], Floats]:
    diagonal = matrix.diagonal()
    if diagonal.all() and matrix.count_nonzero() == len(diagonal):
        return lambda columns: columns / diagonal[:, None]
    try:
        # Meshes give nearly symmetric patterns, where this order halves the default's fill.
        return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.1).solve
    except RuntimeError:
        raise SolverError(f"{name} is singular.") from None
