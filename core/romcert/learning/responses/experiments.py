"""Measure a solver's step responses, and test on fresh runs that they add up."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.learning.faint import FAINT
from romcert.learning.noise import SAFETY, TOLERATED, is_single
from romcert.learning.oracle import Oracle
from romcert.learning.probing import BEND
from romcert.learning.problem import Problem
from romcert.learning.responses.frontier import Frontier
from romcert.learning.responses.measured import DOUBTS, Measured, Recording, rounding_of
from romcert.learning.responses.recorded import Recorded, WithOutputs
from romcert.learning.responses.trials import MOST_TESTS, Trial, Trials, planned_tests
from romcert.learning.responses.watched import evenly, telling
from romcert.learning.route import NotLinear
from romcert.learning.scenarios import Experiment
from romcert.scratch import MEMORY, Scratch, Table

LONGEST_STARTUP = 4
"""Steps. Schemes of up to fifth order, and Rannacher's start, need no more."""
ENTRIES = 2000
"""The most evenly spaced entries whose ranges are watched."""


@dataclass(frozen=True, eq=False)
class Test:
    name: str
    run: Recording
    dwell: float | None = None
    """How many times more than this run another can err from the same cause, if that is known."""


@dataclass(frozen=True, eq=False)
class Findings:
    responses: Measured
    box: Matrix
    tests: list[Test]
    noise: Vector
    """Of each entry in any run, beyond its rounding."""
    gaps: tuple[float, float] | None = None
    """The largest share of its range that no run reached: of an entry, and of a difference."""


def planned_runs(problem: Problem) -> tuple[int, int]:
    """The responses, and the tests."""
    return 1 + problem.info.input_size, planned_tests(problem)


def further_runs(problem: Problem) -> int:
    """The most that start-up steps and unreached extremes can add."""
    return (LONGEST_STARTUP * problem.info.input_size + MOST_TESTS) * bool(problem.info.input_size)


class Laboratory:
    """Runs from the job's one initial state, for inputs in `box`. They are kept in `scratch`."""

    def __init__(
        self,
        problem: Problem,
        oracle: Oracle,
        box: Matrix,
        values: dict[str, float],
        scratch: Scratch = MEMORY,
    ) -> None:
        self._problem, self._oracle, self._box, self._values = problem, oracle, box, values
        self._scratch, self._base = scratch, np.clip(0.0, *box)
        low, high = box - self._base
        far = np.where(high >= -low, high, low)
        self._moving, self._swings = far != 0, np.where(far != 0, far, 1.0)

    def examine(self) -> Findings:
        self._oracle.begin("measuring step responses")
        responses, size = self._responses(), self._problem.size
        self._oracle.begin("testing superposition")
        trials = Trials(self._problem, self._oracle, self._box)
        planning = Frontier(responses, self._box, evenly(size, ENTRIES), np.full(size, np.inf))
        tests = self._tests(trials.planned(responses, planning))
        del planning  # two of them would double the memory
        responses = self._with_startup(responses, tests)
        # From what the solver really did, and now that its noise is known.
        strays = _strays(responses, tests)[:size]
        frontier = Frontier(responses, self._box, telling(responses, strays, ENTRIES), strays)
        for test in tests:
            frontier.visit(test.run.values)
        self._oracle.begin("testing superposition")
        tests += self._tests(trials.further(frontier))
        noise = noise_of(responses, tests, size, self._carries(responses))
        return Findings(responses, self._box, tests, noise, frontier.gaps)

    def _responses(self) -> Recorded:
        runs = [run.values for run in self._run([self._step(None, 0), *self._steps(0)])]
        rounding = with_outputs(self._problem, rounding_of(runs, self._problem.size), rss=True)
        stepped = self._for_each_input(runs[0], runs[1:])
        return Recorded(self._base, self._swings, runs[0], (stepped,), rounding)

    def _carries(self, responses: Recorded) -> bool:
        """Short tests may not show that a run goes on from rounded states."""
        info, size = self._problem.info, self._problem.size
        last = [responses.free, *compress(responses.stepped[0], self._moving)][-1]
        blocks = (slice(each.start, min(each.stop, size)) for each in responses.blocks)
        return (info.restarts and not info.rollout) or all(is_single(last[1:, x]) for x in blocks)

    def _with_startup(self, responses: Recorded, tests: list[Test]) -> Recorded:
        """With the start-up steps that explain much of what the tests miss.

        Even a faint one is measured: taken for noise, it would hide a limit behind it.
        """
        size, tried = self._problem.size, [responses]
        held = sorted(map(_while_held, tests), key=_length)[-1:]
        responses.misses([test.run for test in held + tests])  # in one pass
        noise_of(responses, held, size)  # no start-up step explains a miss under held inputs
        missed, rounding = [_missed(responses, tests, size)], responses.rounding[:size].max()
        while missed[-1] > BEND * rounding:
            if (later := self._later_steps(tried[-1])) is None:
                break
            tried.append(replace(responses, stepped=(*tried[-1].stepped, later)))
            missed.append(_missed(tried[-1], tests, size))
            if 2 * missed[-1] > missed[-2] and _add_up(tried[-1], tests, size):
                break
        best = next(
            each for each, miss in zip(tried, missed, strict=True) if miss <= 2 * min(missed)
        )
        noise_of(best, tests, size)  # a nonlinear solver is spared the further tests
        return best

    def _later_steps(self, responses: Recorded) -> list[Table] | None:
        """The runs whose steps come one step later, unless their responses are the same."""
        start = responses.lag + 1
        if start > min(LONGEST_STARTUP, responses.horizon - 1) or not self._moving.any():
            return None
        self._oracle.begin("measuring start-up steps")
        signals = self._steps(start)
        sizes = responses.by_entry(lambda part: np.abs(part.steps[-1]).max(axis=1))
        strongest = int(sizes[self._moving].max(axis=1).argmax())
        (probe,) = self._run([signals.pop(strongest)], test=True)
        if not responses.misses([probe])[0].unexplained.any():
            return None
        runs = self._run(signals, test=True)
        runs.insert(strongest, probe)
        return self._for_each_input(responses.free, [run.values for run in runs])

    def _steps(self, start: int) -> list[Matrix]:
        return [self._step(int(index), start) for index in np.flatnonzero(self._moving)]

    def _step(self, index: int | None, start: int) -> Matrix:
        signal = np.tile(self._base, (self._problem.horizon, 1))
        if index is not None:
            signal[start:, index] = self._box[int(self._swings[index] > 0), index]
        return signal

    def _for_each_input(self, free: Table, stepped: list[Table]) -> list[Table]:
        """An input whose range is one value has no run of its own, and adds nothing."""
        runs = iter(stepped)
        return [next(runs) if moves else free for moves in self._moving]

    def _tests(self, trials: list[Trial]) -> list[Test]:
        runs = self._run([each.inputs for each in trials], test=True)
        return [Test(each.name, run, each.dwell) for each, run in zip(trials, runs, strict=True)]

    def _run(self, signals: list[Matrix], test: bool = False) -> list[Recording]:
        start, weights = self._problem.training[0].initial_state, self._problem.outputs
        wanted = [Experiment(each, start, self._values) for each in signals]
        runs = self._oracle.recorded(wanted, self._scratch, test=test)
        return [
            Recording(signal, states if weights is None else WithOutputs.of(states, weights))
            for signal, states in zip(signals, runs, strict=True)
        ]


