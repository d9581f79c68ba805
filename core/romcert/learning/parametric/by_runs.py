"""Sites from whole runs, for a solver that cannot restart or whose launches are slow."""

import math
from dataclasses import replace

import numpy as np

from romcert.learning.aims import Aim
from romcert.learning.oracle import Oracle
from romcert.learning.parametric.one_run import identified
from romcert.learning.parametric.sites import (
    Site,
    Source,
    longest_dwell,
    reached,
    step_courses,
    watched,
    where,
)
from romcert.learning.parametric.sweeps import Sweeps, noisy_steps
from romcert.learning.planning import Stage
from romcert.learning.probing import BEND
from romcert.learning.problem import Problem
from romcert.learning.responses.assembly import coarsening
from romcert.learning.responses.experiments import (
    LONGEST_STARTUP,
    Findings,
    Laboratory,
    Test,
)
from romcert.learning.responses.measured import DOUBTS, Measured, Run
from romcert.learning.responses.realisation import realise
from romcert.learning.responses.recorded import Recorded
from romcert.learning.route import Refused

SWEEP = "a sweep of its inputs"
TRAINING = 0.75
"""Of the horizon: a run that only trains. Its linear model carries it over the rest."""


class Bench(Laboratory):
    """The runs of the route by step responses, so that a job at one value finds them stored."""

    def responses(self, lag: int) -> Recorded:
        first = self._responses()
        later = ([run.values for run in self._run(self._steps(1 + step))] for step in range(lag))
        stepped = *first.stepped, *(self._for_each_input(first.free, each) for each in later)
        return replace(first, swings=self._problem.input_swing, stepped=stepped)

    def with_startup(self, responses: Recorded, test: Test) -> Recorded:
        return self._with_startup(responses, [test])


class StepResponses(Source):
    method = "step responses"
    evidence = (
        "At each, a model follows the measured step responses, and what it misses beyond their "
        "rounding is in the bound. A whole run that sweeps the inputs agrees with it."
    )

    def __init__(self, problem: Problem, oracle: Oracle) -> None:
        super().__init__(problem, oracle)
        self._rng = problem.rng("sweeps at sites")
        self._lag: int | None = None
        self._sweeps = list[Sweeps]()
        """Of each site that was measured to be checked."""

    def stage(self, name: str, sites: int, *, checked: bool) -> Stage:
        responses = 1 + (1 + (self._lag or 0)) * self.problem.input_size
        runs = sites * (1 if self.thrifty and not (checked or self._lag) else responses + checked)
        return Stage(name, runs * self.problem.horizon, f"{sites} parameter values", runs)

    def measure(self, values: dict[str, float], aim: Aim | None, *, checked: bool) -> Site:
        bench = self._bench(values)
        responses = self._responses(bench)
        if not checked:
            return self._site(values, responses)
        self._sweeps.append(Sweeps.of(self.problem, responses.of(slice(None))))
        noise = max(self.problem.horizon // 8, LONGEST_STARTUP)  # enough to show start-up steps
        signal = self._sweeps[-1].drawn(self.problem.horizon, noise, self._rng, self.visited)
        (run,) = self.runs([(values, signal)])
        if self._lag is None:
            test = Test(f"{SWEEP} at {where(values)}", run, longest_dwell(self.problem))
            responses = bench.with_startup(responses, test)
            self._lag = responses.lag
        self.compare(site := self._site(values, responses), SWEEP, run)
        return site

    def train(self, places: list[dict[str, float]], aim: Aim) -> list[Site]:
        if not self.thrifty:
            return super().train(places, aim)
        runs = self.sweep(places, math.ceil(TRAINING * self.problem.horizon))
        return [self._from(*each, aim) for each in zip(places, runs, strict=True)]

    def sweep(self, places: list[dict[str, float]], steps: int) -> list[Run]:
        """One run at each, which starts with `noisy_steps` of independent and even noise."""
        noise, rng = noisy_steps(self.problem), self._rng
        like = [self._sweeps[each] for each in rng.integers(len(self._sweeps), size=len(places))]
        signals = [each.drawn(steps, noise, rng) for each in like]
        return self.runs([*zip(places, signals, strict=True)])

    def completed(self, values: dict[str, float], run: Run) -> Site:
        """The checked site where this run was made. The run is its test."""
        site = self._site(values, self._responses(self._bench(values)))
        self.compare(site, SWEEP, run)
        return replace(site, run=run)

    def _from(self, values: dict[str, float], run: Run, aim: Aim) -> Site:
        """If the run alone gives no linear model, the solver hides states or is not linear."""
        problem = self.problem
        if not self._lag and (found := identified(problem, values, run)):
            site, missed = found
            beyond = missed * (missed > BEND * watched(problem, site.rounding))
            if aim.excess(reached(longest_dwell(problem) * beyond)) <= 1:
                return site
        return self.completed(values, run)

    def _bench(self, values: dict[str, float]) -> Bench:
        return Bench(self.problem, self.oracle, self.problem.box, values)

    def _responses(self, bench: Bench) -> Recorded:
        responses = bench.responses(self._lag or 0)
        start = responses.free[0, : self.problem.size]
        if self._lag is None:  # the solver may have a start of its own
            self.problem = replace(self.problem, reference=start.copy())
        if (start != self.problem.reference).any():
            raise Refused("The solver's initial state changes with its parameters.")
        for run in (responses.free, *responses.stepped[0]):
            self.visit(run[:])
        return responses

    def _site(self, values: dict[str, float], responses: Measured) -> Site:
        problem = self.problem
        model = realise(responses, 0 * responses.rounding, len(problem.output_rows))
        misfit = watched(problem, model.misfit)
        coarser = coarsening(problem, Findings(responses, problem.box, [], self.noise))
        return Site(
            values,
            step_courses(model.operators, problem.horizon),
            model.basis[: problem.size].T,
            model.misfit / DOUBTS / (2 / 3) ** 0.5,  # the rounding that would explain the misfit
            np.array([watched(problem, coarser * responses.rounding), misfit, 0 * misfit]),
        )
