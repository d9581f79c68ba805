"""Offer a job to each route in turn, until one takes it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np

from romcert.errors import InvalidInput
from romcert.journal import Journal, OnProgress
from romcert.learning import provenance
from romcert.learning.affine import ReprojectionRoute
from romcert.learning.diagnosis import MOST_CHECKS, diagnose, diagnose_runs
from romcert.learning.findings import Report
from romcert.learning.linear import LinearRoute
from romcert.learning.nonlinear import NonlinearRoute
from romcert.learning.oracle import Oracle
from romcert.learning.pace import SLOW_QUERY, Pace
from romcert.learning.parametric import ParametricRoute
from romcert.learning.planning import Plan, Stage
from romcert.learning.problem import Problem
from romcert.learning.resolving import resolve, with_solver_defaults
from romcert.learning.responses import ResponseRoute, StoredResponseRoute
from romcert.learning.route import Refused, Route, Subject
from romcert.learning.snapshots import SnapshotRoute, completed
from romcert.learning.steady import SteadyRoute, diagnose_steady
from romcert.model import Model
from romcert.model.certificates import Assumption, Uncertified
from romcert.solver import Solver, info_of
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo

T = TypeVar("T")
ROUTES: dict[str, dict[str, type[Route]]] = {
    "steps": {
        "linear": LinearRoute,
        "reprojection": ReprojectionRoute,
        "responses": ResponseRoute,
        "parametric": ParametricRoute,
        "nonlinear": NonlinearRoute,
    },
    "runs": {
        "responses": ResponseRoute,
        "parametric": ParametricRoute,
        "nonlinear": NonlinearRoute,
    },
    "snapshots": {"responses": StoredResponseRoute, "nonlinear": SnapshotRoute},
    "solves": {"steady": SteadyRoute},
}
"""By what a job has to learn from, and by `route`: from the strongest promise to the weakest."""


def validate_job(
    info: SolverInfo | None,
    spec: JobSpec,
    *,
    checking: bool = False,
    journal: Journal | None = None,
) -> tuple[Problem, list[Route | Refused]]:
    """Refuse, without a query, a job that cannot work. A check needs no signals."""
    if info is None and checking:
        raise InvalidInput("A check needs a solver.")
    info, spec = _completed(info, spec)
    if checking:
        return resolve(info, _for_checking(info, spec), journal), []
    problem = resolve(info, spec, journal)
    return problem, _routes(problem, spec, journal)


def _completed(info: SolverInfo | None, spec: JobSpec) -> tuple[SolverInfo, JobSpec]:
    info, spec = completed(info, spec.in_numbers(info))
    return info, with_solver_defaults(info, spec)


def _routes(problem: Problem, spec: JobSpec, journal: Journal | None) -> list[Route | Refused]:
    routes = [_offered(kind, problem, spec, journal) for kind in _kinds(problem, spec)]
    if all(isinstance(each, Refused) for each in routes):
        raise InvalidInput(" ".join(["These options do not combine.", *map(str, routes)]))
    return routes


def _offered(
    kind: type[Route], problem: Problem, spec: JobSpec, journal: Journal | None
) -> Route | Refused:
    try:
        return kind(problem, spec, journal)
    except Refused as refusal:
        return refusal


def _kinds(problem: Problem, spec: JobSpec) -> list[type[Route]]:
    info = problem.info
    source = "snapshots" if spec.method == "snapshots" else "steps" if info.restarts else "runs"
    source = "solves" if info.steady else source
    if spec.route == "auto":
        # The linear route chooses between these two itself.
        skipped = ("reprojection", "responses") * (source == "steps")
        if source != "snapshots":
            skipped += ("linear", "responses") if problem.varied else ("parametric",)
        return [kind for name, kind in ROUTES[source].items() if name not in skipped]
    if info.steady:
        raise InvalidInput("A steady solver has only one route. Leave out `route`.")
    if spec.route not in ROUTES[source]:
        raise InvalidInput(f"The route {spec.route!r} needs a solver that restarts from any state.")
    return [ROUTES[source][spec.route]]


def run_check(
    solver: Solver,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Report:
    problem, _ = validate_job(info_of(solver), spec, checking=True, journal=journal)
    oracle = Oracle(solver, problem, progress, journal)
    if problem.info.steady:
        return diagnose_steady(oracle)
    return diagnose(oracle).report if problem.info.restarts else diagnose_runs(oracle)


def run_plan(
    solver: Solver | None,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Plan:
    subject, routes = _prepare(solver, spec, progress, journal)
    plan, _ = _first_to_accept(routes, lambda route: route.plan(subject))
    oracle = subject.oracle
    if not plan.stages:
        return plan
    seconds, report = _seconds(subject, plan), subject.checked.report if subject.checked else None
    stages = Stage("checking the solver", oracle.steps), *plan.stages
    return replace(
        plan,
        stages=stages,
        report=report,
        horizon=oracle.problem.horizon,
        seconds=seconds,
        most=oracle.most or 0,
    )


def _seconds(subject: Subject, plan: Plan) -> float | None:
    """With those of the checks. Nobody can foresee the waits in a cluster's queue."""
    oracle, info = subject.oracle, subject.oracle.problem.info
    if info.queued:
        return None
    slow = oracle.seconds > SLOW_QUERY * oracle.steps
    timed = subject.checked is None or (info.rollout and slow)
    pace = subject.pace if timed else Pace(0, oracle.seconds / oracle.steps)
    return pace.seconds(plan.stages) + oracle.seconds


