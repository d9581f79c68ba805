"""Calibrate the statistical certificate on runs that took no part in learning."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.findings import Report
from romcert.learning.ledger import OutOfSteps
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.extents import Extents
from romcert.learning.polynomial.frames import Projected
from romcert.learning.polynomial.margins import tested_limits
from romcert.learning.polynomial.measured import Measured, error_sizes
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import drawn, spread
from romcert.learning.provenance import restart_assumption
from romcert.learning.scenarios import Experiment
from romcert.learning.spot_checks import spread_steps, statistical_defects
from romcert.linalg import triangle
from romcert.model import Model
from romcert.model.case import Case
from romcert.model.certificates import Assumption, Certificate, StatisticalCertificate, Uncertified
from romcert.model.certificates.shape import Shape
from romcert.model.certificates.statistical import Companion
from romcert.model.dynamics import Dynamics
from romcert.model.frame import Frame
from romcert.model.outputs import Outputs

SPOT_STEPS = 6
"""For each calibration run: its first, middle and last step, and three outlying ones."""
MARGIN = 1.15
"""On the conformal factor, which covers its share only on average. One calibration in seven draws
19 easy runs, and covers under 90%. With this margin it is about one in fifty."""
UNTESTED_MARGINS = " The solver was not asked about states just beyond theirs."
WHOLE_RUNS = Assumption(
    "The solver gives the same run for the same start, inputs and parameters.",
    "A short run, made again, gave the same states. The bound rests on whole runs alone.",
)


@dataclass(frozen=True, eq=False)
class Predicted:
    """A calibration run on which neither the model nor its companion diverges."""

    experiment: Experiment
    case: Case
    distances: Matrix


def conformal_factors(scores: Matrix, coverage: float) -> Vector:
    """The ⌈(m + 1) coverage⌉-th smallest of the m scores in each column."""
    # 1e-9 keeps round-off from tipping an exact product or a tie.
    place = math.ceil((len(scores) + 1) * coverage - 1e-9)
    return np.asarray(np.maximum(np.sort(scores, axis=0)[place - 1] * (1 + 1e-9), 1e-300))


def companion(
    problem: PolynomialProblem,
    model: Model,
    frame: Frame,
    dynamics: Dynamics,
    runs: list[Projected],
) -> Companion:
    separation = None
    if frame.lift is None:
        both = problem.whitening.whiten(np.vstack([model.basis.T, -frame.basis.T]))
        separation = triangle(both.T)
    outputs = None if problem.outputs is None else Outputs.of(problem.outputs, frame)
    size = max((float(problem.norm(next(run.recording.chunks())).max()) for run in runs), default=1)
    # The floor is the round-off of expanding a state of this size.
    return Companion(frame, dynamics, outputs, problem.norm, separation, 1e-13 * (size or 1))


def calibrate(
    problem: PolynomialProblem,
    oracle: Oracle,
    model: Model,
    richer: Companion,
    doubt: Shape,
    report: Report | None,
) -> tuple[Certificate, Measured | None]:
    """The certificate, and the model's errors on its runs.

    `doubt` allows for the companion's own error, where that is known. Without a `report` of the
    checks of single steps, none is taken.
    """
    # The shape is fixed first, so that the calibration runs stay exchangeable with new ones.
    shape, given = _with_least_means(problem, model, richer, doubt), _of_one_length(problem)
    runs = _predict(problem, model, richer, given)
    if not runs:
        return _diverging(len(given), len(given)), None
    extents = Extents.of(model, [run.case for run in runs], problem.norm)
    scores, errors, measured = _scores(oracle, runs, shape, extents.gauges.entries)
    diverged = np.full((len(given) - len(runs), 3), np.inf)
    factors = conformal_factors(np.vstack([scores, diverged]), problem.coverage)
    if not np.isfinite(factors).all():
        return _diverging(len(diverged) + int(np.isinf(scores[:, 0]).sum()), len(given)), measured

    # A run that breaks its own bound vouches for no state, and its defects are no yardstick.
    held = scores[:, 0] <= factors[0]
    cases = [run.case for run in compress(runs, held)]
    defect, limits, margins = None, extents.limits("states"), UNTESTED_MARGINS
    if report is not None:
        with suppress(OutOfSteps):
            defect = _largest_defect(oracle, cases, richer.floor)
            limits = tested_limits(oracle, cases, extents, errors[held].max(axis=0), defect)
            margins = ""
    envelope = extents.envelope(limits)
    certificate = StatisticalCertificate(
        assumptions=(WHOLE_RUNS if report is None else restart_assumption(report), _alike(margins)),
        companion=richer,
        factors=MARGIN * factors[:2],
        entry_factor=float(MARGIN * factors[2]),
        shape=shape,
        coverage=problem.coverage,
        runs=len(given),
        horizon=len(given[0].inputs),
        region=replace(envelope, unlike=envelope.unlike + len(diverged)),
        largest_defect=defect,
        example=cases[0].inputs if model.input_size else None,
    )
    return certificate, measured


def _of_one_length(problem: PolynomialProblem) -> list[Experiment]:
    given = drawn(problem, problem.calibration, problem.rng("calibration parameters"))
    horizon = min(len(each.inputs) for each in given)
    return [replace(each, inputs=each.inputs[:horizon]) for each in given]


def _alike(margins: str) -> Assumption:
    return Assumption(
        "New runs are drawn independently, and like the calibration runs.",
        "Each run's start, inputs and states are compared with theirs. That finds many "
        f"unlike runs, but not all: the rest depends on how the model is used.{margins}",
    )


def _diverging(failed: int, runs: int) -> Uncertified:
    return Uncertified(
        reason=f"It or its richer companion diverges on {failed} of {runs} calibration "
        "runs. Train on more runs like those, or try another rank."
    )


def _predict(
    problem: PolynomialProblem, model: Model, richer: Companion, given: list[Experiment]
) -> list[Predicted]:
    runs = []
    for each in given:
        start = each.initial_state[problem.observed]
        with suppress(Diverged):  # its score is infinite, and costs no solver steps
            case = Case.of(model, start, each.parameters, each.inputs)
            rich = richer.stepper(start, each.parameters, model.dt).advance(each.inputs)
            runs.append(Predicted(each, case, richer.distances(model, case.reduced, rich)))
    return runs


def _with_least_means(
    problem: PolynomialProblem, model: Model, richer: Companion, shape: Shape
) -> Shape:
    """No less than the largest of the training, which a score of runs settle."""
    runs = _predict(problem, model, richer, spread(problem)[:20])
    means = np.nan_to_num([run.distances.mean(axis=0) for run in runs], posinf=0)
    return replace(shape, least_means=np.max([shape.least_means, *means], axis=0))


def _scores(
    oracle: Oracle, runs: list[Predicted], shape: Shape, entries: Indices
) -> tuple[Matrix, Matrix, Measured]:
    """For each run: the largest error ÷ e_k of the state, of any output and of any entry.

    Also the largest error of each gauge.
    """
    problem, frame = oracle.problem, runs[0].case.model.frame
    scores, gauged = np.zeros((len(runs), 3)), np.zeros((len(runs), len(entries) + frame.rank))
    bounds = [shape.of(run.distances, run.case.inputs) for run in runs]
    measured = Measured([np.empty_like(each) for each in bounds], np.zeros(len(runs)))
    gains = problem.norm.entry_gains(problem.size)
    for index, steps, states in oracle.runs([run.experiment for run in runs], test=True):
        reduced = runs[index].case.reduced[steps]
        errors = states - frame.expand(reduced)
        sizes = measured.errors[index][steps] = error_sizes(problem, errors)
        moved = problem.norm(states - runs[index].case.start).max()
        measured.motions[index] = max(measured.motions[index], moved)
        bound, worst_entry = bounds[index][steps], (np.abs(errors) / gains).max(axis=1)
        ratios = np.column_stack([sizes / bound, worst_entry / bound[:, 0]])
        state, *outputs, entry = np.nan_to_num(ratios, nan=np.inf, posinf=np.inf).max(axis=0)
        scores[index] = np.maximum(scores[index], [state, max(outputs, default=0), entry])
        if frame.lift is not None:
            errors = frame.lift.lift(states) - frame.reference - reduced @ frame.basis.T
        misread = np.abs(np.hstack([errors[:, entries], frame.project(errors)]))
        gauged[index] = np.fmax(gauged[index], misread.max(axis=0))
    return scores, gauged, measured


def _largest_defect(oracle: Oracle, cases: list[Case], rounding: float) -> float:
    largest = rounding
    for case in cases:
        steps = spread_steps(np.hstack([case.reduced[:-1], case.inputs]), SPOT_STEPS)
        defects = statistical_defects(oracle, case, steps, oracle.problem.norm)
        largest = defects.max(initial=largest, where=np.isfinite(defects))
    return float(largest)
