"""The stages of learning a polynomial model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Vector
from romcert.errors import OutOfReach
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import calibration, screening
from romcert.learning.polynomial.cost import companion_rank
from romcert.learning.polynomial.frames import Modes, Projected
from romcert.learning.polynomial.learner import Learner
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.selection import (
    Candidate,
    Unstable,
    is_poor,
    rollout,
)
from romcert.learning.provenance import curves
from romcert.learning.ranks import (
    candidate_ranks,
    error_goal,
    unreachable,
)
from romcert.model import Model
from romcert.model.certificates import Certificate, Uncertified
from romcert.model.certificates.statistical import Companion
from romcert.model.dynamics.polynomial import Operators

ATTEMPTS = 4
"""Ranks to try, unless the job fixes one. Each costs the queries of a whole model."""
DEFAULT_RANK_LIMIT = 20
"""A quadratic model of this rank has 250 unknowns, which a few hundred queries fix."""
FAR_OFF = 0.05
"""A relative error that is worth the solver steps of another rank."""


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Model
    error: float
    """The largest on the recorded runs, as a share of how far they move."""
    exact: bool


def learn(problem: PolynomialProblem, oracle: Oracle, diagnosis: Diagnosis) -> Model:
    oracle.begin("recording runs")
    learner = Learner(problem, oracle, diagnosis)
    oracle.begin("sampling")
    model = within_tolerance(learner.modes, runs := learner.runs, learner.fit)
    needed = calibration.fewest_runs(problem.coverage)
    remedy = f"For a statistical one, give {needed} or more `calibration` signals or a family."
    certificate: Certificate = Uncertified(reason=remedy)
    if problem.calibration:
        oracle.begin("learning the companion")
        richer = _companion(learner, model, runs)
        oracle.begin("calibrating")
        certificate = calibration.calibrate(problem, oracle, model, richer, diagnosis.report)
    diagnosis.recheck(oracle)
    return replace(model, certificate=certificate)


def within_tolerance(modes: Modes, runs: list[Projected], fit: Callable[[int], Candidate]) -> Model:
    sizing = modes.problem.sizing
    ranks = candidate_ranks(sizing, modes.values, modes.rest)

    def fitted(rank: int) -> Fitted:
        return _assemble(modes, runs, fit(rank))

    if (goal := error_goal(sizing)) is None:
        return fitted(ranks[0]).model
    # A model's error is seldom below twice that of the projection.
    limit = goal / 2
    ranks = ranks if sizing.tolerance else ranks[:DEFAULT_RANK_LIMIT]
    rank = next((n for n in ranks if runs and _projection_error(runs, n) <= limit), ranks[-1])
    if not sizing.tolerance:
        return _best_within_reach(fitted, runs, rank)
    found = [fitted(rank)]
    while found[-1].error > sizing.tolerance:
        if len(found) == ATTEMPTS or rank == ranks[-1]:
            best, cause = min(found, key=lambda each: each.error), "the model's `degree` or `lag`"
            raise unreachable(sizing, cause, best.error, best.model.rank)
        # A quarter more, as a quarter less below, changes the error visibly within `ATTEMPTS`.
        found.append(fitted(rank := min(ranks[-1], rank + 1 + rank // 4)))
    return found[-1].model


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
        poor = last.error > FAR_OFF and is_poor(last.error, _projection_error(runs, rank))
        if last.exact or not poor:
            break
    return min(found, key=lambda each: each.error).model


def _projection_error(runs: list[Projected], rank: int) -> float:
    distance = max(np.linalg.norm(r.coordinates - r.coordinates[0], axis=1).max() for r in runs)
    return float(np.sqrt(max(run.missed(rank).max() for run in runs)) / (distance or 1))


def _with_fixed(problem: PolynomialProblem, operators: Operators) -> Operators:
    return operators.with_fixed(tuple(each for each in problem.parameters if each.low == each.high))


def _assemble(modes: Modes, runs: list[Projected], chosen: Candidate) -> Fitted:
    problem, frame = modes.problem, modes.frame(chosen.operators.rank)
    model = problem.model(frame, _with_fixed(problem, chosen.operators))
    measured = [_errors(problem, model, run.recording) for run in runs if run.inputs is not None]
    distance = max((moved for _, moved in measured), default=0) or 1
    worst = max((errors for errors, _ in measured), key=np.max, default=np.zeros(1))
    error = min(1e100, worst.max() / distance)  # JSON holds no infinity
    # A dozen ranks, up to the companion's, draw a smooth curve in the report.
    ranks = np.unique(np.linspace(1, min(len(modes.rows), 2 * frame.rank), 12).astype(int)).tolist()
    by_rank = {"rank": ranks, "projection": [_projection_error(runs, n) for n in ranks if runs]}
    exact = chosen.exact and not problem.partial
    provenance = {
        "method": chosen.method,
        "exact": exact,
        "evidence": f"{chosen.evidence} {chosen.deficiency or ''}".strip(),
        "validation_error": error if measured else None,
        "ranks": by_rank if runs else None,
        "training": curves(problem.info.dt, error=worst) if measured else None,
    }
    return Fitted(replace(model, provenance=provenance), error, exact)


def _errors(problem: PolynomialProblem, model: Model, recording: Recording) -> tuple[Vector, float]:
    """The error at each step, in the user's variables, and the farthest that the run moves."""
    assert recording.inputs is not None
    start, inputs = next(recording.chunks())[0], recording.inputs
    reduced = rollout(model.operators, model.start(start), inputs, recording.parameters, model.dt)
    if np.isinf(reduced[-1]).any():
        return np.full(len(reduced), np.inf), 0.0
    errors, moved, done = np.empty(len(reduced)), 0.0, 0
    for states in recording.chunks():
        rows = slice(done, done := done + len(states))
        errors[rows] = problem.norm(states - model.frame.expand(reduced[rows]))
        moved = max(moved, float(problem.norm(states - start).max()))
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf), moved


def _companion(learner: Learner, model: Model, runs: list[Projected]) -> Companion:
    """A richer model. If none is stable, the model itself: the bound is then constant in time."""
    problem, modes = learner.problem, learner.modes
    rank = companion_rank(learner.families, model.rank, model.input_size, len(modes.rows))
    operators = model.operators
    for each in sorted({rank, (rank + model.rank + 1) // 2} - {model.rank}, reverse=True):
        with suppress(Unstable):
            richer = _with_fixed(problem, learner.fit(each).operators)
            if screening.is_as_stable(problem, model, modes.frame(richer.rank), richer):
                operators = richer
                break
    size = max((float(problem.norm(next(run.recording.chunks())).max()) for run in runs), default=1)
    return calibration.companion(problem, model, modes.frame(operators.rank), operators, size)
