"""The stages of learning a polynomial model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from romcert.errors import OutOfReach
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.ledger import OutOfSteps
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import calibration, screening
from romcert.learning.polynomial.cost import DEFAULT_RANK_LIMIT, calibrating, companion_rank
from romcert.learning.polynomial.delivery import FAR_OFF, Contender, delivered
from romcert.learning.polynomial.frames import Modes, Projected, projection_curve, projection_error
from romcert.learning.polynomial.learner import Learner
from romcert.learning.polynomial.measured import Measured, measure
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.selection import (
    Candidate,
    Unstable,
    is_poor,
)
from romcert.learning.ranks import (
    candidate_ranks,
    error_goal,
    unreachable,
)
from romcert.model import Model
from romcert.model.certificates.shape import Shape
from romcert.model.certificates.statistical import Companion
from romcert.model.dynamics.polynomial import Operators

ATTEMPTS = 4
"""Ranks to try, unless the job fixes one. Each costs the queries of a whole model."""


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Model
    error: float
    """The largest on the recorded runs, as a share of how far they move."""
    exact: bool


def learn(problem: PolynomialProblem, oracle: Oracle, diagnosis: Diagnosis) -> Model:
    with oracle.keeping_to(oracle.steps_left - calibrating(problem).steps):
        oracle.begin("recording runs")
        learner = Learner(problem, oracle, diagnosis)
        oracle.begin("sampling")
        found = contender(learner)
    return delivered(problem, oracle, found, diagnosis)


def contender(learner: Learner, *, strict: bool = True) -> Contender:
    problem = learner.problem
    model = within_tolerance(learner.modes, learner.runs, learner.fit, strict=strict)
    columns = 1 + len(problem.output_rows)
    return Contender(
        model,
        trained=_measured(problem, model, learner.training),
        unseen=_measured(problem, model, learner.validation),
        companion=lambda: (_companion(learner, model), Shape.plain(np.zeros(columns))),
        remedy="A higher `max_steps`, more training runs, or another `rank` or `degree` may help.",
    )


def _measured(problem: PolynomialProblem, model: Model, runs: list[Projected]) -> Measured | None:
    driven = [run.recording for run in runs if run.inputs is not None]
    return measure(problem, model, driven) if driven else None


def within_tolerance(
    modes: Modes, runs: list[Projected], fit: Callable[[int], Candidate], *, strict: bool = True
) -> Model:
    """If it is `strict`, a tolerance that steps cannot buy is refused."""
    sizing = modes.problem.sizing
    ranks = candidate_ranks(sizing, modes.values, modes.rest)

    def fitted(rank: int) -> Fitted:
        return assemble(modes, runs, fit(rank))

    if (goal := error_goal(sizing)) is None:
        return fitted(ranks[0]).model
    # A model's error is seldom below twice that of the projection.
    limit = goal / 2
    ranks = ranks if sizing.tolerance else ranks[:DEFAULT_RANK_LIMIT]
    rank = next((n for n in ranks if runs and projection_error(runs, n) <= limit), ranks[-1])
    if not sizing.tolerance:
        return _best_within_reach(fitted, runs, rank)
    found = [fitted(rank)]
    with suppress(OutOfSteps, *[Unstable] * (not strict)):
        while found[-1].error > sizing.tolerance and len(found) < ATTEMPTS and rank < ranks[-1]:
            # A quarter more, as a quarter less below, changes the error visibly within `ATTEMPTS`.
            found.append(fitted(rank := min(ranks[-1], rank + 1 + rank // 4)))
        if strict and (best := min(found, key=_error)).error > sizing.tolerance:
            raise unreachable(sizing, "the model's `degree` or `lag`", best.error, best.model.rank)
    return min(found, key=_error).model


def _error(fitted: Fitted) -> float:
    return fitted.error


def _best_within_reach(fitted: Callable[[int], Fitted], runs: list[Projected], top: int) -> Model:
    """Smaller models are easier to fit, so go down from a rank that gives a poor one."""
    found = list[Fitted]()
    ranks = sorted({max(1, round(top * 0.75**attempt)) for attempt in range(ATTEMPTS)})
    for rank in reversed(ranks):
        try:
            found.append(last := fitted(rank))
        except OutOfReach as failure:
            if not found and (rank == ranks[0] or not isinstance(failure, Unstable)):
                raise
            continue
        poor = last.error > FAR_OFF and is_poor(last.error, projection_error(runs, rank))
        if last.exact or not poor:
            break
    return min(found, key=_error).model


def _with_fixed(problem: PolynomialProblem, operators: Operators) -> Operators:
    return operators.with_fixed(tuple(each for each in problem.parameters if each.low == each.high))


def assemble(modes: Modes, runs: list[Projected], chosen: Candidate) -> Fitted:
    problem, frame = modes.problem, modes.frame(chosen.operators.rank)
    model = problem.model(frame, _with_fixed(problem, chosen.operators))
    measured = _measured(problem, model, runs)
    exact = chosen.exact and not problem.partial
    provenance = {
        "method": chosen.method,
        "exact": exact,
        "evidence": f"{chosen.evidence} {chosen.deficiency or ''}".strip(),
        "ranks": projection_curve(runs, frame.rank),
    }
    return Fitted(replace(model, provenance=provenance), measured.share if measured else 0, exact)


def _companion(learner: Learner, model: Model) -> Companion:
    """A richer model. If none is stable, the model itself: the bound is then constant in time."""
    problem, modes = learner.problem, learner.modes
    rank = companion_rank(learner.families, model.rank, model.input_size, len(modes.rows))
    operators = model.operators
    for each in sorted({rank, (rank + model.rank + 1) // 2} - {model.rank}, reverse=True):
        with suppress(Unstable, OutOfSteps):
            richer = _with_fixed(problem, learner.fit(each).operators)
            if screening.is_as_stable(problem, model, modes.frame(richer.rank), richer):
                operators = richer
                break
    return calibration.companion(
        problem, model, modes.frame(operators.rank), operators, learner.runs
    )
