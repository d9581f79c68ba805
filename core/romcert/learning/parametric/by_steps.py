"""Sites from a few dozen single steps, for a solver that restarts: Arnoldi's method."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.aims import Aim
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.noise import SAFETY, TOLERATED
from romcert.learning.oracle import Oracle
from romcert.learning.parametric import sites
from romcert.learning.parametric.sites import Gauge, Site, Source
from romcert.learning.planning import Stage
from romcert.learning.problem import Problem
from romcert.learning.responses import signals
from romcert.learning.responses.experiments import with_outputs
from romcert.learning.responses.realisation import LARGEST
from romcert.learning.route import NotLinear, Refused
from romcert.learning.spot_checks import spread_steps
from romcert.linalg import lengths
from romcert.model.dynamics import Operators

DOUBT = 0.1
"""The share of the aim that the doubt of a checked site may take."""
FINEST = 1e-6
"""The same as a share of the motion, before there is an aim."""
SPOT_STEPS = 8
"""At each checked site: enough for both ends of the loads, and some states between."""
USUAL = 2.0
"""Times √K steps for each input. A polynomial of that degree follows K steps of diffusion."""


def usual_steps(problem: Problem) -> int:
    """For one site."""
    krylov = int(USUAL * problem.horizon**0.5 * max(1, problem.input_size))
    return 2 + problem.input_size + min(problem.size, krylov)


def most_single_steps(problem: Problem) -> int:
    return 2 * (1 + problem.input_size) + min(problem.size, LARGEST) + 1 + SPOT_STEPS


@dataclass(eq=False)
class Krylov:
    """Orthonormal rows, and in their coordinates the answers that are known so far."""

    rows: Matrix
    answers: Matrix
    """Columns: the drift, each input's step, and then the step from each of the first rows."""
    channels: int

    @property
    def order(self) -> int:
        return int(self.answers.shape[1] - self.channels)

    @property
    def operators(self) -> Operators:
        constant, gains, linear = np.split(self.answers[: self.order], [1, self.channels], axis=1)
        return Operators.affine(linear, gains, constant[:, 0])

    @property
    def leak(self) -> Matrix:
        """What a step adds outside the model's own rows."""
        return self.answers[self.order :, self.channels :]

    def add(self, answers: Matrix) -> None:
        for answer in answers:
            rest = answer
            for _ in range(2):
                rest = rest - (self.rows @ rest) @ self.rows
            # A smaller rest is the round-off of these projections.
            if (size := np.linalg.norm(rest)) > 1e-13 * np.linalg.norm(answer):
                self.rows = np.vstack([self.rows, rest / size])
            known = np.pad(self.answers, [(0, len(self.rows) - len(self.answers)), (0, 0)])
            self.answers = np.column_stack([known, self.rows @ answer])


