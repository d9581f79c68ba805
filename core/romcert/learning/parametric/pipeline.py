"""From sites to a certified model: corners, interpolation, calibration, and whole runs."""

from dataclasses import dataclass
from math import comb

import numpy as np

from romcert.arrays import Matrix
from romcert.learning.aims import OUTPUT_SHARE, POOR, Aim, Outcome
from romcert.learning.parametric.assembly import Evidence, assemble
from romcert.learning.parametric.by_steps import most_single_steps
from romcert.learning.parametric.design import Design
from romcert.learning.parametric.family import Family, Fitter
from romcert.learning.parametric.linearity import PLANNED, test_linearity
from romcert.learning.parametric.sites import Site, Source, at_worst, motion_of, worst_loads
from romcert.learning.planning import Stage
from romcert.learning.polynomial.calibration import fewest_runs
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import FURTHER_TESTS, QUICK_TESTS
from romcert.learning.route import Refused

MOST_TERMS, HIGHEST_DEGREE = 250, 16
"""Each term costs a site or more. Beyond that degree, monomials lose the digits that it gains."""
MARGIN = 2.0
"""Times the largest error of the checked sites. The share that one calibration covers scatters
around its average, and a smooth error seldom doubles between the draws."""
HEADROOM = 2 * MARGIN
"""The aim over the estimated error: the margin, and as much again for the truncation."""
LEAST_SCALE = 0.05
"""A share of the whole tail. All tails get one factor, which a negligible one must not decide."""
USUAL_SITES = 8
"""For the plan, times the square of the number of parameters: what ranges of a decade take."""
CORNERS, BETWEEN = "measuring the corners", "interpolating"
CALIBRATING, TESTING = "calibrating", "testing superposition"


@dataclass(frozen=True, eq=False)
class Fit:
    family: Family
    degree: int
    sites: int
    expected: Matrix
    """The tails that its error is estimated to need."""


def stages(source: Source, coverage: float) -> tuple[Stage, ...]:
    varied, first = len(source.problem.varied), 1 + len(Design(source.problem).corners)
    return (
        source.stage(CORNERS, first, checked=True),
        source.stage(BETWEEN, min(USUAL_SITES * varied**2, MOST_TERMS), checked=False),
        *_last_stages(source, fewest_runs(coverage)),
    )


def most_steps(problem: Problem, coverage: float) -> int:
    """With either source. A fit takes fewer than two sites for each term."""
    varied, runs = len(problem.varied), PLANNED + 1 + QUICK_TESTS
    terms = max(1 + varied, min(comb(varied + HIGHEST_DEGREE, varied), MOST_TERMS))
    sites = 1 + len(Design(problem).corners) + 2 * terms + fewest_runs(coverage)
    by_runs = (2 + problem.input_size) * problem.horizon
    return sites * max(by_runs, most_single_steps(problem)) + runs * problem.horizon


def _last_stages(source: Source, draws: int) -> tuple[Stage, Stage]:
    runs = PLANNED + FURTHER_TESTS
    testing = Stage(TESTING, runs * source.problem.horizon, runs=runs)
    return source.stage(CALIBRATING, draws, checked=True), testing


def learn(source: Source, coverage: float) -> Outcome:
    design, draws = Design(source.problem), fewest_runs(coverage)
    source.oracle.begin(CORNERS)
    checked = [source.measure(design.values(design.middle), None, checked=True)]
    problem = source.problem  # with the solver's own start
    aim = Aim.of(problem, motion_of(problem, checked))
    checked += [source.measure(design.values(each), aim, checked=True) for each in design.corners]
    aim = Aim.of(problem, motion_of(problem, checked))
    if not aim.motion.state:
        raise Refused("Nothing moves the solver from its initial state.")

    source.oracle.begin(BETWEEN)
    fit = _interpolated(source, design, aim, checked, draws)
    _require_promising(problem, aim, fit)
    errors = [fit.family.error(site) + site.doubt for site in checked]
    scales = _scales(problem, aim, fit.expected + np.max(errors, axis=0))

    source.oracle.begin(CALIBRATING)
    fine = Aim(aim.motion, at_worst(problem, scales))  # so that no site's doubt sets the score
    drawn = [
        source.measure(design.values(each), fine, checked=True) for each in design.draws(draws)
    ]
    errors += [fit.family.error(site) + site.doubt for site in drawn]
    tails = MARGIN * np.max(errors / scales) * scales

    source.oracle.begin(TESTING)
    checked += drawn
    tested = test_linearity(source, checked)
    sizes = len(design.corners), draws, fit.sites, fit.degree
    return assemble(fit.family, aim, Evidence(source, checked, tails, tested, coverage, *sizes))


