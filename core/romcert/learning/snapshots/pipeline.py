"""The stages of learning from snapshots."""

from dataclasses import replace

import numpy as np

from romcert.arrays import Vector
from romcert.files.documents import Tree
from romcert.learning.aims import POOR
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.provenance import curves
from romcert.learning.ranks import error_goal, unreachable
from romcert.learning.snapshots.folds import Fold
from romcert.learning.snapshots.layout import refuse_if_transposed
from romcert.learning.snapshots.search import best_trial
from romcert.learning.snapshots.stretches import Stretch
from romcert.learning.snapshots.trials import Trial
from romcert.model import Model
from romcert.model.certificates import Uncertified

NO_BOUND = "It was fitted to stored `snapshots`. A bound needs a solver to query."


def learn(problem: PolynomialProblem) -> Model:
    trial = best_trial(problem)
    study, motion = trial.fitter.shape.study, _motion(problem, trial)
    own, unseen = _largest_errors(trial, [study.whole]), _largest_errors(trial, study.folds)
    # JSON holds no infinity.
    trained, left_out = (min(1e100, float(each.max()) / motion) for each in (own, unseen))
    # The start of a lone run is never left out, and may be where the model errs most.
    error = max(trained, left_out)
    shortfall = _shortfall(problem, trial, error)
    refuse_if_transposed(problem.snapshots[0], "snapshots[0]", predicted=error <= POOR)
    if trained > (problem.sizing.tolerance or np.inf):
        raise unreachable(problem.sizing, "what the stored runs show", error, trial.fitter.rank)
    return replace(
        _assembled(problem, trial),
        certificate=Uncertified(reason=NO_BOUND),
        provenance=_record(trial, unseen)
        | {"training_error": trained, "validation_error": left_out},
        shortfall=shortfall,
    )


def _assembled(problem: PolynomialProblem, trial: Trial) -> Model:
    fitter, fixed = trial.fitter, tuple(p for p in problem.parameters if p.low == p.high)
    frame = fitter.shape.study.modes.frame(fitter.rank)
    model = problem.model(frame, trial.model.operators.with_fixed(fixed))
    if not fitter.shape.under_way:
        return model
    past = fitter.past(trial.model)
    # The job may name another start than that of the first run.
    past[:, : fitter.rank] += (
        model.start(None) - fitter.shape.study.runs[0].coordinates[0, : fitter.rank]
    )
    return replace(model, past=past)


def _motion(problem: PolynomialProblem, trial: Trial) -> float:
    """The farthest that any run moves from its start, in the user's variables."""
    moved = 0.0
    for run in trial.fitter.shape.study.runs:
        start = next(run.recording.chunks())[0]
        moved = max(moved, *(problem.norm(x - start).max() for x in run.recording.chunks()))
    return float(moved or problem.norm(problem.reference[None])[0] or 1)


def _largest_errors(trial: Trial, folds: list[Fold]) -> Vector:
    """At each step, the largest error of the folds' fits on what each left out."""
    largest = np.zeros(1 + max(run.steps for run in trial.fitter.shape.study.runs))
    for fold in folds:
        for stretch in fold.left_out:
            errors = _errors(trial, fold, stretch)
            largest[stretch.rows] = np.maximum(largest[stretch.rows], errors)
    return largest


@np.errstate(all="ignore")
def _errors(trial: Trial, fold: Fold, stretch: Stretch) -> Vector:
    """In the user's variables and norm."""
    modes, recording = trial.fitter.shape.study.modes, stretch.run.recording
    # So many substeps make the midpoint rule a thousand times finer than one step of it.
    model = replace(trial.fitter.fit(fold, trial.setting), substeps=32)
    reduced = model.follow(stretch, model.stepping(stretch.run))
    turned = replace(modes, rows=fold.turn[:, : trial.fitter.rank].T @ modes.rows)
    frame, errors, done = turned.frame(trial.fitter.rank), np.empty(len(reduced)), 0
    for states in replace(recording, states=recording.states[stretch.rows]).chunks():
        rows = slice(done, done := done + len(states))
        errors[rows] = modes.problem.norm(states - frame.expand(reduced[rows]))
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)


def _shortfall(problem: PolynomialProblem, trial: Trial, error: float) -> str | None:
    study, aim = trial.fitter.shape.study, problem.sizing.tolerance or POOR
    if error_goal(problem.sizing) is None:
        # What a stated size cannot hold is the user's choice, until little is left of the motion.
        aim = min(max(aim, 3 * study.projection_error(trial.fitter.rank)), 0.5)
    if error <= aim:
        return None
    reached = "diverges" if error > 1e3 else f"errs by {error:.2g} of the largest change"
    said = f"On stored data that it was not fitted to, it {reached}."
    window = min(run.window for run in study.runs)
    # Errors that only add up grow far less from one window to a whole stretch.
    windowed = max(
        float(trial.fitter.fit(fold, trial.setting).squares(stretch)[1].max()) ** 0.5 / study.motion
        for fold in study.folds
        for stretch in fold.left_out
    )
    if 10 * windowed < error and windowed < 1:
        return (
            f"{said} Over about {window} steps it errs by {windowed:.2g} at most. "
            "If the system is chaotic, no model can follow it for much longer."
        )
    unsure = any(run.time_axis is None for run in problem.snapshots)
    return (
        f"{said} Give more runs, or more varied ones. If the states hide something that matters, "
        'give the `inputs`, or try lag="auto".'
        + (" Is each row of the snapshots one state?" if unsure else "")
    )


def _record(trial: Trial, unseen: Vector) -> Tree:
    fitter, setting, study = trial.fitter, trial.setting, trial.fitter.shape.study
    left_out = "runs" if study.by_runs else "parts of runs"
    deficiency = fitter.regression(study.whole, setting.theta).deficiency or ""
    # A dozen ranks draw a smooth curve in the report.
    top = min(len(study.modes.rows), 2 * fitter.rank)
    ranks = np.unique(np.linspace(1, top, 12).astype(int)).tolist()
    return {
        "method": f"operator inference from snapshots, ridge {setting.ridge:g}",
        "exact": False,
        "evidence": f"It was chosen by predicting {left_out} left out. {deficiency}".strip(),
        "unseen_runs": len(study.runs),
        "ranks": {"rank": ranks, "projection": [study.projection_error(n) for n in ranks]},
        "training": curves(study.modes.problem.info.dt, error=unseen),
    }
