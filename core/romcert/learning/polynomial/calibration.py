"""Calibrate the statistical certificate on runs that took no part in learning."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.findings import Report
from romcert.learning.job import Job
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.recordings import drawn
from romcert.learning.provenance import restart_assumption
from romcert.learning.scenarios import Trial
from romcert.linalg import triangle
from romcert.model import Model
from romcert.model.case import Case
from romcert.model.certificates import Assumption, Certificate, StatisticalCertificate, Uncertified
from romcert.model.certificates.statistical import Companion, shapes
from romcert.model.frame import Frame
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs


def fewest_runs(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def conformal_factors(scores: Matrix, coverage: float) -> Vector:
    """The ⌈(m + 1) coverage⌉-th smallest of the m scores in each column."""
    place = math.ceil((len(scores) + 1) * coverage - 1e-9)
    return np.asarray(np.maximum(np.sort(scores, axis=0)[place - 1] * (1 + 1e-9), 1e-300))


def companion(job: Job, model: Model, frame: Frame, operators: Operators, size: float) -> Companion:
    separation = None
    if frame.lift is None:
        both = job.whitening.whiten(np.vstack([model.basis.T, -frame.basis.T]))
        separation = triangle(both.T)
    outputs = None if job.outputs is None else Outputs.of(job.outputs, frame)
    return Companion(frame, operators, outputs, job.norm, separation, 1e-13 * (size or 1))


def calibrate(oracle: Oracle, model: Model, richer: Companion, report: Report) -> Certificate:
    job, coverage = oracle.job, oracle.job.spec.coverage
    trials = drawn(job, job.calibration, job.rng("calibration parameters"))
    scores, means = _scores(oracle, model, richer, trials)
    factors = conformal_factors(scores, coverage)
    if not np.isfinite(factors).all():
        failed = int(np.isinf(scores[:, 0]).sum())
        return Uncertified(
            reason=f"It or its richer companion diverges on {failed} of {len(trials)} calibration "
            "runs. Train on more runs like those, or try another rank."
        )
    inputs = np.vstack([trial.inputs for trial in trials])
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    starts = (job.norm(trial.initial_state[job.observed] - job.reference) for trial in trials)
    return StatisticalCertificate(
        assumptions=(
            restart_assumption(report),
            Assumption(
                "New runs are drawn independently, and like the calibration runs.",
                "This cannot be tested here: it rests on how the model is used.",
            ),
        ),
        companion=richer,
        factors=factors,
        largest_means=means.max(axis=0),
        coverage=coverage,
        runs=len(trials),
        horizon=min(len(trial.inputs) for trial in trials),
        input_range=np.array([low - (high - low) / 4, high + (high - low) / 4]),
        start_radius=1.5 * float(max(starts)),
    )


def _scores(
    oracle: Oracle, model: Model, richer: Companion, trials: list[Trial]
) -> tuple[Matrix, Matrix]:
    """For each run: the largest error ÷ e_k, of the state and of any output; its mean distances."""
    job, horizon = oracle.job, min(len(trial.inputs) for trial in trials)
    trials = [replace(trial, inputs=trial.inputs[:horizon]) for trial in trials]
    outputs = np.empty((0, job.size)) if job.outputs is None else job.outputs
    scores, means = np.full((len(trials), 2), np.inf), np.zeros((len(trials), 1 + len(outputs)))

    finished, times = [], model.dt * np.arange(horizon + 1.0)
    for index, trial in enumerate(trials):
        case = Case(model, trial.inputs, trial.initial_state[job.observed], trial.parameters, times)
        with suppress(Diverged):  # its score stays infinite, and costs no solver steps
            distances = richer.distances(case)
            finished.append((index, case.reduced, shapes(distances)))
            scores[index], means[index] = 0, np.nan_to_num(distances.mean(axis=0), posinf=0)

    for place, steps, states in oracle.runs([trials[i] for i, *_ in finished], test=True):
        index, reduced, shape = finished[place]
        errors = states - model.frame.expand(reduced[steps])
        sizes = np.column_stack([job.norm(errors), np.abs(errors @ outputs.T)])
        ratios = np.nan_to_num(sizes / shape[steps], nan=np.inf, posinf=np.inf).max(axis=0)
        scores[index] = np.maximum(scores[index], [ratios[0], ratios[1:].max(initial=0)])
    return scores, means