def _while_held(test: Test) -> Test:
    """Up to the first change of its inputs."""
    inputs = test.run.inputs
    steps = int(np.append((inputs != inputs[0]).any(axis=1), True).argmax())
    return Test(test.name, Recording(inputs[:steps], test.run.values))


def _length(test: Test) -> int:
    return len(test.run.inputs)


def _missed(responses: Measured, tests: list[Test], size: int) -> float:
    misses = responses.misses([test.run for test in tests])
    return float(np.mean([each.unexplained[:size].max() for each in misses]))


def _strays(responses: Measured, tests: list[Test]) -> Vector:
    """The most that the noise of the responses adds to each range. Noise shows in every run."""
    misses = responses.misses([test.run for test in tests if not test.dwell])
    noise = np.min([each.unexplained for each in misses], axis=0) if misses else 0
    return np.asarray(responses.horizon * len(responses.swings) * (responses.rounding + noise))


def _add_up(responses: Measured, tests: list[Test], size: int) -> bool:
    with suppress(NotLinear):
        noise_of(responses, tests, size)
        return True
    return False


def with_outputs(problem: Problem, states: Floats, rss: bool = False) -> Floats:
    """The entries, and then the outputs. With `rss`, of errors that are independent."""
    if problem.outputs is None:
        return states
    outputs = np.sqrt(states**2 @ problem.outputs.T**2) if rss else states @ problem.outputs.T
    return np.concatenate([states, outputs], axis=-1)


def noise_of(responses: Measured, tests: list[Test], size: int, carries: bool = False) -> Vector:
    """What the bound must charge for each entry, so as to hold what superposition misses.

    Noise shows in every run, and is charged with the safety factor. What shows only in some is a
    feature that these runs merely passed, so it is charged as if a run stayed on it. If a solver
    `carries` its rounding from step to step, some input stalls each entry, whichever the tests did.
    Any miss beyond rounding may be a sign of that, also for the entries that show none.
    """
    if not tests:
        return 0 * responses.rounding
    misses = responses.misses([test.run for test in tests])
    missed = np.array([each.unexplained for each in misses])
    peaks = missed[:, :size].max(axis=1)
    # Noise in the responses adds up with the inputs' activity.
    activities = np.array([responses.activity(test.run.inputs)[-1] for test in tests])
    dwells, levels = np.array([test.dwell or 0 for test in tests]), peaks / activities
    usual, longest = levels[dwells == 0].min(initial=np.inf), max(SAFETY, responses.horizon)
    factors = np.where(dwells, dwells, np.where(levels <= BEND * usual, SAFETY, longest))
    # A solver that steps on from rounded states lets its rounding add up, and is linear still.
    allowed, motion = DOUBTS * responses.deviation, responses.motion[:size].max()
    charged = peaks * factors * (peaks > BEND * allowed[:size].max())
    if charged.max() > TOLERATED * motion:
        worst = int(charged.argmax())
        raise NotLinear(
            f"Under {tests[worst].name}, an entry differs by {peaks[worst]:.2g} from the sum of "
            "its step responses. The solver is not linear, or changes with time."
        )
    whole = np.where(missed > 0, missed + allowed, 0)  # what rounding excused may add up as well
    for row, test, miss in zip(whole, tests, misses, strict=True):
        if test.dwell:
            row[:size] = np.maximum(row[:size], miss.beyond_any_rounding[:size])
    noise: Vector = (whole * factors[:, None]).max(axis=0)
    if (plain := dwells == 0).any():
        # Noise in pascals must not hide a feature in metres, so a faint entry goes by its own.
        own = missed[plain] / activities[plain, None]
        features = (own > BEND * (own.min(axis=0) + allowed)) & (responses.motion < FAINT * motion)
        noise = np.maximum(noise, longest * (features * whole[plain]).max(axis=0))
    if carries or whole[:, :size].any():
        noise[:size] = np.maximum(noise, responses.carried)[:size]
    return noise
