"""Choose the runs that test superposition."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from romcert.arrays import Matrix
from romcert.learning.affine.sweep import LEVELS
from romcert.learning.oracle import Oracle
from romcert.learning.problem import Problem
from romcert.learning.responses import signals
from romcert.learning.responses.frontier import Frontier
from romcert.learning.responses.measured import Responses

TESTS, FEW_INPUTS = 4, 2
"""Runs that test the responses. Those of few inputs see little of the range, and get one more."""
FAR, FURTHER_TESTS = 0.05, 4
"""If the planned tests leave this share of an entry's range unreached, up to so many more follow.
They cannot be enough for every solver: in a vibrating one, each entry has its own worst input."""
QUICK, QUICK_TESTS = 0.1, 40
"""If a run takes under so many seconds, so many more go to the ends of all gauges, and between."""


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    inputs: Matrix
    dwell: float | None = None
    """How many times more than this run another can err from the same cause, if that is known."""


def planned_tests(problem: Problem) -> int:
    inputs = problem.info.input_size
    return TESTS + (inputs <= FEW_INPUTS) if inputs else 1


class Trials:
    """For inputs in `box`. A resumed job gets the same signals."""

    def __init__(self, problem: Problem, oracle: Oracle, box: Matrix) -> None:
        self._problem, self._oracle, self._box = problem, oracle, box

    def planned(self, responses: Responses, frontier: Frontier) -> list[Trial]:
        problem, box, steps = self._problem, self._box, self._problem.horizon
        own = [] if problem.any_input else [each.inputs[:steps] for each in problem.training]
        named = [(f"training input {index}", signal) for index, signal in enumerate(own)]
        if not box.size:
            return [Trial(*each) for each in named[:1]]
        count, rng = planned_tests(problem), problem.rng("tests of superposition")

        def wanted() -> Iterator[tuple[str, Matrix]]:
            """Most telling first."""
            extremes = (("an extreme input", each) for each in frontier.extremes(pairs=True))
            yield from named[:1]
            yield "random levels", signals.levels(box, steps, rng)
            yield next(extremes, None) or ("pulses", signals.pulses(box, steps, rng))
            yield "a ramp", signals.ramp(box, steps, rng)
            yield from islice(extremes, 1)
            yield from named[1:2]
            yield from extremes
            while True:
                yield "random levels", signals.levels(box, steps, rng)

        chosen = self._pinned(islice(wanted(), count - 1))
        # A little shorter, which pays for the launches that measured the solver's cost.
        quiet, dwell = signals.quiet(responses, box, steps - steps // 8)
        return [*chosen, Trial("tiny inputs", self._oracle.pin(quiet), dwell)]

    def further(self, frontier: Frontier) -> list[Trial]:
        """For the ends that are still unreached, as far as the solver's cost allows."""
        oracle, horizon = self._oracle, self._problem.horizon
        quick = oracle.decided(
            "quick runs", lambda: oracle.seconds / oracle.steps * horizon < QUICK
        )
        extremes = frontier.extremes(pairs=True) if quick else frontier.extremes(FAR, pairs=False)
        most = min(QUICK_TESTS if quick else FURTHER_TESTS, oracle.steps_left / horizon)
        named = chain(
            (("an extreme input", each) for each in extremes), self._finer() if quick else ()
        )
        return self._pinned(islice(named, int(most)))

    def _finer(self) -> Iterator[tuple[str, Matrix]]:
        """As many levels of each input as re-projection tests, and then ever more slow runs."""
        steps, rng = self._problem.horizon, self._problem.rng("finer tests")
        if self._box.size:
            count = -(-LEVELS // steps)
            for each in np.split(signals.levels(self._box, count * steps, rng), count):
                yield "random levels", each
            ramp = signals.ramp(self._box, steps, rng)
            yield from (("a ramp", each) for each in (ramp, ramp[::-1]))
            while True:
                yield "a ramp", signals.approach(self._box, steps, rng)

    def _pinned(self, named: Iterator[tuple[str, Matrix]]) -> list[Trial]:
        return [Trial(name, self._oracle.pin(signal)) for name, signal in named]
