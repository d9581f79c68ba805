"""Routes for jobs."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from romcert.arrays import as_signal
from romcert.files import documents
from romcert.learning import validate_job
from romcert.wire.api import IDEMPOTENCY_KEY, LONGEST_WAIT, JobRecord, JobState, NewJob
from romcert_server import logs
from romcert_server.api.bodies import Limit, Offset, Posted, Service, WantsNpz, reply, takes
from romcert_server.coordinator import Coordinator

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.post("", status_code=201, openapi_extra=takes(NewJob))
def submit_job(
    body: Posted,
    service: Service,
    response: Response,
    key: Annotated[str | None, Header(alias=IDEMPOTENCY_KEY, max_length=200)] = None,
) -> JobRecord:
    """Check a job against its solver, and queue it."""
    store = service.store
    new = NewJob.parsed(body.tree(), "job")
    digest = _digest(new)
    if earlier := store.jobs.repeated(key, digest):
        response.status_code = 200
        return earlier
    _admit(service, new.solver)
    name = _vetted_name(service, new)
    job = store.jobs.add(new, name, key, digest, lambda: _admit(service, new.solver))
    logs.event("job submitted", job=job.id, kind=job.kind, solver=job.solver)
    return job


@router.get("")
def list_jobs(
    service: Service,
    state: JobState | None = None,
    solver: str | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[JobRecord]:
    return service.store.jobs.page(limit, offset, state=state, solver=solver)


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
def get_spec(id: str, service: Service, npz: WantsNpz) -> Response:
    return reply(service.store.jobs.spec(id), npz)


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


def _admit(service: Coordinator, solver: str | None) -> None:
    service.store.jobs.require_room(service.settings.max_queue)
    if solver is not None:
        service.store.solvers.get(solver)


def _vetted_name(service: Coordinator, new: NewJob) -> str:
    """The job's name, unless it cannot work."""
    store = service.store
    if new.audit is not None:
        model = store.models.get(new.audit.model)
        if new.audit.inputs is not None:
            as_signal(new.audit.inputs, "inputs", model.summary["input_size"])
        return model.name
    info = None if new.solver is None else store.solvers.info(new.solver)
    checked, _ = validate_job(info, new.spec, checking=new.kind == "check")
    return new.spec.name or (store.solvers.get(new.solver) if new.solver else checked).name


def _digest(new: NewJob) -> str:
    """The same for the same job, whether it came as JSON or as NPZ."""
    tree = {"solver": new.solver, "kind": new.kind, "spec": new.options.to_tree()}
    return hashlib.sha256(documents.to_npz(tree)).hexdigest()
