"""Raise the degree of the family, and measure the sites that it needs, until it is good enough."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.aims import OUTPUT_SHARE, POOR, Aim, Reached
from romcert.learning.parametric.calibration import MARGIN, magnification
from romcert.learning.parametric.design import Design
from romcert.learning.parametric.family import Family, Fitter
from romcert.learning.parametric.sites import Site, Source, at_worst, reached, watched
from romcert.learning.problem import Problem
from romcert.learning.ranks import has_tolerance
from romcert.learning.route import Refused

MOST_TERMS, HIGHEST_DEGREE = 250, 16
"""Each term costs a site or more. Beyond that degree, monomials lose the digits that it gains."""
HEADROOM = 2 * MARGIN
"""The aim over the estimated error: the margin, and as much again for the truncation."""
FINER = 30
"""Times smaller shapes for a family that sketches may judge, since these magnify what it lacks."""


@dataclass(frozen=True, eq=False)
class Fit:
    family: Family
    degree: int
    sites: list[Site]
    expected: Matrix
    """The tails that its error is estimated to need."""
    sketch: Vector
    """The bounds that sketches are estimated to give."""
    meets_goal: bool = False
    """Those are good enough, so that sketches can stand for whole sites."""


def interpolated(
    source: Source, design: Design, aim: Aim, first: list[Site], later: int, calibration: int
) -> Fit:
    """Each fit is tried on the next one's new sites, which errs on the safe side for that next one.

    `later` steps must be left, and `calibration` is what that stage costs with whole sites.
    """
    problem, goal = source.problem, goal_of(source.problem, aim)
    rounding = np.max([watched(problem, site.rounding) for site in first], axis=0)
    floor = 2 * magnification(problem) * rounding  # once in a sketch, and once allowed for
    hopeful = source.thrifty and goal.excess(reached(floor)) <= 1 / MARGIN
    fitter = Fitter(problem, design, goal, FINER) if hopeful else Fitter(problem, design, aim)

    def measured(places: list[dict[str, float]]) -> list[Site]:
        fitter.add(new := source.train(source.pinned(places), aim))
        return new

    fitter.add(first)
    measured(design.further(1, fitter.places))
    family = fitter.family(1)
    fit = Fit(family, 1, [*fitter.sites], np.max([family.error(s) for s in first], axis=0), floor)
    excesses, misses = list[float](), list[float]()
    remedy = "Narrow the range. If the solver prints few digits, print more."
    for degree in range(2, HIGHEST_DEGREE + 1):
        if comb(len(problem.varied) + degree, degree) > MOST_TERMS:
            break
        if not (places := design.further(degree, fitter.places)):
            continue
        cost = source.stage("", len(places), checked=False).steps
        met = bool(excesses) and HEADROOM * excesses[-1] <= 1
        good_enough = met or (bool(excesses) and _is_fair(problem, aim, fit))
        if (good_enough and cost > calibration) or (met and not hopeful):
            break
        if cost + later > source.oracle.steps_left:
            remedy = "Raise `max_steps`, or narrow the range."
            break
        before, new = fit.family, measured(places)
        surprise = np.max([before.error(site) for site in new], axis=0)
        excesses.append(aim.excess(at_worst(problem, surprise)))
        missed = np.max(
            [0 * floor, *(before.missed(s.values, s.run) for s in new if s.run)], axis=0
        )
        misses.append(goal.excess(reached(missed)))
        sketch = floor + magnification(problem) * min(1, MARGIN * _decay(misses)) * missed
        fit = Fit(fitter.family(degree), degree, [*fitter.sites], surprise, sketch)
        if hopeful and goal.excess(reached(sketch)) <= 1:
            return replace(fit, meets_goal=True)
        # Over three degrees, since a symmetric dependence gains only from every other.
        if len(excesses) > 3 and min(excesses[-3:]) > 0.8 * min(excesses[:-3]):
            break
    _require_promising(problem, aim, fit, remedy)
    return fit


def goal_of(problem: Problem, aim: Aim) -> Aim:
    """What a job settles for, if the aim would cost it many more runs."""
    if has_tolerance(problem.sizing):
        return aim
    fair = OUTPUT_SHARE * aim.motion.state
    return Aim(aim.motion, Reached(fair, aim.limits.outputs, aim.limits.worst_outputs))


def _decay(errors: list[float]) -> float:
    """What a further degree has left of the error, on average."""
    return float((errors[-1] / (errors[0] + 1e-300)) ** (1 / max(1, len(errors) - 1)))


def _share(problem: Problem, aim: Aim, fit: Fit) -> float:
    """Its expected error as a share of the motion, for the state or an output."""
    motion = aim.motion.values
    return float((at_worst(problem, fit.expected).values / np.where(motion, motion, np.inf)).max())


def _is_fair(problem: Problem, aim: Aim, fit: Fit) -> bool:
    """Good enough for a job without a tolerance, once a degree costs more than the calibration."""
    return not has_tolerance(problem.sizing) and _share(problem, aim, fit) <= OUTPUT_SHARE


def _require_promising(problem: Problem, aim: Aim, fit: Fit, remedy: str) -> None:
    """Otherwise the calibration is better spent on the next route, which fits operators."""
    share = _share(problem, aim, fit)
    misses = (
        aim.excess(at_worst(problem, fit.expected)) > 1
        if has_tolerance(problem.sizing)
        else share > POOR
    )
    if misses:
        raise Refused(
            "Its responses change too much over the range of `parameters`: a polynomial of degree "
            f"{fit.degree} misses them by about {share:.2g} of their size. {remedy}"
        )
