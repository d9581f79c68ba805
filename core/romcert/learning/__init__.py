"""Learn a model from a solver's answers. docs/jobs.md lists the options."""

from collections.abc import Mapping
from typing import Unpack

from numpy.typing import ArrayLike

from romcert.journal import OnProgress
from romcert.learning.audit import run_audit
from romcert.learning.findings import Finding, Report
from romcert.learning.jobs import run_check, run_job, run_plan, validate_job
from romcert.learning.parametric import job_at
from romcert.learning.planning import Plan
from romcert.learning.verdict import Audit
from romcert.model.model import Model, announced
from romcert.retrying import GuardedSolver
from romcert.solver import Solver
from romcert.spec import JobSpec, Options, takes_options

__all__ = [
    "Audit",
    "Finding",
    "Plan",
    "Report",
    "certify",
    "check",
    "job_at",
    "learn",
    "plan",
    "run_check",
    "run_job",
    "run_plan",
    "validate_job",
    "verify",
]


@takes_options
def learn(
    solver: Solver | None = None, *, progress: OnProgress | None = None, **options: Unpack[Options]
) -> Model:
    """A model of `solver` or, without one, of stored `snapshots`.

    Give `inputs`, or `horizon` and `input_range`. All else has a default. A linear solver gets a
    bound for every input in range. A steady one needs only the ranges of its `parameters`.
    `progress` is called after every batch of queries.
    """
    return announced(run_job(_guarded(solver), JobSpec.of_keywords(options), progress=progress))


@takes_options
def check(solver: Solver, **options: Unpack[Options]) -> Report:
    """Test whether a solver can be learned. The options of `learn` set the range to test."""
    return run_check(GuardedSolver(solver), JobSpec.of_keywords(options))


@takes_options
def plan(solver: Solver | None = None, **options: Unpack[Options]) -> Plan:
    """What `learn` would do with these options, and its cost. This spends only the checks."""
    return run_plan(_guarded(solver), JobSpec.of_keywords(options))


def certify(
    model: Model,
    solver: Solver,
    parameters: Mapping[str, float],
    *,
    progress: OnProgress | None = None,
) -> Model:
    """From a model over a range of parameters, one with the full certificate at these values.

    It has the same scope, outputs, norm and tolerances.
    """
    return learn(solver, progress=progress, **job_at(model, parameters))


def verify(
    model: Model,
    solver: Solver,
    inputs: ArrayLike | None = None,
    *,
    sample: int | None = None,
    steps: int | None = None,
    initial_state: ArrayLike | None = None,
    parameters: Mapping[str, float] | None = None,
    seed: int | None = None,
    progress: OnProgress | None = None,
) -> Audit:
    """Test the prediction for `inputs`, or for a random signal in the range of the training.

    The solver runs the whole signal, and its error is compared with the bound. With `sample`, it
    takes only so many independent steps from the prediction's own states, and each is compared
    with what the bound assumes for it.

    A steady model is tested at `parameters`, or at `sample` random sets of them.
    """
    return run_audit(
        model,
        GuardedSolver(solver),
        inputs,
        sample=sample,
        steps=steps,
        initial_state=initial_state,
        parameters=parameters,
        seed=seed,
        progress=progress,
    )


def _guarded(solver: Solver | None) -> Solver | None:
    return None if solver is None else GuardedSolver(solver)
