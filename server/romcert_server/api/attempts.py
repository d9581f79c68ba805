"""Routes for runners. All but the first need the ticket of a live attempt as well as the token."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Depends, Query, Response
from fastapi.responses import FileResponse

from romcert.files.documents import NPZ
from romcert.model import Model
from romcert.wire.api import BYTES, JobRecord, Status
from romcert_server import entries, logs
from romcert_server.api.bodies import Body, Posted, Service
from romcert_server.attempt.messages import PREFIX, Assignment, Greeting, Outcome
from romcert_server.coordinator import Coordinator
from romcert_server.remote import identity

router = APIRouter(prefix=PREFIX, include_in_schema=False)
Start = Annotated[int, Query(ge=0)]


async def _whole(
    ticket: str, body: Posted, service: Service, upload: str | None = None, offset: Start = 0
) -> Body:
    """With the parts that came before it, if any."""
    if upload is None:
        return body
    await add_part(ticket, upload, offset, body, service)
    return body._replace(content=service.uploads.take(ticket, upload))


Whole = Annotated[Body, Depends(_whole)]


@router.post("/runners/greeting")
async def greet(greeting: Greeting, service: Service) -> None:
    service.dispatcher.greet(greeting)


@router.post("/{ticket}/parts")
async def add_part(ticket: str, upload: str, offset: Start, body: Posted, service: Service) -> None:
    service.hear(ticket)
    service.uploads.add(ticket, upload, offset, body.content)


@router.post("/{ticket}/claim")
def claim(ticket: str, claimant: str, service: Service) -> Assignment:
    store, settings = service.store, service.settings
    job = store.jobs.claim(ticket, claimant)
    service.metrics.attempts.inc()
    logs.event("attempt began", job=job.id, attempt=job.attempts)
    solver = store.solvers.get(job.solver) if job.solver else None
    return Assignment(
        job=job.id,
        kind=job.kind,
        name=job.name,
        urls=solver.urls if solver else [],
        identity=identity(solver.info) if solver else {},
        worker_token=store.solvers.column(job.solver, "token") if job.solver else None,
        allowed_workers=settings.allowed_workers,
        worker_patience=settings.worker_patience,
    )


@router.post("/{ticket}/heartbeat")
async def heartbeat(ticket: str, service: Service) -> None:
    """Answers after a short while, or with a conflict as soon as the attempt is over."""
    job = service.hear(ticket)
    await service.watch(job.id, 0.4 * service.suspect_after, lambda now: now.state != "running")
    service.store.jobs.running(ticket)


@router.post("/{ticket}/release")
async def release(ticket: str, cause: str, service: Service) -> None:
    await asyncio.to_thread(service.release, ticket, cause)


@router.get("/{ticket}/spec")
def spec(ticket: str, service: Service) -> Response:
    return FileResponse(service.store.jobs.spec_path(service.hear(ticket).id), media_type=NPZ)


@router.get("/{ticket}/models/{id}")
def model_to_audit(ticket: str, id: str, service: Service) -> Response:
    service.hear(ticket)
    return FileResponse(service.store.models.path(id), media_type=NPZ)


@router.post("/{ticket}/status")
def status(ticket: str, given: Status, service: Service) -> None:
    before = service.hear(ticket)
    now = service.store.jobs.report(ticket, **dict(given))
    service.metrics.steps.inc(max(0, (now.steps - now.reused) - (before.steps - before.reused)))


@router.get("/{ticket}/answers")
def list_answers(ticket: str, service: Service) -> Response:
    job = service.hear(ticket)
    service.store.disk.require()  # before a step is paid for that could not be kept
    return Response(service.store.answers.listing(job.solver or "", job.id), media_type=BYTES)


@router.post("/{ticket}/answers/fetch")
def fetch_answers(ticket: str, body: Whole, service: Service) -> Response:
    starts = range(0, len(body.content), entries.KEY_BYTES)
    keys = (body.content[start : start + entries.KEY_BYTES] for start in starts)
    found = service.store.answers.fetch(service.hear(ticket).solver or "", keys)
    return Response(b"".join(entries.pack(found)), media_type=BYTES)


@router.post("/{ticket}/answers")
def add_answers(ticket: str, body: Whole, service: Service) -> None:
    job, store = service.hear(ticket), service.store
    store.answers.add(
        job.solver or "", job.id, list(entries.unpack(body.content)), store.jobs.unfinished
    )


@router.delete("/{ticket}/answers")
def forget_answers(ticket: str, service: Service) -> None:
    """Only the job's own. What it has met says nothing about the solver that other jobs had."""
    job = service.hear(ticket)
    service.store.answers.forget_job(job.id, shared_too=True)
    logs.event("answers dropped", job=job.id, solver=job.solver)


@router.post("/{ticket}/model")
def deliver_model(ticket: str, body: Whole, service: Service, later: BackgroundTasks) -> None:
    store, job, model = service.store, service.hear(ticket), Model.from_tree(body.tree())
    with store.models.adding(model, job) as record:
        job = store.jobs.finish(ticket, model=record.id, text=model.shortfall)
        _note_checks(service, job, model.provenance.get("checks"))
    _finished(service, job, later)


@router.post("/{ticket}/outcome")
def deliver_outcome(ticket: str, body: Whole, service: Service, later: BackgroundTasks) -> None:
    given = Outcome.parsed(body.tree(), "outcome")
    with service.store.jobs.database.transaction():
        outcome = {"error": given.error, "result": given.result, "text": given.text}
        job = service.store.jobs.finish(ticket, **outcome)
        _note_checks(service, job, given.checks)
    _finished(service, job, later)


def _note_checks(service: Coordinator, job: JobRecord, checks: dict[str, Any] | None) -> None:
    if job.solver and checks:
        service.store.solvers.note_checks(job.solver, checks)


def _finished(service: Coordinator, job: JobRecord, later: BackgroundTasks) -> None:
    """Deleting answers takes seconds, in which the next job would have to start a new process."""
    logs.event(f"job {job.state}", job=job.id, steps=job.steps, error=job.error and job.error.title)
    if job.state == "succeeded":
        later.add_task(service.store.answers.forget_job, job.id, shared_too=False)
