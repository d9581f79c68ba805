"""The tails of the bound, from the family's errors at random values.

A value is either measured in full, as a site, or sketched: judged by one run under random inputs.
docs/proofs.md has the proofs.
"""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.aims import Aim
from romcert.learning.coverage import fewest_runs
from romcert.learning.parametric.by_runs import StepResponses
from romcert.learning.parametric.family import Family
from romcert.learning.parametric.one_run import rounding_in
from romcert.learning.parametric.sites import Site, Source, at_worst, reached, watched, worst_loads
from romcert.learning.parametric.sweeps import noisy_steps
from romcert.learning.problem import Problem
from romcert.learning.responses.measured import Run

MARGIN = 2.0
"""Times the largest error of the checked sites. The share that one calibration covers scatters
around its average, and a smooth error seldom doubles between the draws."""
LEAST_SCALE = 0.05
"""A share of the whole tail. All tails get one factor, which a negligible one must not decide."""
MISS = 0.2
"""The most probability that a sketch understates the error at its site. Less would widen the
bound, and more would need more draws: this takes 20 in place of 19."""
SPARE = 4.0
"""Times its expected error: the scale of a quantity that has room, so that it does not decide."""
TAIL_SHARE = 0.99
"""Of a goal. The truncation gets by with the rest: a higher rank costs no run, and lowering a tail
costs one for each input."""


@dataclass(frozen=True, eq=False)
class Calibration:
    tails: Matrix
    places: list[dict[str, float]]
    sites: list[Site]
    """Those that it measured in full."""
    sketched: bool = False


def by_sites(
    source: Source,
    family: Family,
    aim: Aim,
    expected: Matrix,
    outright: list[Site],
    places: list[dict[str, float]],
) -> Calibration:
    """Each draw is measured in full. `expected` are the tails that the fit is estimated to need."""
    problem = source.problem
    errors = [family.error(site) + site.doubt for site in outright]
    scales = _scales(problem, aim, expected + np.max(errors, axis=0))
    fine = Aim(aim.motion, at_worst(problem, scales))  # so that no site's doubt sets the score
    drawn = [source.measure(values, fine, checked=True) for values in places]
    errors += [family.error(site) + site.doubt for site in drawn]
    return Calibration(MARGIN * np.max(errors / scales) * scales, places, drawn)


def _scales(problem: Problem, aim: Aim, errors: Matrix) -> Matrix:
    """The proportions of the tails. They are settled before any draw, as the theorem needs."""
    worst = at_worst(problem, errors)
    like_the_state = LEAST_SCALE * worst.state / aim.motion.state * aim.motion.outputs
    totals = np.append(worst.state, np.maximum(worst.outputs, like_the_state))
    return np.asarray(errors + LEAST_SCALE * np.outer(1 / worst_loads(problem), totals) + 1e-300)


def sketches_needed(coverage: float) -> int:
    return fewest_runs(coverage, 1 + MISS**2 / (1 - MISS))


def magnification(problem: Problem) -> float:
    """From the largest error of a sweep to that under any input, but for `MISS`."""
    return float(3 * (2 + np.sqrt(2 * problem.input_size * noisy_steps(problem))) / MISS)


def by_sketches(
    source: StepResponses,
    family: Family,
    goal: Aim,
    expected: Vector,
    known: list[Site],
    places: list[dict[str, float]],
) -> Calibration:
    """Each draw takes one sweep. Those that spoil the goal are then measured in full.

    The `known` sites can only widen the bound: the corners, and the fit's runs as tests.
    """
    problem = source.problem
    limits = np.append(
        goal.limits.state, np.minimum(goal.limits.outputs, goal.limits.worst_outputs)
    )
    scales = np.minimum(goal.excess(reached(expected)) * limits, SPARE * expected) + 1e-300

    def score(site: Site) -> float:
        return float((worst_loads(problem) @ (family.error(site) + site.doubt) / scales).max())

    def rounding(run: Run) -> Vector:
        return watched(problem, rounding_in(problem, run))

    def sketch(values: dict[str, float], run: Run) -> float:
        seen = family.missed(values, run) + rounding(run)  # which may hide as much
        return float(((magnification(problem) * seen + rounding(run)) / scales).max())

    runs = [*zip(places, source.sweep(places, problem.horizon), strict=True)]
    runs += [(site.values, site.run) for site in known if site.run and not site.doubt.any()]
    factor, measured = max(score(site) for site in known if site.doubt.any()), list[Site]()
    # Tails far below what the tests have charged would hardly lower the bound.
    room = np.maximum(limits - source.charge, source.charge / SPARE)
    enough, cost = TAIL_SHARE * (room / scales).min(), source.stage("", 1, checked=True).steps
    scores = [sketch(*each) for each in runs]
    for index in np.argsort(scores)[::-1]:
        if scores[index] > max(factor, enough) and source.oracle.steps_left >= cost:
            measured.append(source.completed(*runs[index]))
            scores[index] = min(scores[index], score(measured[-1]) / MISS)
        factor = max(factor, scores[index])
    return Calibration(np.outer([factor, 0, 0], scales), places, measured, sketched=True)
