"""The stages of learning a polynomial model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Vector
from romcert.errors import Diverged, OutOfReach
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.job import Job
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import (
    calibration,
    fits,
    markov,
    memory,
    recordings,
    screening,
    terms,
)
from romcert.learning.polynomial.frames import Modes, Projected, find_modes
from romcert.learning.polynomial.learner import Learner
from romcert.learning.polynomial.options import companion_rank
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.selection import Candidate, Judge, Unstable, is_poor
from romcert.learning.provenance import curves
from romcert.learning.ranks import DEFAULT_TOLERANCE, rank_for_energy
from romcert.model import Model
from romcert.model.certificates import Uncertified
from romcert.model.certificates.statistical import Companion
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs

ATTEMPTS = 4
"""Ranks to try, unless the job fixes one."""
DEFAULT_RANK_LIMIT = 20
FAR_OFF = 0.05
"""A relative error that is worth the solver steps of another rank."""


def learn(oracle: Oracle, diagnosis: Diagnosis) -> Model:
    job = oracle.job
    oracle.begin("recording runs")
    training, validation = _record(oracle, diagnosis)
    modes = find_modes(job, training)
    modes = replace(modes, rows=oracle.pin(modes.rows), reference=oracle.pin_bits(modes.reference))
    learner = Learner(oracle, diagnosis, modes, training, validation)

    oracle.begin("sampling")
    model = _within_tolerance(modes, learner.runs, training + validation, learner.fit)
    if not job.calibration:
        needed = calibration.fewest_runs(job.spec.coverage)
        remedy = f"For a statistical one, give {needed} or more `calibration` signals or a family."
        diagnosis.recheck(oracle)
        return replace(
            model, certificate=Uncertified(reason=f"{diagnosis.not_affine or ''} {remedy}".strip())
        )

    oracle.begin("learning the companion")
    richer = _companion(learner, model)
    oracle.begin("calibrating")
    certificate = calibration.calibrate(oracle, model, richer, diagnosis.report)
    diagnosis.recheck(oracle)
    return replace(model, certificate=certificate)


def learn_from_snapshots(job: Job) -> Model:
    stored = recordings.stored(job)
    modes = find_modes(job, stored)
    runs = [Projected.of(each, modes) for each in stored]
    options = (
        [stated] if (stated := markov.stated_families(job)) else [terms.up_to(1), terms.up_to(2)]
    )

    def fit(rank: int) -> Candidate:
        judge, found = Judge(job, runs, rank), list[Candidate]()
        for families in options:
            base = terms.monomials(families, rank, job.info.input_size)
            for lag in memory.lags(job) or (0,):
                name = f"operator inference from snapshots, lag {lag}"
                # The plainest fit must be determined. Richer ones are offered only if they are.
                with suppress(*[OutOfReach] * bool(found)):
                    found += list(
                        fits.to_recordings(job, runs, rank, base, lag, name, strict=not lag)
                    )
        return judge.best(found)

    reason = "It was fitted to stored snapshots. A bound needs a solver to query."
    return replace(
        _within_tolerance(modes, runs, stored, fit), certificate=Uncertified(reason=reason)
    )


def _record(oracle: Oracle, diagnosis: Diagnosis) -> tuple[list[Recording], list[Recording]]:
    job = oracle.job
    trials = recordings.drawn(job, job.validation, job.rng("validation parameters"))
    validation, stored = recordings.record(oracle, trials), recordings.stored(job)
    needless = job.spec.basis is not None and Learner.has_closed_form(job, diagnosis)
    measurable = any(each.inputs is not None for each in stored + validation)
    if (stored or needless) and (measurable or not job.spec.tolerance):
        return stored, validation
    return stored + recordings.record(oracle, recordings.spread(job)), validation


def _within_tolerance(
    modes: Modes, runs: list[Projected], recorded: list[Recording], fit: Callable[[int], Candidate]
) -> Model:
    spec, best = modes.job.spec, None
    available = len(modes.rows) if spec.basis is None else spec.basis.shape[1]
    rank = _first_rank(modes, runs, available)
    if not (spec.rank or spec.energy or spec.tolerance) and spec.basis is None:
        return _best_within_reach(lambda n: _assemble(modes, runs, fit(n), recorded), runs, rank)
    for _ in range(ATTEMPTS):
        model = _assemble(modes, runs, fit(rank), recorded)
        error = model.provenance["validation_error"]
        if not spec.tolerance or error <= spec.tolerance:
            return model
        best = min(best or (np.inf, 0), (error, rank))
        if rank == available:
            break
        rank = min(available, rank + 1 + rank // 4)
    assert best is not None
    raise OutOfReach(
        f"The tolerance {spec.tolerance:g} is unreachable. A tolerance of {1.1 * best[0]:.2g} is "
        f"reachable, at rank {best[1]}. A higher `degree` or a `lag` may reach more."
    )


def _best_within_reach(model_of: Callable[[int], Model], runs: list[Projected], top: int) -> Model:
    """Smaller models are easier to fit, so go down from a rank that gives a poor one."""
    found: list[tuple[float, Model]] = []
    ranks = sorted({max(1, round(top * 0.75**attempt)) for attempt in range(ATTEMPTS)})
    for rank in reversed(ranks):
        try:
            model = model_of(rank)
        except OutOfReach as failure:
            if not found and (rank == ranks[0] or not isinstance(failure, Unstable)):
                raise
            continue
        found.append((error := model.provenance["validation_error"] or 0, model))
        good = error <= FAR_OFF or not is_poor(error, _projection_error(runs, rank))
        if good or model.provenance["exact"]:
            break
    return min(found, key=lambda each: each[0])[1]


def _first_rank(modes: Modes, runs: list[Projected], available: int) -> int:
    spec = modes.job.spec
    if spec.energy:
        return rank_for_energy(modes.values[:available], spec.energy, modes.rest)
    if spec.rank or (spec.basis is not None and not spec.tolerance) or not runs:
        return spec.rank or available
    # A model's error is seldom below twice that of the projection.
    limit = (spec.tolerance or DEFAULT_TOLERANCE) / 2
    top = available if spec.tolerance else min(available, DEFAULT_RANK_LIMIT)
    return next((rank for rank in range(1, top) if _projection_error(runs, rank) <= limit), top)


def _projection_error(runs: list[Projected], rank: int) -> float:
    distance = max(np.linalg.norm(r.coordinates - r.coordinates[0], axis=1).max() for r in runs)
    return float(np.sqrt(max(run.missed(rank).max() for run in runs)) / (distance or 1))


def _with_fixed(job: Job, operators: Operators) -> Operators:
    return operators.with_fixed(tuple(each for each in job.parameters if each.low == each.high))


def _assemble(
    modes: Modes, runs: list[Projected], chosen: Candidate, recorded: list[Recording]
) -> Model:
    job, frame = modes.job, modes.frame(chosen.operators.rank)
    at_reference = frame.lift is None and np.array_equal(frame.reference, job.reference)
    model = Model(
        job.name,
        job.info.dt,
        frame,
        _with_fixed(job, chosen.operators),
        frame.reference if at_reference else job.reference,
        None if job.outputs is None else Outputs.of(job.outputs, frame),
        job.model_fields(),
    )
    measured = [_errors(job, model, each) for each in recorded if each.inputs is not None]
    distance = max((moved for _, moved in measured), default=0) or 1
    ranks = np.unique(np.linspace(1, min(len(modes.rows), 2 * frame.rank), 12).astype(int)).tolist()
    provenance = {
        "method": chosen.method,
        "exact": chosen.exact and job.spec.observed is None,
        "evidence": f"{chosen.evidence} {chosen.deficiency or ''}".strip(),
        "validation_error": min(1e100, max(e.max() for e, _ in measured) / distance)
        if measured
        else None,
        "ranks": {"rank": ranks, "projection": [_projection_error(runs, n) for n in ranks]}
        if runs
        else None,
        "training": curves(job.info.dt, error=max((e for e, _ in measured), key=max))
        if measured
        else None,
    }
    return replace(model, provenance=provenance)


def _errors(job: Job, model: Model, recording: Recording) -> tuple[Vector, float]:
    """The error at each step, in the user's variables, and the farthest that the run moves."""
    assert recording.inputs is not None
    start = next(recording.chunks())[0]
    try:
        stepper = Judge.discrete(model.operators, recording.parameters, model.dt)
        reduced = stepper.simulate(model.start(start), recording.inputs)
    except Diverged:
        return np.full(len(recording.states), np.inf), 0.0
    errors, moved, done = np.empty(len(reduced)), 0.0, 0
    for states in recording.chunks():
        rows = slice(done, done := done + len(states))
        errors[rows] = job.norm(states - model.frame.expand(reduced[rows]))
        moved = max(moved, float(job.norm(states - start).max()))
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf), moved


def _companion(learner: Learner, model: Model) -> Companion:
    """A richer model. If none is stable, the model itself: the bound is then constant in time."""
    job, modes = learner.job, learner.modes
    rank = companion_rank(learner.families, model.rank, model.input_size, len(modes.rows))
    operators = model.operators
    for each in sorted({rank, (rank + model.rank + 1) // 2} - {model.rank}, reverse=True):
        with suppress(Unstable):
            richer = _with_fixed(job, learner.fit(each).operators)
            if screening.is_as_stable(job, model, modes.frame(richer.rank), richer):
                operators = richer
                break
    frame = modes.frame(operators.rank)
    size = max((float(job.norm(next(run.chunks())).max()) for run in learner.recorded), default=1)
    return calibration.companion(job, model, frame, operators, size)
