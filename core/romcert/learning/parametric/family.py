"""One model for the whole range: the sites' step responses, as polynomials in the parameters.

All responses share a few shapes in space, and a few filters in time. Only the mix of those depends
on the parameters, so no value of them can make the model unstable.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from romcert.arrays import Floats, Matrix, Vector
from romcert.learning.affine.stability import clipped
from romcert.learning.aims import Aim
from romcert.learning.bases import StreamingPod
from romcert.learning.parametric.design import Design
from romcert.learning.parametric.sites import Gauge, Site, step_courses
from romcert.learning.problem import Problem
from romcert.learning.responses.measured import Responses
from romcert.learning.responses.realisation import realise
from romcert.linalg import least_squares, orthonormal, triangle
from romcert.model.dynamics import Operators
from romcert.model.dynamics.filters import Filters

SHAPES = 200
"""The most, unless the job asks for a higher rank. A polynomial cannot mix more of them well."""
FINE = 1e-3
"""What a shape or a filter must add to a typical step, as a share of the aim. Corners and summed
impulses can make a hundred times as much of it."""


@dataclass(frozen=True, eq=False)
class Family:
    """`filters` give the coordinates on `shapes`, and take each input in its swing."""

    problem: Problem
    filters: Filters
    shapes: Matrix
    """(r, N), with the most telling first."""
    singular_values: Vector

    @cached_property
    def filtered(self) -> Floats:
        return step_courses(self.filters.bank, self.problem.horizon)

    def courses(self, values: dict[str, float]) -> Floats:
        return np.asarray(self.filtered @ self.filters.at(values).readout[0].T)

    def error(self, site: Site) -> Matrix:
        """The tails that cover its difference from the site's model."""
        both = np.concatenate([site.courses, -self.courses(site.values)], axis=2)
        return Gauge.of(self.problem, np.vstack([site.shapes, self.shapes])).worst(both)

    @cached_property
    def basis(self) -> Matrix:
        """(N, r), orthonormal in the job's norm. Its first n columns span the first n shapes."""
        whitening = self.problem.whitening
        return whitening.unwhiten(orthonormal(whitening.whiten(self.shapes).T).T).T

    def on_basis(self, rank: int) -> Filters:
        """The model of the first shapes, on as many columns of `basis`, in the user's inputs."""
        problem, bank = self.problem, self.filters.bank
        turn = problem.norm.apply(self.basis.T[:rank]) @ self.shapes[:rank].T
        gains = bank.input / problem.input_swing
        bank = Operators.affine(bank.linear, gains, bank.constant - gains @ problem.base_input)
        return replace(self.filters, bank=bank, readout=turn @ self.filters.readout[:, :rank])


class Fitter:
    """It gathers sites. States and outputs count in units of their aims."""

    def __init__(self, problem: Problem, design: Design, aim: Aim) -> None:
        self._problem, self._design, self._aim = problem, design, aim
        width = problem.size + len(problem.output_rows)
        self._pod = StreamingPod(width, SHAPES + (problem.sizing.rank or 0))
        self._sites: list[Site] = []

    @property
    def places(self) -> list[dict[str, float]]:
        return [each.values for each in self._sites]

    def add(self, sites: list[Site]) -> None:
        self._sites += sites
        if sites:
            self._pod.add(np.vstack([self._main_rows(site) for site in sites]))

    def family(self, degree: int) -> Family:
        problem, sizes = self._problem, self._pod.values
        least = FINE * (problem.horizon * len(self._sites)) ** 0.5
        # A stated rank gets its shapes, short of those that are round-off.
        wanted = min(problem.sizing.rank or 1, int((sizes > 1e-13 * sizes.max(initial=0)).sum()))
        modes = self._pod.modes[: max(wanted, int((sizes > least).sum()))]
        courses = np.array(
            [each.courses @ (self._weighted(each) @ modes.T) for each in self._sites]
        )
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
        powers = self._design.powers(degree)
        filters = Filters(bank, powers, readout, problem.input_size, problem.parameters)
        shapes = problem.whitening.unwhiten(modes[:, : problem.size] / self._aim.state_weight)
        return Family(problem, filters, shapes, sizes[: len(modes)])

    def _weighted(self, site: Site) -> Matrix:
        problem, aim = self._problem, self._aim
        outputs = aim.output_weights * (site.shapes @ problem.output_rows.T)
        return np.hstack([aim.state_weight * problem.whitening.whiten(site.shapes), outputs])

    def _main_rows(self, site: Site) -> Matrix:
        """A few rows with the singular values of all its states, down to a hundredth of `FINE`."""
        rows = triangle(np.vstack([*site.courses])) @ self._weighted(site)
        squares, mixes = np.linalg.eigh(rows @ rows.T)
        return np.asarray(mixes[:, squares > (FINE / 100) ** 2 * self._problem.horizon].T @ rows)

    def _filter(self, courses: Floats) -> Operators:
        """A stable model, of whose states under a constant load all these courses are mixes."""
        in_time = StreamingPod(courses.shape[2], SHAPES)
        in_time.add(courses.swapaxes(2, 3).reshape(-1, courses.shape[2]) / len(courses) ** 0.5)
        kept = max(1, int((in_time.values > FINE / 100).sum()))
        signals, nothing = in_time.modes[:kept].T * in_time.values[:kept], np.empty(0)
        steps, resolved = (np.empty((0, *signals.shape)),), np.full(kept, FINE / 10)
        found = realise(Responses(nothing, nothing, signals, steps, resolved), 0 * resolved)
        return clipped(found.operators, 1.0)
