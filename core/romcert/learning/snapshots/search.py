"""From the simplest model on to richer ones, each of which must earn its place."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from romcert.learning.aims import POOR
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.fits import THETAS
from romcert.learning.polynomial.frames import UNCHOSEN_RANK
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.selection import Unstable
from romcert.learning.polynomial.terms import Family
from romcert.learning.ranks import DEFAULT_TOLERANCE, candidate_ranks, error_goal, fixed_rank
from romcert.learning.snapshots.fitting import Fitter, Setting, Shape
from romcert.learning.snapshots.folds import Study
from romcert.learning.snapshots.trials import Trial, tried

RIDGES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10, 0.0)
"""Strongest first: a weaker one must gain `WEAKER_RIDGE` to be chosen."""
MUST_GAIN = 1.1
"""A further mode or an implicit step must lower the error by this factor. Less is chance."""
WEAKER_RIDGE = 1.02
"""The same for each step down `RIDGES`."""
MOST_UNKNOWNS = {2: 900, 3: 400}
"""By degree, unless the job states one: as many as are fitted in about a second. Cubic terms have
fewer, since they seldom win at a high rank."""
MANY_UNKNOWNS = 150
"""From here on, a fit costs more than its rollouts. θ then stays as lower ranks chose it."""
PATIENCE = 3
"""Ranks without a gain that end a search. Modes often help only in pairs."""


def best_trial(problem: PolynomialProblem) -> Trial:
    best = None
    for shape in _shapes(problem):
        best, before = _better(shape, best), best
        # A shape that loses with held inputs can win with sampled ones only where those help.
        promising = best is not before or (best and best.fitter.shape.sampled)
        if best and promising and _may_be_sampled(problem, best):
            best = _better(replace(shape, sampled=True), best)
        if best and _meets_aim(best):
            break
    if best is None:
        raise Unstable(
            "Every model diverges on the stored runs. Try another `rank`, `degree` or `ridge`."
        )
    return best


def _better(shape: Shape, best: Trial | None) -> Trial | None:
    found = _best_of(shape, best)
    return found if found and (best is None or _earns_its_place(found, best)) else best


def _may_be_sampled(problem: PolynomialProblem, best: Trial) -> bool:
    """That delays the inputs, which a job that states its terms or its lag does not want."""
    stated = problem.stated_terms or problem.memory.lags or problem.continuous
    varying = any(np.diff(run.inputs, axis=0).any() for run in best.fitter.shape.study.runs)
    return varying and not stated and not _meets_aim(best)


def _shapes(problem: PolynomialProblem) -> Iterator[Shape]:
    """The simplest first."""
    study = Study.of(problem)
    settings = len({tuple(sorted(run.recording.parameters.items())) for run in study.runs})
    varied, shortest = len(problem.varied), min(run.steps for run in study.runs)
    powers = [power for power in (1, 2) if varied and terms.nodes(varied, power) <= settings]
    lags = problem.memory.lags or (0,)
    # A history must leave most of a run to fit to and to test on.
    memories = [
        (lag, under_way)
        for lag, under_way in product(lags, (False, True))
        if (0 < 4 * lag <= shortest) or (not under_way and lag == lags[0])
    ]
    for on, families in _term_sets(study):
        for power, memory in product(powers or [0], memories):
            yield Shape(on, families, power, *memory)


def _term_sets(study: Study) -> Iterator[tuple[Study, set[Family]]]:
    problem = study.modes.problem
    form, given, sizing = problem.form, problem.coordinates, problem.sizing
    own_frame = (
        given.lift or given.centre or given.scale or sizing.energy or sizing.basis is not None
    )
    if not (own_frame or form.terms or (form.degree or 1) > 1):
        # Without a constant, a model also holds for any multiple of its runs.
        plain = replace(problem, form=form.model_copy(update={"terms": ["x", "u"]}))
        yield Study.of(plain) if problem.reference.any() else study, terms.named(["x", "u"])
    stated = problem.stated_terms
    for families in [stated] if stated else map(terms.up_to, (1, 2, 3)):
        yield study, families


def _best_of(shape: Shape, rival: Trial | None) -> Trial | None:
    best, idle = None, 0
    for rank in _ranks(shape):
        projection = shape.study.projection_error(rank)
        if rival and projection > 2 * rival.worst:
            continue
        found = _best_at(Fitter(shape, rank), best)
        best, idle = found or best, 0 if found else idle + 1
        # While the modes miss a tenth as much as the model does, more of them may yet help.
        if best and (_meets_aim(best) or (idle >= PATIENCE and projection < best.worst / 10)):
            break
    return best


def _ranks(shape: Shape) -> list[int]:
    problem, modes = shape.problem, shape.study.modes
    ranks = candidate_ranks(problem.sizing, modes.values, modes.rest)
    steps = sum(run.steps for run in shape.study.runs)
    optional = shape.degree > 1 and not problem.stated_terms
    # The folds keep two thirds of the steps, which must outnumber the unknowns.
    most = min(MOST_UNKNOWNS[shape.degree], steps // 2) if optional else min(2000, steps)
    if len(ranks) > 1:
        # Modes below this are round-off.
        top = min(ranks[-1], UNCHOSEN_RANK, int((modes.values > 1e-12 * modes.values.max()).sum()))
        # Each is about a quarter above the last, which changes the error visibly.
        ladder = np.geomspace(1, UNCHOSEN_RANK, 20).round().clip(1, max(top, 1))
        return [
            n for n in np.unique(ladder).astype(int).tolist() if n == 1 or shape.unknowns(n) <= most
        ]
    return [] if optional and shape.unknowns(ranks[0]) > most else list(ranks)


def _best_at(fitter: Fitter, lower: Trial | None) -> Trial | None:
    """The best setting, if it gains on the best of the `lower` ranks."""
    shape, form = fitter.shape, fitter.shape.problem.form
    if (
        shape.families == shape.problem.stated_terms
        and fixed_rank(shape.problem.sizing)
        and not form.ridge
        and not shape.lag
    ):
        fitter.regression(shape.study.whole, form.theta or 0.0).require_full_rank()
    thetas = THETAS if form.theta is None else (form.theta,)
    if shape.problem.continuous or (shape.lag and shape.degree == 1):
        thetas = thetas[:1]
    elif lower and shape.unknowns(fitter.rank) > MANY_UNKNOWNS:
        thetas = (lower.setting.theta,)
    ridges = (form.ridge,) if isinstance(form.ridge, float) else RIDGES
    handicaps = {
        Setting(theta, ridge): (MUST_GAIN if theta else 1) * WEAKER_RIDGE**weaker
        for theta, (weaker, ridge) in product(thetas, enumerate(ridges))
    }
    best, to_beat = None, lower.score / MUST_GAIN if lower else np.inf
    # The likely winner goes first, so that most others drop out at their first fold.
    likely = lower.setting if lower else Setting(thetas[0], 1e-6)
    for setting in sorted(handicaps, key=lambda each: each != likely):
        if found := tried(fitter, setting, handicaps[setting], to_beat):
            best, to_beat = found, found.score
    return best


def _meets_aim(trial: Trial) -> bool:
    return trial.worst <= (error_goal(trial.fitter.shape.problem.sizing) or DEFAULT_TOLERANCE)


def _earns_its_place(richer: Trial, simpler: Trial) -> bool:
    if richer.fitter.shape.problem.sizing.tolerance and _meets_aim(richer):
        return True
    if richer.fitter.shape.degree == simpler.fitter.shape.degree:
        return richer.score * MUST_GAIN**2 < simpler.score
    # A higher degree can follow the smooth errors of a solver, and then fails beyond the data. So
    # to replace a model that is already good, it must gain far more than that explains.
    overall, unseen = (3, 3) if simpler.score < POOR else (1.5, 1)
    return richer.score * overall < simpler.score and richer.left_out * unseen <= simpler.left_out
