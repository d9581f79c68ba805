"""Whether a steady solver's answer depends on its parameters alone."""

import numpy as np

from romcert.errors import SolverError
from romcert.learning.findings import Finding, Report
from romcert.learning.oracle import Oracle
from romcert.learning.steady.draft import DEFAULT_TOLERANCE
from romcert.learning.steady.solves import Asker, Solves

REMEDY = "Tighten the solver's tolerances, or start each solve from the same guess."


def diagnose_steady(oracle: Oracle) -> Report:
    oracle.begin("checking the solver")
    diagonal = np.outer([0, -1, 1], np.ones(len(oracle.problem.varied)))
    asker = Asker(oracle)
    return repeat_first(asker, asker.at(diagonal, test=True))[0]


def repeat_first(asker: Asker, solves: Solves) -> tuple[Report, Solves]:
    """The checks, and the first solve again. A solver that starts from its last answer may differ.

    The bound covers such scatter, so only more than the tolerance rules a solver out.
    """
    oracle = asker.oracle
    oracle.begin("checking the solver")
    problem, again = oracle.problem, asker.at(solves.points[:1], test=True)
    if not len(again):
        raise SolverError(f"A solve failed when it was made again. {REMEDY}")
    scatter, *others = problem.norm(solves.states - again.states)
    # With every parameter fixed, there is no change to compare with.
    change = max(others) if problem.varied and others else problem.norm(again.states[0])
    share = scatter / max(change, scatter) if scatter else 0.0
    passed = bool(share <= max(problem.sizing.tolerance or 0, DEFAULT_TOLERANCE))
    outcome = f"differed by {share:.2g} of the largest change" if share else "gave the same state"
    detail = f"A solve, made again after {len(others)} others, {outcome}."
    findings = (
        Finding("repeatability", passed, detail, "" if passed else REMEDY),
        Finding("speed", True, f"{oracle.seconds / oracle.steps:.3g} s for each solve."),
    )
    return Report(findings, oracle.steps), again
