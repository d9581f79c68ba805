"""From sites to a certified model: corners, interpolation, calibration, and whole runs."""

from math import comb

from romcert.learning.aims import Aim, Outcome
from romcert.learning.coverage import fewest_runs
from romcert.learning.parametric.assembly import Evidence, assemble
from romcert.learning.parametric.by_runs import StepResponses
from romcert.learning.parametric.by_steps import most_single_steps
from romcert.learning.parametric.calibration import (
    Calibration,
    by_sites,
    by_sketches,
    sketches_needed,
)
from romcert.learning.parametric.design import Design
from romcert.learning.parametric.interpolation import (
    HIGHEST_DEGREE,
    MOST_TERMS,
    Fit,
    goal_of,
    interpolated,
)
from romcert.learning.parametric.linearity import PLANNED, most_tests, test_linearity
from romcert.learning.parametric.sites import Site, Source, motion_of
from romcert.learning.planning import Stage
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import LONGEST_STARTUP
from romcert.learning.responses.trials import FURTHER_TESTS
from romcert.learning.route import Refused

USUAL_SITES = 10
"""For the plan, times the square of the number of parameters: what ranges of a decade take."""
CORNERS, BETWEEN = "measuring the corners", "interpolating"
CALIBRATING, TESTING = "calibrating", "testing superposition"


def stages(source: Source, coverage: float) -> tuple[Stage, ...]:
    """A thrifty source is expected to get by with sketches."""
    varied, horizon = len(source.problem.varied), source.problem.horizon
    draws = sketches_needed(coverage) if source.thrifty else fewest_runs(coverage)
    tests = 2 if source.thrifty else PLANNED + FURTHER_TESTS
    return (
        source.stage(CORNERS, len(_outright(source)), checked=True),
        source.stage(BETWEEN, min(USUAL_SITES * varied**2, MOST_TERMS), checked=False),
        source.stage(CALIBRATING, draws, checked=not source.thrifty),
        Stage(TESTING, tests * horizon, runs=tests),
    )


def most_steps(problem: Problem, coverage: float) -> int:
    """With either source. A fit takes fewer than two sites for each term."""
    varied, corners = len(problem.varied), len(Design(problem).corners)
    draws = sketches_needed(coverage)
    terms = max(1 + varied, min(comb(varied + HIGHEST_DEGREE, varied), MOST_TERMS))
    by_runs = (2 + (1 + LONGEST_STARTUP) * problem.input_size) * problem.horizon
    sites = (1 + corners + 2 * terms + draws) * max(by_runs, most_single_steps(problem))
    return sites + most_tests(corners, draws) * problem.horizon


def learn(source: Source, coverage: float) -> Outcome:
    oracle, design = source.oracle, Design(source.problem)
    aim, outright = _measure_corners(source)

    oracle.begin(BETWEEN)
    later = sum(each.steps for each in stages(source, coverage)[2:])
    in_full = source.stage(CALIBRATING, fewest_runs(coverage), checked=True).steps
    fit = interpolated(source, design, aim, outright, later, in_full)

    short = source.thrifty and in_full + source.problem.horizon > oracle.steps_left
    if isinstance(source, StepResponses) and (fit.meets_goal or short):
        found, gap = _sketched(source, aim, fit, outright, coverage)
    else:
        oracle.begin(CALIBRATING)
        places = source.pinned(design.draws(fewest_runs(coverage)))
        found = by_sites(source, fit.family, aim, fit.expected, outright, places)
        oracle.begin(TESTING)
        gap = test_linearity(source, outright, found.sites)
    return assemble(aim, Evidence(source, fit, found, outright, gap, coverage, len(design.corners)))


def _sketched(
    source: StepResponses, aim: Aim, fit: Fit, outright: list[Site], coverage: float
) -> tuple[Calibration, float]:
    """The tests come first, since the sketches have only the room that these leave."""
    oracle, problem, draws = source.oracle, source.problem, sketches_needed(coverage)
    oracle.begin(TESTING)
    with oracle.keeping_to(oracle.steps_left - draws * problem.horizon):
        gap = test_linearity(source, outright, [])
    oracle.begin(CALIBRATING)
    places, goal = source.pinned(Design(problem).draws(draws)), goal_of(problem, aim)
    return by_sketches(source, fit.family, goal, fit.sketch, fit.sites, places), gap


def _outright(source: Source) -> list[dict[str, float]]:
    """The middle comes first, as the most typical site, unless runs are too slow for that."""
    design = Design(source.problem)
    points = [design.middle] * (not source.thrifty) + [*design.corners]
    return [design.values(each) for each in points]


def _measure_corners(source: Source) -> tuple[Aim, list[Site]]:
    first, *others = _outright(source)
    source.oracle.begin(CORNERS)
    sites = [source.measure(source.pinned([first])[0], None, checked=True)]
    problem = source.problem  # with the solver's own start
    aim = Aim.of(problem, motion_of(problem, sites))
    source.oracle.begin(CORNERS)  # start-up steps are a stage of their own
    sites += [source.measure(values, aim, checked=True) for values in others]
    aim = Aim.of(problem, motion_of(problem, sites))
    if not aim.motion.state:
        raise Refused("Nothing moves the solver from its initial state.")
    return aim, sites
