"""One model for the whole range: the sites' step responses, as polynomials in the parameters.

All responses share a few shapes in space, and a few filters in time. Only the mix of those depends
on the parameters, so no value of them can make the model unstable.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from romcert.arrays import Floats, Matrix, Vector
from romcert.learning.affine.stability import clipped
from romcert.learning.aims import Aim
from romcert.learning.bases import StreamingPod
from romcert.learning.parametric.design import Design
from romcert.learning.parametric.sites import (
    Gauge,
    Site,
    largest_errors,
    startup_steps,
    step_courses,
)
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import with_outputs
from romcert.learning.responses.measured import Responses, Run
from romcert.learning.responses.realisation import realise
from romcert.linalg import least_squares, orthonormal, triangle
from romcert.model.dynamics import Operators
from romcert.model.dynamics.filters import Filters
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.startup import in_blocks, in_own_inputs
from romcert.model.parameters import variables_of

SHAPES = 200
"""The most, unless the job asks for a higher rank. A polynomial cannot mix more of them well."""
FINE = 1e-3
"""What a shape or a filter must add to a typical step, as a share of the aim. Corners and summed
impulses can make a hundred times as much of it."""


@dataclass(frozen=True, eq=False)
class Family:
    """The parts of `Filters` that give the coordinates on `shapes`."""

    problem: Problem
    bank: Operators
    """Its inputs are the blocks of `Startup`, each in its swing."""
    powers: Monomials
    readout: Floats
    shapes: Matrix
    """(r, N), with the most telling first."""
    singular_values: Vector

    @cached_property
    def filtered(self) -> Floats:
        return step_courses(self.bank, self.problem.horizon)

    def courses(self, values: dict[str, float]) -> Floats:
        return np.asarray(self.filtered @ self._readout(values).T)

    def error(self, site: Site) -> Matrix:
        """The tails that cover its difference from the site's model."""
        both = np.concatenate([site.courses, -self.courses(site.values)], axis=2)
        return Gauge.of(self.problem, np.vstack([site.shapes, self.shapes])).worst(both)

    def missed(self, values: dict[str, float], run: Run) -> Vector:
        """Its largest errors in a whole run: of the state, and of each output."""
        problem = self.problem
        shares = (run.inputs - problem.base_input) / problem.input_swing
        blocks = in_blocks(shares, startup_steps(problem, self.filtered))
        filtered = self.bank.simulate(np.zeros(self.bank.rank), blocks)
        states = problem.reference + filtered @ self._readout(values).T @ self.shapes
        return largest_errors(problem, run.values - with_outputs(problem, states))

    @cached_property
    def basis(self) -> Matrix:
        """(N, r), orthonormal in the job's norm. Its first n columns span the first n shapes."""
        whitening = self.problem.whitening
        return whitening.unwhiten(orthonormal(whitening.whiten(self.shapes).T).T).T

    def on_basis(self, rank: int) -> Filters:
        """The model of the first shapes, on as many columns of `basis`, in the user's inputs."""
        problem, lag = self.problem, startup_steps(self.problem, self.filtered)
        turn = problem.norm.apply(self.basis.T[:rank]) @ self.shapes[:rank].T
        bank = in_own_inputs(self.bank, problem.base_input, problem.input_swing, lag)
        readout = turn @ self.readout[:, :rank]
        return Filters(bank, self.powers, readout, problem.input_size, problem.parameters)

    def _readout(self, values: dict[str, float]) -> Matrix:
        terms = self.powers(variables_of(self.problem.parameters, values))
        return np.tensordot(terms, self.readout, 1)


class Fitter:
    """It gathers sites. States and outputs count in units of their aims."""

    def __init__(self, problem: Problem, design: Design, aim: Aim, finer: float = 1.0) -> None:
        self._problem, self._design, self._aim = problem, design, aim
        self._least = FINE / finer
        """What a shape must add."""
        width = problem.size + len(problem.output_rows)
        self._pod = StreamingPod(width, SHAPES + (problem.sizing.rank or 0))
        self.sites: list[Site] = []

    @property
    def places(self) -> list[dict[str, float]]:
        return [each.values for each in self.sites]

    def add(self, sites: list[Site]) -> None:
        self.sites += sites
        if sites:
            self._pod.add(np.vstack([self._main_rows(site) for site in sites]))

    def family(self, degree: int) -> Family:
        problem, sizes = self._problem, self._pod.values
        least = self._least * (problem.horizon * len(self.sites)) ** 0.5
        # A stated rank gets its shapes, short of those that are round-off.
        wanted = min(problem.sizing.rank or 1, int((sizes > 1e-13 * sizes.max(initial=0)).sum()))
        modes = self._pod.modes[: max(wanted, int((sizes > least).sum()))]
        courses = np.array([each.courses @ (self._weighted(each) @ modes.T) for each in self.sites])
        one = self._filter(courses)
        in_time = np.linalg.pinv(step_courses(one, problem.horizon)[0])
        mixes = (in_time @ courses).transpose(0, 3, 1, 2).reshape(len(courses), -1)
        terms = self._design.terms_at(degree, self.places)
        readout = least_squares(terms, mixes).reshape(terms.shape[1], len(modes), -1)

        channels = courses.shape[1]
        linear, fed = (
            block_diag(*[each] * channels) for each in (one.linear, one.constant[:, None])
        )
        bank = Operators.affine(linear, fed[:, 1:], fed[:, 0])
        shapes = problem.whitening.unwhiten(modes[:, : problem.size] / self._aim.state_weight)
        return Family(
            problem, bank, self._design.powers(degree), readout, shapes, sizes[: len(modes)]
        )

    def _weighted(self, site: Site) -> Matrix:
        problem, aim = self._problem, self._aim
        outputs = aim.output_weights * (site.shapes @ problem.output_rows.T)
        return np.hstack([aim.state_weight * problem.whitening.whiten(site.shapes), outputs])

    def _main_rows(self, site: Site) -> Matrix:
        """A few rows with the singular values of all its states, down to a hundredth of `FINE`."""
        rows = triangle(np.vstack([*site.courses])) @ self._weighted(site)
        squares, mixes = np.linalg.eigh(rows @ rows.T)
        return np.asarray(
            mixes[:, squares > (self._least / 100) ** 2 * self._problem.horizon].T @ rows
        )

    def _filter(self, courses: Floats) -> Operators:
        """A stable model, of whose states under a constant load all these courses are mixes."""
        in_time = StreamingPod(courses.shape[2], SHAPES)
        in_time.add(courses.swapaxes(2, 3).reshape(-1, courses.shape[2]) / len(courses) ** 0.5)
        kept = max(1, int((in_time.values > FINE / 100).sum()))
        signals, nothing = in_time.modes[:kept].T * in_time.values[:kept], np.empty(0)
        steps, resolved = (np.empty((0, *signals.shape)),), np.full(kept, FINE / 10)
        found = realise(Responses(nothing, nothing, signals, steps, resolved), 0 * resolved)
        return clipped(found.operators, 1.0)
