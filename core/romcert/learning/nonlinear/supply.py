"""Runs beyond those that the job lists: for the solver to make, or for a model to rehearse."""

from dataclasses import dataclass, replace

import numpy as np

from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import recordings
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.scenarios import Experiment
from romcert.signals import Family

REHEARSED_STEPS, FEWEST_REHEARSALS, MOST_REHEARSALS = 60_000, 8, 400
"""A model takes so many steps in a fraction of a second. Short runs cost more in calls."""
MOST_RUNS = 256
"""One fit holds only a few steps of each of these, so more would teach it nothing."""


@dataclass(frozen=True, eq=False)
class Runs:
    kept: list[Recording]
    left_out: list[Recording]
    """Models are chosen by these, and not fitted to them."""

    def __len__(self) -> int:
        return len(self.kept) + len(self.left_out)

    def with_some_left_out(self) -> "Runs":
        """Every third run from the second on, unless there are others."""
        if self.left_out:
            return self
        return Runs([run for i, run in enumerate(self.kept) if i % 3 != 1], self.kept[1::3])


class Supply:
    """New signals of the `families` or, without one, blends of the job's own.

    None is a calibration run's.
    """

    def __init__(self, problem: PolynomialProblem, oracle: Oracle, families: list[Family]) -> None:
        self._problem, self._oracle, self.families = problem, oracle, families
        self._for_solver, self._for_models = problem.rng("further runs"), problem.rng("rehearsals")
        self._length = max((each.steps or problem.horizon for each in families), default=1)

    def affordable(self, steps: float, runs: Runs) -> int:
        return int(min(steps // self._length, MOST_RUNS - len(runs))) if self.families else 0

    def record(self, count: int) -> list[Recording]:
        self._oracle.begin("recording runs")
        runs = self._drawn(count, self._for_solver) if count > 0 else []
        pinned = [replace(run, inputs=self._oracle.pin_bits(run.inputs)) for run in runs]
        return recordings.record(self._oracle, pinned)

    def rehearsals(self) -> list[Experiment]:
        count = REHEARSED_STEPS // self._problem.horizon
        return self._drawn(min(max(count, FEWEST_REHEARSALS), MOST_REHEARSALS), self._for_models)

    def _drawn(self, count: int, rng: np.random.Generator) -> list[Experiment]:
        runs = self._of_families(count, rng) if self.families else self._blends(count, rng)
        return recordings.drawn(self._problem, runs, rng)

    def _of_families(self, count: int, rng: np.random.Generator) -> list[Experiment]:
        """Each family has the share that it has in the job."""
        problem, weights = self._problem, np.array([each.count for each in self.families])
        shares = zip(self.families, rng.multinomial(count, weights / weights.sum()), strict=True)
        more = [each.model_copy(update={"count": int(share)}) for each, share in shares if share]
        runs = problem.resolver.runs(more, "inputs", problem.training, rng)
        return [runs[index] for index in rng.permutation(count)]

    def _blends(self, count: int, rng: np.random.Generator) -> list[Experiment]:
        training = self._problem.training

        def blend(first: int, second: int) -> Experiment:
            run, other = training[first], training[second].inputs
            shifted = other[(rng.integers(len(other)) + np.arange(len(run.inputs))) % len(other)]
            return replace(run, inputs=run.inputs + rng.random() * (shifted - run.inputs))

        return [blend(*pair) for pair in rng.integers(len(training), size=(count, 2))]