def _interpolated(source: Source, design: Design, aim: Aim, first: list[Site], draws: int) -> Fit:
    """Raise the degree, and measure the sites that it needs, until the error is small or stays.

    Each fit is tried on the next one's new sites, which errs on the safe side for that next one.
    """
    problem, fitter = source.problem, Fitter(source.problem, design, aim)

    def measured(places: list[dict[str, float]]) -> list[Site]:
        fitter.add(new := [source.measure(values, aim, checked=False) for values in places])
        return new

    fitter.add(first)
    measured(design.further(1, fitter.places))
    family = fitter.family(1)
    fit = Fit(family, 1, len(fitter.places), np.max([family.error(s) for s in first], axis=0))
    later, excesses = sum(each.steps for each in _last_stages(source, draws)), list[float]()
    for degree in range(2, HIGHEST_DEGREE + 1):
        if comb(len(problem.varied) + degree, degree) > MOST_TERMS:
            break
        if not (places := design.further(degree, fitter.places)):
            continue
        cost = source.stage(BETWEEN, len(places), checked=False).steps
        settles = len(places) > draws and bool(excesses) and _is_fair(problem, aim, fit)
        if settles or cost + later > source.oracle.steps_left:
            break
        surprise = np.max([fit.family.error(site) for site in measured(places)], axis=0)
        fit = Fit(fitter.family(degree), degree, len(fitter.places), surprise)
        excesses.append(aim.excess(at_worst(problem, surprise)))
        # Over three degrees, since a symmetric dependence gains only from every other.
        stalled = len(excesses) > 3 and min(excesses[-3:]) > 0.8 * min(excesses[:-3])
        if stalled or HEADROOM * excesses[-1] <= 1:
            break
    return fit


def _scales(problem: Problem, aim: Aim, errors: Matrix) -> Matrix:
    """The proportions of the tails. They are settled before any draw, as the theorem needs."""
    worst = at_worst(problem, errors)
    like_the_state = LEAST_SCALE * worst.state / aim.motion.state * aim.motion.outputs
    totals = np.append(worst.state, np.maximum(worst.outputs, like_the_state))
    return np.asarray(errors + LEAST_SCALE * np.outer(1 / worst_loads(problem), totals) + 1e-300)


def _share(problem: Problem, aim: Aim, fit: Fit) -> float:
    """Its expected error as a share of the motion, for the state or an output."""
    motion = aim.motion.values
    return float((at_worst(problem, fit.expected).values / np.where(motion, motion, np.inf)).max())


def _is_stated(problem: Problem) -> bool:
    return bool(problem.sizing.tolerance) or problem.sizing.output_tolerance is not None


def _is_fair(problem: Problem, aim: Aim, fit: Fit) -> bool:
    """Good enough for a job without a tolerance, once a degree costs more than the calibration."""
    return not _is_stated(problem) and _share(problem, aim, fit) <= OUTPUT_SHARE


def _require_promising(problem: Problem, aim: Aim, fit: Fit) -> None:
    """Otherwise the calibration is better spent on the next route, which fits operators."""
    share = _share(problem, aim, fit)
    misses = (
        aim.excess(at_worst(problem, fit.expected)) > 1 if _is_stated(problem) else share > POOR
    )
    if misses:
        raise Refused(
            "Its responses change too much over the range of `parameters`: a polynomial of degree "
            f"{fit.degree} misses them by about {share:.2g} of their size. Narrow the range."
        )
