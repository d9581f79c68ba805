"""Choose the runs that test superposition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np
from numpy.random import Generator

from romcert.arrays import Matrix
from romcert.learning.affine.design import LEVELS
from romcert.learning.oracle import Oracle
from romcert.learning.problem import Problem
from romcert.learning.responses import signals
from romcert.learning.responses.frontier import Frontier
from romcert.learning.responses.measured import Measured
from romcert.learning.responses.tours import Tours

TESTS, FEW_INPUTS = 4, 2
"""Runs that test the responses. Few inputs mix into few levels of the state, and get a ramp too."""
FAR, FURTHER_TESTS = 0.05, 4
"""If the planned tests leave this share of an entry's range unreached, up to so many more follow.
They cannot be enough for every solver: in a vibrating one, each entry has its own worst input."""
WORTH = 0.015
"""A slow solver gets more as long as a run gains so much. What is left then is spread thinly over
many patterns of load, and about as large in all."""
QUICK, MOST_TESTS = 0.1, 40
"""No solver gets more further tests. One whose run takes under so many seconds gets them all."""


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    inputs: Matrix
    dwell: float | None = None
    """How many times more than this run another can err from the same cause, if that is known."""


def planned_tests(problem: Problem) -> int:
    inputs = problem.info.input_size
    return TESTS + (inputs <= FEW_INPUTS) if inputs else 1


def worthwhile(frontier: Frontier, box: Matrix, rng: Generator) -> Iterator[Matrix]:
    """Runs between the corners of `box`, as long as the best one found is `WORTH` making."""
    if box.size:
        tours = Tours(frontier, box, rng)
        while frontier.gain(signal := tours.together(tours.corners)[0]) >= WORTH:
            frontier.expect(signal)
            yield signal


class Trials:
    """For inputs in `box`. A resumed job gets the same signals."""

    def __init__(self, problem: Problem, oracle: Oracle, box: Matrix) -> None:
        self._problem, self._oracle, self._box = problem, oracle, box

    def planned(self, responses: Measured, frontier: Frontier) -> list[Trial]:
        problem, box, steps = self._problem, self._box, self._problem.horizon
        own = [] if problem.any_input else problem.training[:1]
        named = [("a training input", each.inputs[:steps]) for each in own]
        if not box.size:
            return [Trial(*each) for each in named]
        for _, signal in named:
            frontier.expect(signal)
        tours = Tours(frontier, box, problem.rng("tests of superposition"))
        kinds = [("a ramp", tours.ramp)] * (box.shape[1] <= FEW_INPUTS)
        kinds += [("random levels", tours.levels)]
        kinds += [("an extreme input", tours.corners)] * (2 - len(named))
        names, designs = zip(*kinds, strict=True)
        chosen = self._pinned([*named, *zip(names, tours.together(*designs), strict=True)])
        # A little shorter, which pays for the launches that measured the solver's cost.
        quiet, dwell = signals.quiet(responses, box, steps - steps // 8)
        return [*chosen, Trial("tiny inputs", self._oracle.pin(quiet), dwell)]

    def further(self, frontier: Frontier) -> list[Trial]:
        """For the ends that are still unreached, as far as the solver's cost allows."""
        oracle, horizon = self._oracle, self._problem.horizon
        quick = oracle.decided(
            "quick runs", lambda: oracle.seconds / oracle.steps * horizon < QUICK
        )
        named = self._thorough(frontier) if quick else self._sparing(frontier)
        return self._pinned(islice(named, int(min(MOST_TESTS, oracle.steps_left / horizon))))

    def _sparing(self, frontier: Frontier) -> Iterator[tuple[str, Matrix]]:
        entries = islice(frontier.extremes(FAR, pairs=False), FURTHER_TESTS)
        rest = worthwhile(frontier, self._box, self._problem.rng("further tests"))
        return (("an extreme input", each) for each in chain(entries, rest))

    def _thorough(self, frontier: Frontier) -> Iterator[tuple[str, Matrix]]:
        """The ends, as many levels of each input as re-projection tests, and then slow runs."""
        box, steps, rng = self._box, self._problem.horizon, self._problem.rng("finer tests")
        yield from (("an extreme input", each) for each in frontier.extremes(pairs=True))
        if box.size:
            count = -(-LEVELS // steps)
            for each in np.split(signals.levels(box, count * steps, rng), count):
                yield "random levels", each
            ramp = signals.ramp(box, steps, rng.choice([-1, 1], box.shape[1]))
            slow = chain((ramp, ramp[::-1]), (signals.approach(box, steps, rng) for _ in repeat(0)))
            skipped = frontier.between()
            for signal in slow:
                frontier.expect(signal)
                yield "a ramp", signal
                yield from (("a skipped level", each) for each in islice(skipped, 1))

    def _pinned(self, named: Iterable[tuple[str, Matrix]]) -> list[Trial]:
        return [Trial(name, self._oracle.pin(signal)) for name, signal in named]
