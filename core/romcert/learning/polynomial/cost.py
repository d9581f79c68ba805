"""What a polynomial job will cost."""

from collections.abc import Iterator

from romcert import limits
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.planning import Plan, Stage
from romcert.learning.polynomial import fits, margins, memory, recordings, terms
from romcert.learning.polynomial.calibration import SPOT_STEPS
from romcert.learning.polynomial.markov import sampling_method
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.terms import Family
from romcert.learning.ranks import fixed_rank

TYPICAL_RANK = 12
"""Of the reference problems at the default tolerance."""
DEFAULT_RANK_LIMIT = 20
"""A quadratic model of this rank has 250 unknowns, which a few hundred queries fix."""
ONCE = ("recording runs", "calibrating")
"""The stages that another rank or degree does not repeat."""


def plan(problem: PolynomialProblem, diagnosis: Diagnosis) -> Plan:
    """The cost, given the degree that the checks saw. Probing may find fewer terms."""
    degree = diagnosis.degree if problem.lift is None else None
    if rank := fixed_rank(problem.sizing):
        least = problem.stated_terms or {(min(2, diagnosis.degree or 2), 0)}
        terms.require_few(least, rank, problem.input_size)
    method = sampling_method(problem.form, degree is not None)
    families = problem.stated_terms or terms.up_to(degree or 2)
    stages = tuple(_stages(problem, method, families, rank or min(TYPICAL_RANK, problem.size)))
    return Plan(f"{method} re-projection", "statistical" if problem.calibration else "none", stages)


def _stages(
    problem: PolynomialProblem, method: str, families: set[Family], rank: int
) -> Iterator[Stage]:
    inputs = problem.input_size
    runs = [*([] if problem.snapshots else recordings.spread(problem)), *problem.validation]
    yield Stage("recording runs", sum(len(run.inputs) for run in runs), f"{len(runs)} run(s)")
    guessed = "" if fixed_rank(problem.sizing) else f", if the rank is {rank}"
    unknowns = f"up to {terms.count(families, rank, inputs):,} unknowns{guessed}"
    yield Stage("sampling", sampling(problem, method, families, rank), unknowns)
    if lag := max(problem.memory.lags, default=0):
        bursts = 1 + memory.BURSTS_PER_UNKNOWN * problem.memory.allows("snapshots")
        yield Stage("sampling the memory", (rank + inputs + 1) * bursts * (lag + 1))
    if problem.calibration:
        richer = companion_rank(families, rank, inputs, problem.size)
        steps = sampling(problem, method, families, richer)
        yield Stage("learning the companion", steps, f"rank {richer}")
        yield calibrating(problem)


def calibrating(problem: PolynomialProblem, spot_checked: bool = True) -> Stage:
    runs = len(problem.calibration)
    horizon = min((len(run.inputs) for run in problem.calibration), default=0)
    if not (spot_checked and runs):
        return Stage("calibrating", runs * horizon, f"{runs} runs", runs)
    steps = runs * (horizon + min(SPOT_STEPS, horizon)) + margins.TYPICAL_QUERIES
    return Stage("calibrating", steps, f"{runs} runs, spot-checked")


def most_steps(problem: PolynomialProblem) -> int:
    """Room to fit the stated terms, or else a cubic by least squares, twice over."""
    families = problem.stated_terms or terms.up_to(3)
    rank = fixed_rank(problem.sizing) or min(DEFAULT_RANK_LIMIT, problem.size)
    # A time derivative may take a burst of four steps.
    repeats = 2 * (4 if problem.continuous else 1)
    stages = _stages(problem, sampling_method(problem.form, polynomial=False), families, rank)
    steps = sum(each.steps * (1 if each.name in ONCE else repeats) for each in stages)
    return steps + margins.MOST_QUERIES * bool(problem.calibration)


def companion_rank(families: set[Family], rank: int, inputs: int, available: int) -> int:
    """Twice the rank, unless the unknowns would grow beyond what is quick to fit."""
    # 4,000 unknowns are fitted in seconds. A larger model still needs a richer companion.
    allowed = min(limits.UNKNOWNS, max(4000, 1.5 * terms.count(families, rank, inputs)))
    ranks = range(min(2 * rank, available), rank, -1)
    return next((each for each in ranks if terms.count(families, each, inputs) <= allowed), rank)


def sampling(problem: PolynomialProblem, method: str, families: set[Family], rank: int) -> int:
    unknowns = terms.count(families, rank, problem.input_size)
    along = sum(len(run.inputs) for run in problem.training)
    once = {"designed": unknowns, "trajectory": along}.get(method, fits.OVERSAMPLING * unknowns)
    samples = problem.form.parameter_samples or (2 if method == "designed" else 4)
    # Probing the terms and checking exactness take about 20 steps.
    return 20 + once * terms.nodes(len(problem.varied), samples - 1)