def run_job(
    solver: Solver | None,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Model:
    spec = spec.in_numbers(None if solver is None else info_of(solver))  # as the model records it
    subject, routes = _prepare(solver, spec, progress, journal)
    oracle = subject.oracle

    def learn(route: Route) -> Model:
        oracle.planned = route.plan(subject).steps + oracle.steps
        return route.learn(subject)

    model, refusals = _first_to_accept(routes, learn)
    if isinstance(certificate := model.certificate, Uncertified) and refusals:
        needs = "A bound for every input needs a linear solver, and options that suit it."
        failed = Assumption(needs, " ".join(refusals))
        certificate = Uncertified(
            reason=f"{failed.evidence} {certificate.reason}", assumptions=(failed,)
        )
    report = subject.checked.report if subject.checked else None
    record = provenance.common(oracle.problem, spec, report, oracle.spent)
    record |= {"refusals": refusals, "seconds": oracle.seconds}
    return replace(model, certificate=certificate, provenance=record | model.provenance)


def _prepare(
    solver: Solver | None, spec: JobSpec, progress: OnProgress | None, journal: Journal | None
) -> tuple[Subject, Iterator[Route | Refused]]:
    info, spec = _completed(None if solver is None else info_of(solver), spec)
    routes = _routes(problem := resolve(info, spec, journal), spec, journal)
    checks = 0 if info.steady else MOST_CHECKS  # the steady route counts its own
    most = checks + sum(each.most for each in routes if isinstance(each, Route))
    # A later route holds dozens of signals for a turn that may never come, so it is made again.
    count = 1 + [isinstance(each, Route) for each in routes].index(True)
    later = (_offered(kind, problem, spec, journal) for kind in _kinds(problem, spec)[count:])
    return Subject(Oracle(solver, problem, progress, journal, most)), chain(routes[:count], later)


def _first_to_accept(
    routes: Iterator[Route | Refused], work: Callable[[Route], T]
) -> tuple[T, list[str]]:
    """Its result, and why the routes before it refused."""
    refusals = list[str]()
    for route in routes:
        try:
            if isinstance(route, Refused):
                raise route
            return work(route), refusals
        except Refused as refusal:
            refusals.append(str(refusal))
    raise InvalidInput(" ".join(refusals))


def _for_checking(info: SolverInfo, spec: JobSpec) -> JobSpec:
    """With inputs in [−1, 1] and parameters mid-range, unless the spec says more."""
    if info.steady:  # its checks span the ranges
        return spec.model_copy(update={"input_range": None})
    middles = {name: (low + high) / 2 for name, (low, high) in info.parameters.items()}
    filled: dict[str, object] = {"parameters": middles | spec.parameters}
    if not spec.inputs:
        stated = spec.input_range
        # It only limits how wide the probes may grow.
        filled |= {"horizon": spec.horizon or 100}
        filled |= {"input_range": np.array([-1.0, 1.0]) if stated is None else stated}
    return spec.model_copy(update=filled)
