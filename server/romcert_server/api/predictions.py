"""Routes that ask a model something. None of them changes anything."""

from fastapi import APIRouter, Response

from romcert.wire.predictions import (
    Outline,
    Prediction,
    PredictRequest,
    WorstCase,
    WorstCaseRequest,
)
from romcert_server.api.bodies import WantsNpz, takes
from romcert_server.api.heavy import Predicting, Writing
from romcert_server.calculators import runs

router = APIRouter(prefix="/v1/models/{id}", tags=["predictions"])


@router.get("/outline", response_model=Outline)
async def get_outline(id: str, delegate: Writing) -> Response:
    """Its fields and outputs, and which of the routes here it has answers for."""
    return await delegate.reply(runs.outline, delegate.model(id))


@router.post("/predict", response_model=Prediction, openapi_extra=takes(PredictRequest))
async def predict(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    path = delegate.model(id)
    return await delegate.reply(runs.predict, path, await delegate.body(), npz)


@router.post("/worst-case", response_model=WorstCase, openapi_extra=takes(WorstCaseRequest))
async def worst_case(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    """The lowest and highest values that any input in range can give a linear solver."""
    path = delegate.model(id)
    return await delegate.reply(runs.worst_case, path, await delegate.body(), npz)
