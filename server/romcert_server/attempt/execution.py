"""Run one claimed job to its end, and deliver the result."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from romcert.errors import OutOfReach, RomcertError, UnfitSolver
from romcert.files import documents
from romcert.journal import Journal, OnProgress, Progress
from romcert.learning import Audit, Plan, Report, provenance, run_check, run_job, run_plan
from romcert.learning.audit import run_audit
from romcert.learning.keeping.rechecks import StaleAnswers
from romcert.model import Model, load
from romcert.solver import Solver
from romcert.spec import JobSpec
from romcert.wire.api import Conflict
from romcert.wire.guard import status_of
from romcert.wire.problem import Problem
from romcert_server import logs
from romcert_server.attempt.courier import Courier
from romcert_server.attempt.journal import RemoteJournal
from romcert_server.attempt.link import Link
from romcert_server.attempt.messages import Assignment, Outcome
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from romcert_server.replicas import WrongWorker

FIRST_CONTACT = 20.0
"""Seconds to wait for a solver that has not answered yet: its address may be wrong."""
Result = Model | Report | Plan | Audit
Work = Callable[..., Result]
"""Takes the solver, and the keywords `progress` and `journal`."""
ROUTES: dict[str, Work] = {"learn": run_job, "check": run_check, "plan": run_plan}


def execute(assignment: Assignment, link: Link) -> None:
    with suppress(Conflict):  # cancelled, or given to another runner
        try:
            _deliver(link, assignment.job, _compute(assignment, link))
        except Conflict:
            raise
        except Exception as error:
            if isinstance(error, UnfitSolver) and not isinstance(error, WrongWorker):
                link.call("DELETE", "answers")  # the job's own, which no one solver may have given
            outcome = Outcome(error=_problem(error), checks=getattr(error, "checks", None))
            _conclude(link, outcome)


def _work(assignment: Assignment, link: Link) -> Work:
    options = documents.from_npz(link.call("GET", "spec"))
    if assignment.kind != "verify":
        spec = JobSpec.of({"name": assignment.name} | options)
        return partial(ROUTES[assignment.kind], spec=spec)
    model = load(link.call("GET", f"models/{options.pop('model')}"))
    if options["seed"] is None:  # a resume must draw the same signal, to find its answers
        options["seed"] = int(assignment.job, 16)

    def audit(_: Solver, *, progress: OnProgress, journal: Journal) -> Audit:
        return run_audit(model, journal.solver(test=1), progress=progress, **options)

    return audit


def _compute(assignment: Assignment, link: Link) -> Result:
    work = _work(assignment, link)
    if not assignment.urls:
        return work(None)
    try:
        return _with_solver(assignment, work, link)
    except StaleAnswers:
        logs.event("stored answers are stale", logging.WARNING, job=assignment.job)
        link.call("DELETE", "answers")
    return _with_solver(assignment, work, link, alone=True)


def _with_solver(assignment: Assignment, work: Work, link: Link, *, alone: bool = False) -> Result:
    with ExitStack() as resources:
        courier = Courier(link)
        resources.callback(courier.stop)
        meter = Meter(courier)
        workers = [
            RemoteWorker(url, assignment.worker_token, assignment.allowed_workers)
            for url in assignment.urls
        ]
        patience = assignment.worker_patience
        pool = resources.enter_context(
            Pool(
                workers, patience, min(patience, FIRST_CONTACT), meter.waiting, assignment.identity
            )
        )
        meter.aside = lambda: pool.roster.absence
        journal = RemoteJournal(assignment.job, pool, link, courier, meter.count)
        if alone:
            journal.stand_alone()
        try:
            result = work(pool, progress=meter.progress, journal=journal)
        except WrongWorker:
            raise
        except (OutOfReach, UnfitSolver):
            journal.rechecks.of_all()  # the verdict may rest on the answers of two solvers
            if courier.status.planned is not None:  # it passed its checks, so it did repeat itself
                pool.confirm()
            raise
        if isinstance(result, Model):
            (pool.confirm_info if journal.freshly_tested else pool.confirm)()
        journal.rechecks.of_all()
        meter.count(extra := pool.check_steps, 0)
    if not isinstance(result, Model) or not extra:
        return result
    stages = result.provenance["stages"] | {"comparing replicas and stored answers": extra}
    cost = provenance.cost(stages, result.provenance["horizon"])
    return replace(result, provenance=result.provenance | cost)


def _deliver(link: Link, job: str, result: Result) -> None:
    if isinstance(result, Model):
        model = replace(result, provenance=result.provenance | {"job": job})
        link.call("POST", "model", [documents.to_npz(model.to_tree())])
        return
    tree = result.to_tree()
    checks = tree if isinstance(result, Report) else tree.get("checks")
    outcome = Outcome(result=tree, text=repr(result), checks=checks)
    _conclude(link, outcome)


def _conclude(link: Link, outcome: Outcome) -> None:
    link.call(
        "POST", "outcome", [json.dumps(outcome.model_dump()).encode()], kind="application/json"
    )


def _problem(error: Exception) -> Problem:
    if isinstance(error, RomcertError):
        return Problem.of(error, status_of(error))
    logging.getLogger("romcert").exception("A job failed")
    cause = "The runner ran out of memory" if isinstance(error, MemoryError) else "Internal error"
    return Problem.of(RomcertError(f"{cause}: {type(error).__name__}: {error}"), 500)


class Meter:
    """Keeps the status that the courier sends."""

    def __init__(self, courier: Courier) -> None:
        self.aside: Callable[[], str | None] = lambda: None
        """The notice while the job is not waiting."""
        self._courier, self._began, self._waiting = courier, time.monotonic(), False

    def progress(self, progress: Progress) -> None:
        self._update(stage=progress.stage, planned=progress.planned, steps=progress.steps)

    def count(self, paid: int, reused: int) -> None:
        status = self._courier.status
        steps, reused = status.steps + paid + reused, status.reused + reused
        left = None
        if status.planned is not None and steps > reused and not self._waiting:
            pace = (time.monotonic() - self._began) / (steps - reused)
            left = pace * max(0, status.planned - steps)
        self._update(steps=steps, reused=reused, seconds_left=left)

    def waiting(self, notice: str | None) -> None:
        """No time left is stated meanwhile, since nobody knows it."""
        self._waiting, status = notice is not None, self._courier.status
        notice, left = notice or self.aside(), None if self._waiting else status.seconds_left
        if (notice, left) != (status.notice, status.seconds_left):
            self._update(notice=notice, seconds_left=left)

    def _update(self, **changes: object) -> None:
        self._courier.status = self._courier.status.model_copy(update=changes)
