"""What a job spends on a model that is not recovered exactly, and so is never finished."""

from romcert.learning.oracle import Oracle
from romcert.learning.planning import Plan, Stage
from romcert.learning.polynomial import cost, terms
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import spread
from romcert.learning.ranks import fixed_rank

SIMULATIONS = 41
"""Spent before the calibration, by all routes together. With its 19 runs, a job costs 60."""
CHECKING = 1200
"""Steps of those that are left for the calibration's spot checks and rays."""
LEAST_STEPS = 4000
"""Where queries are cheap. However short its runs, a closure needs a few for each centre."""
QUERY_SHARE, MOST_QUERIES = 0.7, 9000
"""Of the steps that remain after the first runs. Queries teach more than runs, whose steps are
alike, but only runs improve the basis. More queries than these would not fit into one fit."""


def learning_steps(problem: PolynomialProblem, oracle: Oracle, cheap: bool) -> float:
    """From now until the calibration, whose cost is set aside."""
    left = oracle.steps_left - cost.calibrating(problem, cheap).steps
    if problem.max_steps:
        return left
    whole = _by_default(problem, cheap)
    # Neither a long test of linearity nor many given runs may starve the model.
    return min(left, max(whole - oracle.steps, _given(problem) + whole / 2))


def query_steps(available: float) -> int:
    return int(min(QUERY_SHARE * available, MOST_QUERIES))


def trial_steps(problem: PolynomialProblem) -> int:
    """For a quadratic that only approximates the step. A closure puts more steps to better use."""
    rank = fixed_rank(problem.sizing) or min(cost.DEFAULT_RANK_LIMIT, problem.size)
    # Probing a step that is no polynomial takes up to 50 steps, and twice that with parameters.
    return 100 + cost.sampling(problem, "jittered", terms.up_to(2), rank)


def most_steps(problem: PolynomialProblem) -> int:
    whole = max(_by_default(problem, cheap) for cheap in (True, False))
    return _given(problem) + whole + cost.calibrating(problem).steps


def plan(problem: PolynomialProblem, oracle: Oracle, more_runs: bool, cheap: bool) -> Plan:
    """A job stops earlier if it meets its tolerance."""
    given, horizon = _given(problem), problem.horizon
    rest = max(0, int(learning_steps(problem, oracle, cheap)) - given) * more_runs
    queries = query_steps(rest) * cheap
    further = (rest - queries) // horizon
    runs = len(spread(problem)) + len(problem.validation) + further
    stages = (
        Stage("recording runs", given + further * horizon, f"up to {runs} runs", runs),
        Stage("sampling", queries, "fewer if the tolerance is met"),
        cost.calibrating(problem, cheap),
    )
    method = "a bounded closure or a polynomial" + ", from whole runs" * (not cheap)
    certificate = "statistical" if problem.calibration else "none"
    return Plan(method, certificate, tuple(each for each in stages if each.steps))


def _by_default(problem: PolynomialProblem, cheap: bool) -> int:
    steps = SIMULATIONS * problem.horizon
    return max(steps - CHECKING, LEAST_STEPS) if cheap else steps


def _given(problem: PolynomialProblem) -> int:
    return sum(len(run.inputs) for run in spread(problem) + problem.validation)
