"""The reduced dynamics: one polynomial P, whatever the degree, memory and parameters."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from romcert import limits
from romcert.arrays import NO_PARAMETERS, Floats, Indices, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, PlainStepper, Stepper
from romcert.model.dynamics.monomials import Monomials, Term, graded
from romcert.model.parameters import Parameter, designs_of, variables_of

if TYPE_CHECKING:
    from romcert.model.dynamics.integration import Integrator
    from romcert.model.dynamics.stepping import Loops

FOLDING = 1_000_000
"""Products that take as long as it does to fold the parameters into the coefficients."""


@dataclass(frozen=True, eq=False)
class Operators(Dynamics):
    """`z' = z + P(θ z' + (1 − θ) z, u, ...)` or, if `continuous`, `dz/dt = P(z, u, ...)`.

    P is `coefficients`, (n, terms), times the `monomials`. Their variables are z and u, then the
    z and u of each of `lag` earlier steps (zero before the start), then the `parameters`.
    """

    monomials: Monomials
    coefficients: Matrix
    input_size: int
    lag: int = 0
    parameters: tuple[Parameter, ...] = ()
    theta: float = 0.0
    continuous: bool = False
    sampled: bool = False
    """Its inputs are samples of smooth signals: without a past, they were at their first value."""

    @classmethod
    def affine(cls, linear: Matrix, input: Matrix, constant: Vector) -> "Operators":
        """`z' = linear z + input u + constant`."""
        coefficients = np.column_stack([constant, linear - np.eye(len(linear)), input])
        return cls(Monomials.affine(sum(input.shape)), coefficients, input.shape[1])

    @property
    def rank(self) -> int:
        return len(self.coefficients)

    @cached_property
    def degree(self) -> int:
        """In the states and inputs together."""
        table = self.monomials.table
        return int(((table >= 0) & (table < self._dynamic)).sum(axis=1).max())

    @property
    def description(self) -> str:
        names = {0: "constant", 1: "affine", 2: "quadratic", 3: "cubic"}
        parts = [names.get(self.degree, f"polynomial of degree {self.degree}")]
        parts += ["in continuous time"] * self.continuous
        parts += [f"implicit with theta = {self.theta:g}"] * bool(self.theta)
        parts += [f"with a memory of {self.lag} steps"] * bool(self.lag)
        return ", ".join(parts)

    @property
    def constant(self) -> Vector:
        """The c of `z' = A z + B u + c + ...`, or of `dz/dt`."""
        return self._affine_part[:, 0]

    @property
    def linear(self) -> Matrix:
        """Its A, (n, n)."""
        return self._affine_part[:, 1 : 1 + self.rank]

    @property
    def input(self) -> Matrix:
        """Its B, (n, p)."""
        return self._affine_part[:, 1 + self.rank : 1 + self.rank + self.input_size]

    @property
    def delays(self) -> Floats:
        """`[D_l, E_l]`, the factors of z and u from l = 1..lag steps ago: (lag, n, n + p)."""
        width = self.rank + self.input_size
        return self._affine_part[:, 1 + width :].reshape(self.rank, -1, width).swapaxes(0, 1)

    def at(self, values: Parameters = NO_PARAMETERS) -> "Operators":
        """The operators for these parameter values."""
        variables = variables_of(self.parameters, values)
        if not self.parameters:
            return self
        monomials, order, starts, powers = self._by_dynamic_part
        weighted = self.coefficients[:, order] * powers(variables)
        folded = np.add.reduceat(weighted, starts, axis=1)
        return replace(self, monomials=monomials, coefficients=folded, parameters=())

    def with_fixed(self, parameters: tuple[Parameter, ...]) -> "Operators":
        """The same operators, recording the one value of each parameter that they are for."""
        monomials = Monomials(self.monomials.variables + len(parameters), self.monomials.terms)
        return replace(self, monomials=monomials, parameters=self.parameters + parameters)

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        if not self.continuous:
            return self.simulate(start, inputs, past)
        return self.between_steps(start, inputs, dt, dt * np.arange(inputs.shape[-2] + 1.0), "auto")

    def run(
        self,
        values: Mapping[str, Floats],
        start: Floats,
        inputs: Floats,
        dt: float,
        past: Matrix | None = None,
    ) -> Floats:
        """For short runs, the parameters stay variables of the polynomial."""
        if not (values or self.parameters or self.continuous):
            return self._loops.predict(start, inputs, past)
        designs, steps = designs_of(self.parameters, values), inputs.shape[-2] + 1
        steps *= len(inputs) if inputs.ndim > 2 and designs.ndim < 2 else 1
        if self.continuous or steps * self.coefficients.size > FOLDING:
            return super().run(values, start, inputs, dt, past)
        return self._loops.simulate(start, inputs, past, designs)

    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> Stepper:
        fixed = self.at(values)
        if self.continuous and fixed.degree > 1:
            return PlainStepper(fixed, start, dt)
        return (fixed.stepwise(dt) if self.continuous else fixed)._loops.stepper(start, past)

    def between_steps(
        self, start: Floats, inputs: Floats, dt: float, times: Vector, method: str
    ) -> Floats:
        exact = self.degree <= 1 and method == "auto"
        if exact and np.array_equal(times, dt * np.arange(inputs.shape[-2] + 1.0)):
            return self.stepwise(dt).run({}, start, inputs, dt)
        return self._integrator.at(times, start, inputs, dt, method)

    def stepwise(self, dt: float) -> "Operators":
        """Of affine operators in continuous time: their step under a held input, with no error."""
        if dt not in self._steps:
            from scipy.linalg import expm

            n = self.rank
            # The integral of exp(A t) over the step is a block of this exponential.
            integral = expm(dt * np.block([[self.linear, np.eye(n)], [np.zeros((n, 2 * n))]]))
            changes = integral[:n, n:] @ self.coefficients
            self._steps[dt] = replace(self, coefficients=changes, continuous=False)
        return self._steps[dt]

    def simulate(self, start: Floats, inputs: Floats, past: Matrix | None = None) -> Floats:
        """`advance`, for discrete operators."""
        if self.parameters:
            return self.at().simulate(start, inputs, past)
        return self._loops.simulate(start, inputs, past)

    @cached_property
    def dense(self) -> Matrix:
        """The coefficient of each feature of `monomials.schedule`."""
        schedule = self.monomials.schedule
        limits.within(limits.ARRAY_BYTES, 8 * self.rank * schedule.size, "The operators' size")
        dense = np.zeros((self.rank, schedule.size))
        dense[:, schedule.slots] = self.coefficients
        return dense

    def to_tree(self) -> Tree:
        return {
            "input_size": self.input_size,
            "lag": self.lag,
            "theta": self.theta,
            "continuous": self.continuous,
            **({"sampled": True} if self.sampled else {}),
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "terms": self.monomials.table,
            "coefficients": self.coefficients,
        }

    @classmethod
    def read(cls, tree: Reader, rank: int) -> "Operators":
        input_size = tree.count("input_size", 0, limits.INPUT_SIZE)
        lag = tree.count("lag", 0, limits.UNKNOWNS // (rank + input_size))
        parameters = tuple(map(Parameter.read, tree.tables("parameters")))
        variables = (rank + input_size) * (lag + 1) + len(parameters)
        table = tree.indices("terms", "terms", "factors", low=-1, high=variables - 1)
        limits.within(limits.STORED_TERMS, len(table), "The number of terms")
        limits.within(limits.DEGREE, table.shape[1], "The degree")
        monomials = Monomials.from_table(variables, table)
        if not 0 < len(monomials) == len(set(monomials.terms)):
            raise tree.fault("terms", "must hold one or more terms, each once")
        theta, continuous = tree.number("theta", 0, 1), tree.value("continuous", bool)
        if continuous and (theta or lag):
            raise tree.fault("continuous", "excludes theta and lag")
        if (sampled := tree.has("sampled") and tree.value("sampled", bool)) and not lag:
            raise tree.fault("sampled", "needs a lag")
        coefficients = tree.array("coefficients", rank, len(monomials))
        return cls(monomials, coefficients, input_size, lag, parameters, theta, continuous, sampled)

    @cached_property
    def _loops(self) -> "Loops":
        from romcert.model.dynamics import affine_loops, stepping  # it loads Numba

        form = self.dense, self.monomials.schedule.runs, self.input_size, self.lag, self.sampled
        if self.theta:
            return stepping.ImplicitLoops(*form, self.theta)
        if self.degree > 1 or self.lag or self.parameters:
            return stepping.PolynomialLoops(*form)
        return affine_loops.AffineLoops(self.dense, np.zeros(self.input_size))

    @cached_property
    def _integrator(self) -> "Integrator":
        from romcert.model.dynamics.integration import Integrator  # it loads SciPy too

        return Integrator(self.dense, self.monomials.schedule.runs)

    @cached_property
    def _steps(self) -> dict[float, "Operators"]:
        return {}

    @property
    def _dynamic(self) -> int:
        return self.monomials.variables - len(self.parameters)

    @cached_property
    def _affine_part(self) -> Matrix:
        if any(each.low < each.high for each in self.parameters):
            raise InvalidInput("These operators depend on parameters: fix them with `at`.")
        part, n = self.at().dense[:, : 1 + self._dynamic].copy(), self.rank
        if self.theta:
            part[:] = np.linalg.solve(np.eye(n) - self.theta * part[:, 1 : 1 + n], part)
        if not self.continuous:
            part[:, 1 : 1 + n] += np.eye(n)
        return part

    @cached_property
    def _by_dynamic_part(self) -> tuple[Monomials, Indices, Indices, Monomials]:
        """The terms without parameters; an order that groups by them; its groups; the rest."""

        def part(term: Term) -> Term:
            return tuple(index for index in term if index < self._dynamic)

        terms = self.monomials.terms
        group = {term: index for index, term in enumerate(graded(map(part, terms)))}
        groups = np.array([group[part(term)] for term in terms])
        order = np.argsort(groups, kind="stable")
        rest = [tuple(i - self._dynamic for i in terms[t] if i >= self._dynamic) for t in order]
        starts = np.searchsorted(groups[order], np.arange(len(group)))
        powers = Monomials(len(self.parameters), tuple(rest))
        return Monomials(self._dynamic, tuple(group)), order, starts, powers
