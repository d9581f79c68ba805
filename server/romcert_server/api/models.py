"""Routes for models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import HTMLResponse

from romcert.export import FORMATS
from romcert.files.documents import NPZ
from romcert.wire.api import Export, ModelRecord
from romcert.wire.predictions import Entry
from romcert_server.api.bodies import Limit, Offset, Search, Service, WantsNpz, takes
from romcert_server.api.heavy import LargeFile, Predicting, Submitting, Writing
from romcert_server.calculators import labels
from romcert_server.calculators import models as work
from romcert_server.calculators.parcels import opened

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("")
def list_models(
    service: Service, search: Search = "", limit: Limit = 100, offset: Offset = 0
) -> list[ModelRecord]:
    return service.store.models.page(limit, offset, search)


@router.post("", status_code=201, openapi_extra=takes(None))
async def upload_model(delegate: Submitting, service: Service) -> ModelRecord:
    """Add a model file that was learned elsewhere."""
    read = await delegate.result(work.read, await delegate.body())
    with opened(read.content) as file:
        return await asyncio.to_thread(service.store.models.add, file, read.facts)


@router.get("/{id}")
async def get_model(id: str, delegate: Writing, service: Service) -> ModelRecord:
    record = service.store.models.get(id)
    if "labels" in record.summary:
        return record
    # The record of a model of format 1 has none.
    found = await delegate.result(work.summary, delegate.model(id))
    return record.model_copy(update={"summary": found.facts})


@router.get("/{id}/file")
async def get_model_file(id: str, delegate: Writing, npz: WantsNpz) -> Response:
    path = delegate.model(id)
    return LargeFile(path, media_type=NPZ) if npz else await delegate.reply(work.as_json, path)


@router.get("/{id}/page", response_class=HTMLResponse)
async def get_model_page(id: str, delegate: Writing) -> Response:
    """The sections of the model's page, as a fragment of HTML."""
    return await delegate.reply(work.page, delegate.model(id))


@router.get("/{id}/export/{suffix}")
async def export_model(
    id: str,
    suffix: Annotated[str, Path(json_schema_extra={"enum": list(FORMATS)})],
    delegate: Writing,
    parameter: Annotated[list[str] | None, Query(description="NAME=VALUE, for mat.")] = None,
) -> Response:
    """The report or an export. A `Romcert-Note` header says what the file lacks."""
    path = delegate.model(id)
    return await delegate.reply(work.export, path, suffix, parameter)


@router.get("/{id}/exports", response_model=list[Export])
async def list_exports(id: str, delegate: Writing) -> Response:
    """Which exports it has, and what each lacks."""
    return await delegate.reply(work.exports, delegate.model(id))


@router.get("/{id}/entries", response_model=list[Entry])
async def list_entries(
    id: str,
    delegate: Predicting,
    search: Search = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """The entries of its state, by their labels: `?search=node 22046`."""
    path = delegate.model(id)
    return await delegate.reply(labels.entries, path, search, limit, offset)


@router.delete("/{id}", status_code=204)
def delete_model(id: str, service: Service) -> None:
    service.store.models.delete(id)
