"""Routes that read an uploaded table as a signal, and keep nothing."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from romcert.wire.api import BYTES, Table, TableOptions
from romcert_server.api.bodies import Service
from romcert_server.api.heavy import Writing
from romcert_server.calculators import tables

router = APIRouter(prefix="/v1", tags=["tables"])
Options = Annotated[TableOptions, Query()]
FILE = {"requestBody": {"required": True, "content": {BYTES: {"schema": {"type": "string"}}}}}


@router.post("/models/{id}/table", response_model=Table, openapi_extra=FILE)
async def read_for_model(id: str, options: Options, delegate: Writing) -> Response:
    """The body is a CSV or .xlsx file. The reply's `inputs` are for a prediction."""
    path = delegate.model(id)
    return await delegate.reply(tables.for_model, path, await delegate.body(), options)


@router.post("/solvers/{id}/table", response_model=Table, openapi_extra=FILE)
async def read_for_solver(
    id: str, options: Options, delegate: Writing, service: Service
) -> Response:
    """The same, as one of a job's `inputs`."""
    info = service.store.solvers.get(id).info
    return await delegate.reply(tables.for_solver, info, await delegate.body(), options)
