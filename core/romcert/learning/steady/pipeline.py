"""Solve where the doubt is largest, until a test at unseen points confirms the aim."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Vector
from romcert.errors import OutOfReach
from romcert.learning.aims import POOR
from romcert.learning.findings import Report
from romcert.learning.oracle import Oracle
from romcert.learning.problem import Problem
from romcert.learning.steady.checks import repeat_first
from romcert.learning.steady.draft import Draft
from romcert.learning.steady.solves import ALL_CORNERS, Asker, Solves, candidates, first_points
from romcert.model import Model
from romcert.model.certificates import Assumption, SteadyCertificate
from romcert.model.steady import evaluate

METHOD = "kernel interpolation of adaptive solves"
SAMPLING, TESTING = "sampling the range", "testing unseen points"
CONFIDENCE = 0.95
"""That the tests would find a bound which covers less than it says. The customary level."""
SPENT_RISK = 0.8
"""Each test takes this share of the risk that is left, since most jobs need only the first."""
ORDER = 5
"""A smooth solution's error falls about as this power of the solves. That sizes the next batch."""
LEAST_GROWTH, MOST_GROWTH = 0.05, 0.25
"""Of the solves, in one batch. Less would idle replicas, and more would outrun the kernel's fit."""
STALL = 0.8
"""If thrice the solves leave this share of the doubt, halving it would take thirty times more."""
SETTLED = 120
"""Solves before a stall counts. The doubt of a quarter as many may not have met a kink yet."""
USUAL_FACTOR = 3.5
"""Bound ÷ doubt, which tests seldom exceed. It only decides when one is worth its solves. A failed
test costs half as many again, which at 2.5 outweighs the few solves that the draft saves."""


@dataclass(frozen=True)
class Budget:
    coverage: float
    solves: int
    """The most in all."""

    def tests(self, attempt: int) -> int:
        """A bound that covers less passes so many random tests only with this attempt's risk."""
        risk = (1 - CONFIDENCE) * SPENT_RISK * (1 - SPENT_RISK) ** attempt
        return math.ceil(math.log(risk) / math.log(self.coverage))

    def room(self, drafted: int, attempt: int) -> int:
        """Solves that a draft may still take, beside its tests and the one repeat."""
        return self.solves - drafted - self.tests(attempt) - 1


@dataclass(frozen=True, eq=False)
class Attempt:
    draft: Draft
    tests: int
    """The number that it needs."""
    stalled: bool


def learn(oracle: Oracle, budget: Budget) -> Model:
    problem, rng, asker = oracle.problem, oracle.problem.rng("tests"), Asker(oracle)
    oracle.begin(SAMPLING)
    first = asker.at(first_points(len(problem.varied), problem.rng("first solves")))
    report, repeat = repeat_first(asker, first)
    report.require_fit()
    tests = Solves(first.points[:0], first.states[:0], first.failures[:0])
    for attempt in _attempts(asker, budget, first, repeat):
        oracle.begin(TESTING)
        drawn = rng.uniform(-1, 1, (attempt.tests - tests.tried, len(problem.varied)))
        tests += asker.at(drawn, test=True)
        model = _certified(draft := attempt.draft, tests, budget.coverage, report)
        if ((largest := _largest_bounds(draft, model)) <= draft.limits).all():
            break
    sizes = map("{:.3g} for {}".format, largest[:9], _subjects(problem))
    record = {
        "method": METHOD,
        "checks": report.to_tree(),
        "largest_bounds": largest.tolist(),
        "evidence": f"Across the range, about {', '.join(sizes)}.",
    }
    return replace(model, provenance=record, shortfall=_shortfall(attempt, largest, oracle.steps))


