"""Learn a model from a solver's answers. docs/jobs.md lists the options."""

from typing import Any

from romcert.journal import OnProgress
from romcert.learning.audit import Audit, verify
from romcert.learning.findings import Finding, Report
from romcert.learning.planning import Plan
from romcert.learning.routes import run_check, run_job, run_plan, validate_job
from romcert.model import Model
from romcert.retrying import GuardedSolver
from romcert.solver import Solver
from romcert.spec import JobSpec

__all__ = [
    "Audit",
    "Finding",
    "Plan",
    "Report",
    "check",
    "learn",
    "plan",
    "run_check",
    "run_job",
    "run_plan",
    "validate_job",
    "verify",
]


def learn(
    solver: Solver | None = None, *, progress: OnProgress | None = None, **options: Any
) -> Model:
    """A model of `solver` or, without one, of stored `snapshots`."""
    return run_job(_guarded(solver), JobSpec.of_keywords(options), progress=progress)


def check(solver: Solver, **options: Any) -> Report:
    """Test whether a solver can be learned. The options of `learn` set the range to test."""
    return run_check(GuardedSolver(solver), JobSpec.of_keywords(options))


def plan(solver: Solver | None = None, **options: Any) -> Plan:
    """What `learn` would do with these options, and its cost. This spends only the checks."""
    return run_plan(_guarded(solver), JobSpec.of_keywords(options))


def _guarded(solver: Solver | None) -> Solver | None:
    return None if solver is None else GuardedSolver(solver)
