"""Learn a model from a solver's answers. docs/jobs.md lists the options."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from romcert.journal import Journal, OnProgress, pinned
from romcert.learning.audit import run_audit
from romcert.learning.findings import Finding, Report
from romcert.learning.jobs import run_check, run_job, run_plan, validate_job
from romcert.learning.keeping.folder import Folder, Unkept, kept
from romcert.learning.parametric import job_at
from romcert.learning.planning import Plan
from romcert.learning.verdict import Audit
from romcert.model.model import Model, announced
from romcert.solver import Solver, info_of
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
T = TypeVar("T")


@takes_options
def learn(
    solver: Solver | None = None,
    *,
    progress: OnProgress | None = None,
    answers: Folder | None = None,
    **options: Unpack[Options],
) -> Model:
    """Learn a fast model of `solver` or, without one, of stored `snapshots`.

    Give `horizon` and `input_range`, or typical load histories as `inputs`. All else has a default.
    A linear solver gets a bound for every input in range. A steady one needs only the ranges of its
    `parameters`.

    solver: A `FunctionSolver`, `RunSolver` or `SteadySolver`, or your own `Solver`.
    progress: A function that gets a `Progress` after each batch of solver calls. An exception from
        it stops the job.
    answers: A folder that keeps each answer of the solver. After Ctrl-C or a crash, the same call
        goes on where it stopped. An edited solver starts afresh.
    """
    return announced(_run(run_job, solver, options, answers, progress))


@takes_options
def check(solver: Solver, *, answers: Folder | None = None, **options: Unpack[Options]) -> Report:
    """Test whether a solver can be learned. The options of `learn` set the range to test."""
    info_of(solver)
    return _run(run_check, solver, options, answers)


@takes_options
def plan(
    solver: Solver | None = None, *, answers: Folder | None = None, **options: Unpack[Options]
) -> Plan:
    """What `learn` would do with these options, and its cost. This spends only the checks."""
    return _run(run_plan, solver, options, answers)


def certify(
    model: Model,
    solver: Solver,
    parameters: Mapping[str, float],
    *,
    progress: OnProgress | None = None,
    answers: Folder | None = None,
) -> Model:
    """Learn a model of one design, whose bound holds for every input in range at that design.

    The new model keeps the horizon, input ranges, outputs, norm and tolerances of `model`.

    model: A model of a linear solver over a range of parameters.
    parameters: The design, with a value for each parameter: `{"h": 23}`.
    progress, answers: As for `learn`.
    """
    return learn(solver, progress=progress, answers=answers, **job_at(model, parameters))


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
    answers: Folder | None = None,
) -> Audit:
    """Audit one prediction: run the real solver, and compare its error with the bound.

    inputs: The load history, (K, p). Default: a random one in the range of the training. A
        nonlinear solver's model needs one that is like its calibration runs.
    sample: Take only so many single steps, from states of the prediction, in place of the whole
        run. For a steady model, the number of random parameter sets to solve.
    steps: Use only so many steps of the inputs. Default: all, or the job's horizon.
    initial_state, parameters: As for `Model.predict`. Parameters that are left out are drawn at
        random.
    seed: Makes the random choices repeatable.
    progress, answers: As for `learn`. A resumed audit draws the same random signal again.
    """
    asked: dict[str, Any] = {"inputs": inputs, "sample": sample, "steps": steps, "seed": seed}
    asked |= {"initial_state": initial_state, "parameters": parameters}
    if answers is None:
        return run_audit(model, Unkept(solver), progress=progress, **asked)

    def resumed(_: Solver, journal: Journal) -> Audit:
        (drawn,) = pinned(journal, "seed", np.array([secrets.randbits(52)], np.float64))
        seeded: dict[str, Any] = asked | {"seed": int(drawn) if seed is None else seed}
        return run_audit(model, journal.solver(test=1), progress=progress, **seeded)

    return kept(answers, solver, asked, resumed)


def _run(
    work: Callable[..., T],
    solver: Solver | None,
    options: Options,
    answers: Folder | None,
    progress: OnProgress | None = None,
) -> T:
    spec = JobSpec.of_keywords(options)
    job = partial(work, spec=spec, progress=progress)
    if solver is None or answers is None:
        return job(None if solver is None else Unkept(solver))
    request = {work.__name__: spec.to_tree()}
    return kept(answers, solver, request, lambda guarded, journal: job(guarded, journal=journal))
