"""Routes for solvers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from fastapi import APIRouter, Response

from romcert.errors import InvalidInput
from romcert.wire.api import Conflict, NewSolver, SolverName, SolverOutline, SolverRecord
from romcert.wire.info import SolverInfo
from romcert_server import logs, policy
from romcert_server.api.bodies import Limit, Offset, Search, Service, Short, takes
from romcert_server.api.heavy import Writing
from romcert_server.calculators import jobs
from romcert_server.remote import RemoteWorker, disagreement

router = APIRouter(prefix="/v1/solvers", tags=["solvers"])


@router.post("", status_code=201, openapi_extra=takes(NewSolver))
def add_solver(body: Short, service: Service) -> SolverRecord:
    """Register a worker, or replicas of one solver."""
    new = NewSolver.parsed(body, "solver")
    urls = list(dict.fromkeys(str(policy.parse(url)) for url in new.urls))

    def describe(url: str) -> SolverInfo:
        with closing(RemoteWorker(url, new.token, service.settings.allowed_workers)) as worker:
            return worker.connect()

    with ThreadPoolExecutor(16) as threads:
        first, *others = threads.map(describe, urls)
    for url, info in zip(urls[1:], others, strict=True):
        if difference := disagreement(first, info):
            raise InvalidInput(f"The replicas at {urls[0]} and {url} differ in their {difference}.")
    record = service.store.solvers.add(urls, new.token, new.name, first)
    logs.event("solver added", solver=record.id, urls=urls)
    return record


@router.get("")
def list_solvers(
    service: Service, search: Search = "", limit: Limit = 100, offset: Offset = 0
) -> list[SolverRecord]:
    return service.store.solvers.page(limit, offset, search)


@router.get("/{id}")
def get_solver(id: str, service: Service) -> SolverRecord:
    return service.store.solvers.get(id)


@router.get("/{id}/outline", response_model=SolverOutline)
async def get_solver_outline(id: str, delegate: Writing, service: Service) -> Response:
    """Its inputs and outputs, and the signal in its deck."""
    info = await asyncio.to_thread(service.store.solvers.stored_info, id)
    return await delegate.reply(jobs.outline, info)


@router.patch("/{id}", openapi_extra=takes(SolverName))
def rename_solver(id: str, body: Short, service: Service) -> SolverRecord:
    """Its jobs and models keep the names that they have."""
    return service.store.solvers.rename(id, SolverName.parsed(body, "solver").name)


@router.delete("/{id}", status_code=204)
def delete_solver(id: str, service: Service) -> None:
    """Also deletes its stored answers. Its jobs and models stay."""
    store = service.store
    with store.solvers.database.transaction():
        if store.jobs.unfinished(id):
            raise Conflict("This solver has unfinished jobs. Cancel them first.")
        store.solvers.delete(id)
    store.answers.forget_solver(id)
