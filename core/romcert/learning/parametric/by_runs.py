"""Sites from step responses, for a solver that cannot restart or whose launches are dear."""

from dataclasses import replace

import numpy as np

from romcert.arrays import Vector
from romcert.learning.aims import Aim
from romcert.learning.oracle import Oracle
from romcert.learning.parametric.sites import Site, Source, step_courses, stepped_inputs, watched
from romcert.learning.planning import Stage
from romcert.learning.problem import Problem
from romcert.learning.responses import signals
from romcert.learning.responses.experiments import with_outputs
from romcert.learning.responses.measured import DOUBTS, Responses, rounding_of
from romcert.learning.responses.realisation import realise
from romcert.learning.route import Refused


class StepResponses(Source):
    method = "step responses"
    evidence = (
        "At each, a model follows the measured step responses, and what it misses beyond their "
        "rounding is in the bound. A whole run under a ramp agrees with it."
    )

    def __init__(self, problem: Problem, oracle: Oracle) -> None:
        super().__init__(problem, oracle)
        self._start: Vector | None = None
        self._rng = problem.rng("ramps at sites")

    def stage(self, name: str, sites: int, *, checked: bool) -> Stage:
        runs = sites * (1 + self.problem.input_size + checked)
        return Stage(name, runs * self.problem.horizon, f"{sites} parameter values", runs)

    def measure(self, values: dict[str, float], aim: Aim | None, *, checked: bool) -> Site:
        responses, problem = self._responses(values), self.problem
        model = realise(responses, 0 * responses.rounding)
        misfit = watched(problem, model.misfit)
        site = Site(
            values,
            step_courses(model.operators, problem.horizon),
            model.basis[: problem.size].T,
            model.misfit / DOUBTS / (2 / 3) ** 0.5,  # the rounding that would explain the misfit
            np.array([watched(problem, responses.rounding), misfit, 0 * misfit]),
        )
        if checked:
            self.test(site, "a ramp", signals.ramp(problem.box, problem.horizon, self._rng))
        return site

    def _responses(self, values: dict[str, float]) -> Responses:
        problem, size = self.problem, self.problem.size
        held = [np.tile(row, (problem.horizon, 1)) for row in stepped_inputs(problem)]
        runs = np.array([run.values for run in self.runs(values, held, test=False)])
        if self._start is None:  # the solver may have a start of its own
            self._start = runs[0, 0, :size].copy()
            self.problem = replace(problem, reference=self._start)
        if (runs[:, 0, :size] != self._start).any():
            raise Refused("The solver's initial state changes with its parameters or inputs.")
        rounding = with_outputs(problem, rounding_of(list(runs[:, :, :size])), rss=True)
        steps = runs[1:] - runs[0]
        return Responses(problem.base_input, problem.input_swing, runs[0], (steps,), rounding)
