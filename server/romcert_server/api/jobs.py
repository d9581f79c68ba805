"""Routes for jobs."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import FileResponse

from romcert.files.documents import NPZ, Tree
from romcert.wire.api import (
    IDEMPOTENCY_KEY,
    LONGEST_WAIT,
    JobRecord,
    JobState,
    NewCertification,
    NewJob,
)
from romcert_server import logs
from romcert_server.api.bodies import Limit, Offset, Search, Service, Short, WantsNpz, takes
from romcert_server.api.heavy import Delegate, Submitting, Writing
from romcert_server.calculators import designs
from romcert_server.calculators import jobs as work
from romcert_server.calculators.parcels import Content, Parcel, Result, opened
from romcert_server.coordinator import Coordinator

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
Key = Annotated[str | None, Header(alias=IDEMPOTENCY_KEY, max_length=200)]


@router.post("", status_code=201, openapi_extra=takes(NewJob))
async def submit_job(
    delegate: Submitting, service: Service, response: Response, key: Key = None
) -> JobRecord:
    """Check a job against its solver, and queue it."""
    read = await delegate.result(work.read, await delegate.body())
    return await _queued(read, key, delegate, service, response)


@router.post("/certify", status_code=201, openapi_extra=takes(NewCertification))
async def certify_design(
    body: Short, delegate: Submitting, service: Service, response: Response, key: Key = None
) -> JobRecord:
    """Queue the job that gives a parametric model's full certificate at one design."""
    asked = NewCertification.parsed(body, "certification")
    read = await delegate.result(designs.certifying_job, delegate.model(asked.model), asked)
    return await _queued(read, key, delegate, service, response)


@router.get("")
def list_jobs(
    service: Service,
    state: JobState | None = None,
    solver: str | None = None,
    search: Search = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[JobRecord]:
    return service.store.jobs.page(limit, offset, search, state=state, solver=solver)


@router.get("/{id}")
async def get_job(
    id: str,
    service: Service,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT)] = 0,
    after: int | None = None,
) -> JobRecord:
    """With `wait`, answer once the job is finished, or its revision is past `after`."""
    return await service.watch(
        id, wait, lambda job: job.done or (after is not None and job.revision > after)
    )


@router.get("/{id}/spec")
async def get_spec(id: str, delegate: Writing, service: Service, npz: WantsNpz) -> Response:
    """Its options in full, as another job can take them."""
    path = service.store.jobs.spec_path(id)
    return FileResponse(path, media_type=NPZ) if npz else await delegate.reply(work.as_json, path)


@router.get("/{id}/settings")
async def get_settings(id: str, delegate: Writing, service: Service) -> Response:
    """Its options to read: `{"omitted": shape}` stands for each large array."""
    return await delegate.reply(work.settings, service.store.jobs.spec_path(id))


@router.post("/{id}/cancel")
def cancel_job(id: str, service: Service) -> JobRecord:
    job = service.store.jobs.cancel(id)
    logs.event("job cancelled", job=job.id)
    return job


@router.post("/{id}/retry")
def retry_job(id: str, service: Service) -> JobRecord:
    """Queue a failed or cancelled job again. It reuses the answers that it has."""
    jobs = service.store.jobs
    return jobs.retry(id, lambda: _admit(service, jobs.get(id).solver))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, service: Service) -> None:
    service.store.jobs.delete(id)
    service.store.answers.forget_job(id, shared_too=False)


async def _queued(
    read: Result, key: str | None, delegate: Delegate, service: Coordinator, response: Response
) -> JobRecord:
    new, jobs = read.facts, service.store.jobs
    if earlier := jobs.repeated(key, new["digest"]):
        response.status_code = 200
        return earlier
    admit = partial(_admit, service, new["solver"])
    admit()
    name, content = await _vetted(delegate, service, new, read.content)
    with opened(content) as options:
        job = await asyncio.to_thread(
            jobs.add, new["kind"], new["solver"], name, options, key, new["digest"], admit
        )
    logs.event("job submitted", job=job.id, kind=job.kind, solver=job.solver)
    return job


def _admit(service: Coordinator, solver: str | None) -> None:
    service.store.jobs.require_room(service.settings.max_queue)
    if solver is not None:
        service.store.solvers.get(solver)


async def _vetted(
    delegate: Delegate, service: Coordinator, new: Tree, content: Content
) -> tuple[str, Content]:
    """The job's name, and its options as they are stored, unless it cannot work."""
    solvers, solver, options = service.store.solvers, new["solver"], Parcel(content)
    if new["kind"] == "verify":
        model = service.store.models.get(new["model"])
        await delegate.result(work.vet_audit, options, model.summary["input_size"])
        return model.name, content
    info = solver and await asyncio.to_thread(solvers.stored_info, solver)
    vetted = await delegate.result(work.vet, options, info, new["kind"] == "check")
    name = new["name"] or (solvers.get(solver).name if solver else vetted.facts["name"])
    return str(name), vetted.content or content
