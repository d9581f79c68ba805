"""What a polynomial job will cost."""

from romcert import limits
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.planning import Plan, Stage
from romcert.learning.polynomial import fits, margins, memory, recordings, terms
from romcert.learning.polynomial.calibration import SPOT_STEPS
from romcert.learning.polynomial.markov import sampling_method, stated_families
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.terms import Family
from romcert.learning.ranks import fixed_rank

TYPICAL_RANK = 12
"""Of the reference problems at the default tolerance."""


def plan(problem: PolynomialProblem, diagnosis: Diagnosis) -> Plan:
    """The cost, given the degree that the checks saw. Probing may find fewer terms."""
    inputs, lags = problem.info.input_size, problem.memory.lags
    rank = fixed_rank(problem.sizing) or min(TYPICAL_RANK, problem.size)
    polynomial = diagnosis.degree is not None and problem.coordinates.lift is None
    families = stated_families(problem) or terms.up_to(
        diagnosis.degree if polynomial and diagnosis.degree else 2
    )
    if fixed_rank(problem.sizing):
        terms.require_few(
            stated_families(problem) or {(min(2, diagnosis.degree or 2), 0)}, rank, inputs
        )
    method = sampling_method(problem.form, polynomial)
    recorded = [*([] if problem.snapshots else recordings.spread(problem)), *problem.validation]
    guessed = "" if fixed_rank(problem.sizing) else f", if the rank is {rank}"
    stages = [
        Stage(
            "recording runs",
            sum(len(trial.inputs) for trial in recorded),
            f"{len(recorded)} run(s)",
        ),
        Stage(
            "sampling",
            _sampling(problem, method, families, rank),
            f"up to {terms.count(families, rank, inputs):,} unknowns{guessed}",
        ),
    ]
    if any(lags):
        bursts = (rank + inputs + 1) * (
            1 + memory.BURSTS_PER_UNKNOWN * problem.memory.allows("snapshots")
        )
        stages.append(Stage("sampling the memory", bursts * (max(lags) + 1)))
    if problem.calibration:
        richer = companion_rank(families, rank, inputs, problem.size)
        stages.append(
            Stage(
                "learning the companion",
                _sampling(problem, method, families, richer),
                f"rank {richer}",
            )
        )
        runs, horizon = (
            len(problem.calibration),
            min(len(trial.inputs) for trial in problem.calibration),
        )
        checks = runs * min(SPOT_STEPS, horizon) + margins.TYPICAL_QUERIES
        stages.append(Stage("calibrating", runs * horizon + checks, f"{runs} runs, spot-checked"))
    return Plan(
        f"{method} re-projection", "statistical" if problem.calibration else "none", tuple(stages)
    )


def companion_rank(families: set[Family], rank: int, inputs: int, available: int) -> int:
    """Twice the rank, unless the unknowns would grow beyond what is quick to fit."""
    allowed = min(limits.UNKNOWNS, max(4000, 1.5 * terms.count(families, rank, inputs)))
    ranks = range(min(2 * rank, available), rank, -1)
    return next((each for each in ranks if terms.count(families, each, inputs) <= allowed), rank)


def _sampling(problem: PolynomialProblem, method: str, families: set[Family], rank: int) -> int:
    unknowns = terms.count(families, rank, problem.info.input_size)
    along = sum(len(trial.inputs) for trial in problem.training)
    once = {"designed": unknowns, "trajectory": along}.get(method, fits.OVERSAMPLING * unknowns)
    samples = problem.form.parameter_samples or (2 if method == "designed" else 4)
    return 20 + once * terms.count([(samples - 1, 0)], len(problem.varied) + 1, 0)