def _attempts(asker: Asker, budget: Budget, solves: Solves, repeat: Solves) -> Iterator[Attempt]:
    """The drafts that look good enough to test, and the last.

    Nothing here sees a test solve. That is why later drafts may use the same ones again.
    """
    oracle, problem = asker.oracle, asker.oracle.problem
    rng, attempt, excesses = problem.rng("candidates"), 0, dict[int, float]()

    def room_left() -> int:
        """Once solves fail, a batch of tests may have to be asked twice."""
        twice = len(solves.failures) and problem.info.concurrency > 1
        return budget.room(oracle.spent[SAMPLING], attempt) - budget.tests(attempt) * bool(twice)

    while True:
        draft = Draft.of(problem, solves, repeat)
        watched = draft.bounded(candidates(len(problem.varied), rng))
        excess = float(USUAL_FACTOR * (draft.doubts(watched) / draft.limits).max())
        excesses[len(solves)] = excess
        stalled = len(solves) >= SETTLED and _has_stalled(excesses, len(solves))
        last = stalled or room_left() <= 0
        if excess <= 1 or last:
            yield Attempt(draft, budget.tests(attempt), stalled)
            attempt += 1
        if last or (room := room_left()) <= 0:
            return
        growth = np.clip(excess ** (1 / ORDER) - 1, LEAST_GROWTH, MOST_GROWTH)
        batch = min(room, len(watched), math.ceil(growth * len(solves)))
        oracle.planned = solves.tried + batch + budget.tests(attempt) + 1
        oracle.begin(SAMPLING)
        solves += asker.at(draft.most_doubted(watched, batch))


def _has_stalled(excesses: dict[int, float], solves: int) -> bool:
    """Whether it is hardly nearer its aim than with a quarter to a half of these solves."""
    earlier = [excess for count, excess in excesses.items() if solves / 4 < count <= solves / 2]
    return bool(earlier and excesses[solves] >= STALL * np.median(earlier))


def _certified(draft: Draft, tests: Solves, coverage: float, report: Report) -> Model:
    solves, problem = draft.solves + tests, draft.problem
    failed = (np.abs(solves.failures) > 1 - 1e-9).all(axis=1).any()
    corners = ", and every corner" * (len(problem.varied) <= ALL_CORNERS and not failed)
    assumptions = (
        Assumption("A solve depends on its parameters alone.", report["repeatability"].detail),
        Assumption(
            "The test solves were drawn at random, and had no part in the draft that they tested.",
            f"The bound covers all {len(tests)}, the draft's own {len(draft.solves)}{corners}.",
        ),
    )
    certificate = SteadyCertificate(
        assumptions=assumptions,
        parameters=problem.parameters,
        doubt=draft.doubt,
        draft=draft.interpolant.weights,
        # Below 1, the bound would not cover the round-off that the doubt holds.
        factor=max(1.0, draft.score(solves)),
        coverage=coverage,
        confidence=CONFIDENCE,
        failures=solves.failures,
    )
    return replace(draft.model(draft.through(solves)), certificate=certificate)


def _largest_bounds(draft: Draft, model: Model) -> Vector:
    watched = candidates(len(draft.problem.varied), draft.problem.rng("largest bounds"))
    _, bounds = evaluate(model, model.certificate, watched)
    assert bounds is not None
    return np.asarray(bounds.max(axis=0, where=bounds < np.inf, initial=0))


def _subjects(problem: Problem) -> list[str]:
    return ["the state", *(each.label for each in problem.system.outputs)]


def _shortfall(attempt: Attempt, largest: Vector, solves: int) -> str | None:
    """If a default aim is missed badly, why. A job that misses a stated one fails."""
    problem, aim = attempt.draft.problem, attempt.draft.modes.aim
    cause = (
        "More solves hardly lower it, so the answers may scatter or jump. Tighten the solver's "
        "tolerances, print more digits, or narrow the ranges."
        if attempt.stalled
        else "The budget of solves is spent. Raise `max_steps`, or narrow the ranges."
    )

    def missed(limits: Vector) -> str | None:
        excess = largest / limits
        if excess[worst := int(excess.argmax())] <= 1:
            return None
        return (
            f"After {solves:,} solves, the bound of {_subjects(problem)[worst]} reaches "
            f"{largest[worst]:.3g}, which is {excess[worst]:.2g} times {limits[worst]:.3g}. {cause}"
        )

    state = aim.limits.state if problem.sizing.tolerance else np.inf
    if reason := missed(np.append(state, aim.limits.worst_outputs)):
        raise OutOfReach(f"The tolerance is unreachable. {reason}")
    poor = POOR * np.append(aim.motion.state, aim.motion.outputs)
    return None if problem.sizing.rank else missed(np.maximum(attempt.draft.limits, poor))