class LocalModels(Source):
    method = "local models"
    evidence = (
        "At each, single steps gave a model and all that leaks from it in a step. The bound holds "
        f"that leak, taking the solver to magnify it at most {SAFETY:g} times more than the model "
        f"magnifies anything. {SPOT_STEPS} steps from states of full, least and changing loads "
        "agree with the model."
    )

    def __init__(self, problem: Problem, oracle: Oracle, diagnosis: Diagnosis) -> None:
        super().__init__(problem, oracle)
        self._diagnosis, self._rng = diagnosis, problem.rng("steps at sites")
        # What an error of unit norm can come to, in that norm and in each output.
        self._gains = np.append(1, lengths(problem.whitening.functionals(problem.output_rows)))

    def stage(self, name: str, sites: int, *, checked: bool) -> Stage:
        steps = usual_steps(self.problem) + SPOT_STEPS * checked
        return Stage(name, sites * steps, f"{sites} parameter values")

    def measure(self, values: dict[str, float], aim: Aim | None, *, checked: bool) -> Site:
        problem, centre = self.problem, self._diagnosis.centre
        loads = sites.stepped_inputs(problem)
        states = np.vstack([np.tile(problem.reference, (len(loads), 1)), centre])
        answers = self.oracle.step(states, np.vstack([loads, loads[0]]), values)
        drift, centred = answers[0] - problem.reference, answers[-1]
        first = problem.whitening.whiten(np.vstack([drift, answers[1:-1] - answers[0]]))
        space = Krylov(np.empty((0, problem.size)), np.empty((0, 0)), len(loads))
        space.add(first)
        if not len(space.rows):  # nothing moves
            space.rows, space.answers = np.eye(1, problem.size), np.zeros((1, len(loads)))
        while space.order < LARGEST:
            space.add(self._steps_from(space.rows[space.order :], centred, values))
            with suppress(Diverged), np.errstate(over="ignore", invalid="ignore"):
                courses = sites.step_courses(space.operators, problem.horizon)
                if (doubt := self._small_doubt(space, courses, aim, checked)) is not None:
                    return self._site(values, space, courses, doubt, checked)
            if space.order == len(space.rows):
                break
        raise Refused(
            f"At {sites.where(values)}, the solver overflows, or no model of order {LARGEST} "
            "follows it."
        )

    def _steps_from(self, rows: Matrix, centred: Vector, values: dict[str, float]) -> Matrix:
        """The linear part of each step, from queries as large as the checks found it linear."""
        problem, known = self.problem, self._diagnosis
        changes = problem.whitening.unwhiten(rows)
        shrink = (np.abs(changes) / known.amplitude).max(axis=1, keepdims=True)
        states = self.oracle.pin_bits(known.centre + changes / shrink)
        answers = self.oracle.step(states, np.tile(problem.base_input, (len(rows), 1)), values)
        return problem.whitening.whiten(shrink * (answers - centred))

    def _small_doubt(
        self, space: Krylov, courses: Floats, aim: Aim | None, checked: bool
    ) -> Matrix | None:
        """Every step's leak may last to the horizon. A site that only trains needs no bound."""
        gauge = Gauge(space.leak, np.empty((0, space.order)), self.problem.input_size)
        doubt: Matrix = gauge.worst(courses) * self._gains
        if checked:
            doubt *= SAFETY * self.problem.horizon
            if self._suffices(doubt, courses, aim):  # growth is slow to find, and only adds
                doubt *= _growth(space.operators.linear, self.problem.horizon)
        return doubt if self._suffices(doubt, courses, aim) else None

    def _suffices(self, doubt: Matrix, courses: Floats, aim: Aim | None) -> bool:
        reached, motion = sites.at_worst(self.problem, doubt), np.abs(courses).max()
        if aim is None:
            return bool(reached.state <= FINEST * motion < np.inf)
        return aim.excess(reached) <= DOUBT

    def _site(
        self, values: dict[str, float], space: Krylov, courses: Floats, doubt: Matrix, checked: bool
    ) -> Site:
        problem = self.problem
        shapes = problem.whitening.unwhiten(space.rows[: space.order])
        if checked:
            doubt[0] += self._gains * self._noise(values, space, np.abs(courses).max())
        largest = np.abs(problem.reference) + np.abs(courses).max(axis=(0, 1)) @ np.abs(shapes)
        rounding = with_outputs(problem, 64 * EPS * largest, rss=True)  # as of measured runs
        doubt[0] += sites.watched(problem, rounding)
        return Site(values, courses, shapes, rounding, doubt)

    def _noise(self, values: dict[str, float], space: Krylov, motion: float) -> float:
        """What steps from the model's own states miss, as if a run stayed on the worst of them."""
        problem, order, (low, high) = self.problem, space.order, self.problem.box
        levels = signals.levels(problem.box, problem.horizon, self._rng)
        runs = np.array([0 * levels + high, 0 * levels + low, levels])
        shares = (runs - problem.base_input) / problem.input_swing
        reduced = space.operators.simulate(np.zeros(order), shares)[:, :-1].reshape(-1, order)
        inputs, shares = np.vstack([*runs]), np.vstack([*shares])
        ends = np.array([1, 2]) * problem.horizon - 1
        chosen = np.append(ends, spread_steps(np.hstack([reduced, shares]), SPOT_STEPS - 2))
        before = problem.whitening.unwhiten(reduced[chosen] @ space.rows[:order])
        states = self.oracle.pin_bits(problem.reference + before)
        answers = self.oracle.step(states, inputs[chosen], values, test=True)
        driving = np.column_stack([np.ones(len(chosen)), shares[chosen], reduced[chosen]])
        missed = lengths(problem.whitened(answers) - driving @ space.answers.T @ space.rows).max()
        if (charged := SAFETY * problem.horizon * float(missed)) > TOLERATED * motion:
            raise NotLinear(
                f"At {sites.where(values)}, a step differs by {missed:.2g} from the linear map. "
                "The solver is not linear there."
            )
        return charged


def _growth(power: Matrix, horizon: int) -> float:
    """The most that 1, 2, 4 and so on steps magnify anything, and at least 1."""
    growth = 1.0
    for _ in range(horizon.bit_length()):
        growth, power = max(growth, float(np.linalg.norm(np.nan_to_num(power), 2))), power @ power
    return growth
