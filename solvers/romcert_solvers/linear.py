"""Linear systems of first and second order as time steppers."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import romcert
from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import InvalidInput, SolverError
from romcert.function_solvers import FunctionSolver
from romcert_solvers.stepping import require_parameters, stepping

Sparse: TypeAlias = "sparse.csr_array[np.float64]"
Inverse = Callable[[Any], Floats]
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
    holds_input: bool = False
    """The stepper's state is x, and then the input of the step before."""

    def __post_init__(self) -> None:
        _require_shapes({"A": self.A, "E": self.E}, self.terms, self.B)

    def solver(self, **info: Any) -> FunctionSolver:
        """The stepper. `info` must give the range of each parameter in `terms`."""
        ranges, (size, input_size) = info.get("parameters", {}), self.B.shape
        stepper = lru_cache(maxsize=2)(lambda *values: self._stepper(dict(values)))
        mass = lru_cache(maxsize=1)(lambda: _inverse(self.E, "E"))

        def step(states: Matrix, inputs: Matrix, /, **parameters: float) -> Matrix:
            require_parameters(ranges, parameters)
            after = stepper(*sorted(parameters.items()))(states[:, :size].T, inputs.T).T
            return np.hstack([after, inputs]) if self.holds_input else after

        def rhs(states: Matrix, inputs: Matrix, /, **parameters: float) -> Matrix:
            require_parameters(ranges, parameters)
            return mass()(self._operator(parameters) @ states.T + self.B @ inputs.T).T

        # A held input has no time derivative, and nor has an algebraic equation: an empty row of E.
        has_rhs = (
            self.scheme != "discrete" and not self.holds_input and abs(self.E).sum(axis=1).all()
        )
        state_size = size + input_size * self.holds_input
        info |= {"state_size": state_size, "input_size": input_size, "dt": self.dt}
        return stepping(step, rhs=rhs if has_rhs else None, **info)

    def digest(self) -> str:
        """A hash of all that the stepper's answers depend on."""
        names = sorted(self.terms)
        settings = romcert.__version__, self.dt, self.scheme, names, self.holds_input
        total = hashlib.sha256(repr(settings).encode())
        for matrix in (self.E, self.A, self.B, *(self.terms[name] for name in names)):
            for part in (matrix.shape, matrix.indptr, matrix.indices, matrix.data):
                total.update(np.ascontiguousarray(part, np.float64).data)
        return total.hexdigest()[:16]

    def step_matrices(self) -> tuple[Matrix, Matrix]:
        """The dense (N, N) and (N, p) matrices of one step, found without the stepper's LU."""
        left, right, load = (matrix.toarray() for matrix in self._discretised({}))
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
        solve = self._step_inverse(left)
        return lambda states, inputs: solve(right @ states + load @ inputs)

    def _step_inverse(self, left: Sparse) -> Inverse:
        return _inverse(left, f"The matrix of the {self.scheme} step")


class SecondOrderSystem(LinearSystem):
    """`M q'' + D q' + (K + Σ μ terms[μ]) q = B u`, with the state (q, q').

    In this form Crank-Nicolson is Newmark's method of average acceleration.
    """

    @classmethod
    def of(
        cls,
        mass: Sparse,
        damping: Sparse,
        stiffness: Sparse,
        load: Sparse,
        dt: float,
        scheme: Scheme,
        terms: Mapping[str, Sparse],
    ) -> Self:
        _require_shapes({"K": stiffness, "M": mass, "The damping": damping}, terms, load)
        if scheme == "discrete":
            raise InvalidInput('A second-order system is continuous, so "discrete" does not apply.')
        one, zero = sparse.eye_array(mass.shape[0], format="csr"), sparse.csr_array(mass.shape)
        return cls(
            _blocks([one, zero], [zero, mass]),
            _blocks([zero, one], [-stiffness, -damping]),
            _blocks([sparse.csr_array(load.shape)], [load]),
            dt,
            scheme,
            {name: _blocks([zero, zero], [-term, zero]) for name, term in terms.items()},
        )

    def _step_inverse(self, left: Sparse) -> Inverse:
        """Eliminate q, whose block is the identity.

        That leaves Newmark's own matrix, of half the size. The whole one mixes rows of order 1
        with stiffnesses of 1e10, and pivoting on those would fill it.
        """
        half = left.shape[0] // 2
        upper, lower = left[:half, half:], left[half:, :half]
        inner = super()._step_inverse(left[half:, half:] - lower @ upper)

        def solve(right: Floats) -> Floats:
            velocity = inner(right[half:] - lower @ right[:half])
            return np.vstack([right[:half] - upper @ velocity, velocity])

        return solve


def _blocks(*rows: list[Any]) -> Sparse:
    joined: Sparse = sparse.block_array(rows, format="csr")
    return joined


def _require_shapes(square: dict[str, Sparse], terms: Mapping[str, Sparse], load: Sparse) -> None:
    """The first of the `square` matrices sets the size."""
    size = next(iter(square.values())).shape[0]
    for name, matrix in (
        square | {f"The matrix of {n}": each for n, each in terms.items()}
    ).items():
        if matrix.shape != (size, size):
            raise InvalidInput(f"{name} has shape {matrix.shape}; expected {(size, size)}.")
    if load.shape[0] != size:
        hint = " Transpose it?" if load.shape[1] == size else ""
        raise InvalidInput(f"B has shape {load.shape}; expected {size} rows.{hint}")


def _inverse(matrix: Sparse, name: str) -> Inverse:
    diagonal = matrix.diagonal()
    if diagonal.all() and matrix.count_nonzero() == len(diagonal):
        return lambda columns: columns / diagonal[:, None]
    try:
        # Meshes give nearly symmetric patterns, where this order halves the default's fill.
        return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.1).solve
    except RuntimeError:
        raise SolverError(f"{name} is singular.") from None
