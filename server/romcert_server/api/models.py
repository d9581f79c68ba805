"""Routes for models."""

import math
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import FileResponse, HTMLResponse

from romcert import limits
from romcert.export import FORMATS, exported
from romcert.files.documents import NPZ
from romcert.files.options import named_values
from romcert.model import Model
from romcert.wire.api import ModelRecord, Prediction, PredictRequest
from romcert_server.api.bodies import Limit, Offset, Posted, Service, WantsNpz, reply, takes

router = APIRouter(prefix="/v1/models", tags=["models"])
REPLY_VALUES = {True: 2**28, False: 2**25}
"""The most numbers in a prediction, as NPZ and as JSON."""


@router.get("")
def list_models(service: Service, limit: Limit = 100, offset: Offset = 0) -> list[ModelRecord]:
    return service.store.models.page(limit, offset)


@router.post("", status_code=201, openapi_extra=takes(None))
def upload_model(body: Posted, service: Service) -> ModelRecord:
    """Add a model file that was learned elsewhere."""
    with service.store.models.adding(Model.from_tree(body.tree())) as record:
        return record


@router.get("/{id}")
def get_model(id: str, service: Service) -> ModelRecord:
    record = service.store.models.get(id)
    if "labels" in record.summary:
        return record
    # The record of a model of format 1 has none.
    return record.model_copy(update={"summary": service.store.models.load(id).summary()})


@router.get("/{id}/file")
def get_model_file(id: str, service: Service, npz: WantsNpz) -> Response:
    models = service.store.models
    if npz:
        return FileResponse(models.path(id), media_type=NPZ)
    return reply(models.load(id).to_tree(), npz)


@router.get("/{id}/page", response_class=HTMLResponse)
def get_model_page(id: str, service: Service) -> str:
    """The sections of the model's page, as a fragment of HTML."""
    return service.store.models.load(id)._repr_html_()


@router.get("/{id}/export/{suffix}")
def export_model(
    id: str,
    suffix: Annotated[str, Path(json_schema_extra={"enum": list(FORMATS)})],
    service: Service,
    parameter: Annotated[list[str] | None, Query(description="NAME=VALUE, for mat.")] = None,
) -> Response:
    """The report or an export."""
    content = exported(service.store.models.load(id), suffix, named_values(parameter))
    return Response(content, media_type="application/octet-stream")


@router.post("/{id}/predict", response_model=Prediction, openapi_extra=takes(PredictRequest))
def predict(id: str, body: Posted, service: Service, npz: WantsNpz) -> Response:
    model = service.store.models.load(id)
    asked = PredictRequest.parsed(body.tree(), "prediction")
    sets = max(map(np.size, (asked.parameters or {}).values()), default=1)
    shape = (sets, 0, 0) if asked.inputs is None else asked.inputs.shape
    steps = max(shape[-2:][:1], default=0) if asked.times is None else asked.times.size
    width = 2 + model.rank + 2 * len(model.system.outputs) + asked.states * model.state_size
    values = math.prod(shape[:-2]) * (1 + steps) * width
    limits.within(REPLY_VALUES[npz], values, "The number of values in the reply")
    run = model.predict(**{name: value for name, value in asked if name != "states"})
    return reply(run.to_tree(states=asked.states), npz)


@router.delete("/{id}", status_code=204)
def delete_model(id: str, service: Service) -> None:
    service.store.models.delete(id)
