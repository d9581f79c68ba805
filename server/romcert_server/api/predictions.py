"""Routes that ask a model something. None of them changes anything."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from romcert.wire.predictions import (
    FrequencyRequest,
    FrequencyResponse,
    Outline,
    Prediction,
    PredictRequest,
    SteadyStateRequest,
    WorstCase,
    WorstCaseRequest,
)
from romcert_server.api.bodies import WantsNpz, takes
from romcert_server.api.heavy import Predicting, Writing
from romcert_server.calculators import outlines, run_files, runs

router = APIRouter(prefix="/v1/models/{id}", tags=["predictions"])


@router.get("/outline", response_model=Outline)
async def get_outline(id: str, delegate: Writing) -> Response:
    """Its fields and outputs, and which of the routes here it has answers for."""
    return await delegate.reply(outlines.outline, delegate.model(id))


@router.post("/predict", response_model=Prediction, openapi_extra=takes(PredictRequest))
async def predict(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    path = delegate.model(id)
    return await delegate.reply(runs.predict, path, await delegate.body(), npz)


@router.post("/predict/csv", response_class=Response, openapi_extra=takes(PredictRequest))
async def predict_table(id: str, delegate: Predicting) -> Response:
    """The outputs and bounds, or the `states`, or some `entries` and their bounds, as a table."""
    return await delegate.reply(run_files.table, delegate.model(id), await delegate.body())


@router.post("/predict/vtk", response_class=Response, openapi_extra=takes(PredictRequest))
async def predict_series(id: str, delegate: Predicting) -> Response:
    """The fields and their bounds at every step, as a zipped series for ParaView."""
    return await delegate.reply(run_files.series, delegate.model(id), await delegate.body())


@router.post("/predict/png", response_class=Response, openapi_extra=takes(PredictRequest))
async def predict_picture(
    id: str,
    delegate: Predicting,
    step: Annotated[int | None, Query(description="Default: that of the highest value.")] = None,
    of: Annotated[str | None, Query(description="Default: the first field on the mesh.")] = None,
) -> Response:
    """A field and its bound, on the mesh."""
    path = delegate.model(id)
    return await delegate.reply(run_files.picture, path, await delegate.body(), step, of)


@router.post("/steady-state", response_model=Prediction, openapi_extra=takes(SteadyStateRequest))
async def steady_state(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    """Where a linear model settles if its inputs are held, as a prediction of one state."""
    return await delegate.reply(runs.steady_state, delegate.model(id), await delegate.body(), npz)


@router.post(
    "/frequency-response", response_model=FrequencyResponse, openapi_extra=takes(FrequencyRequest)
)
async def frequency_response(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    """The gain and phase of a linear model."""
    path = delegate.model(id)
    return await delegate.reply(runs.frequency_response, path, await delegate.body(), npz)


@router.post("/worst-case", response_model=WorstCase, openapi_extra=takes(WorstCaseRequest))
async def worst_case(id: str, delegate: Predicting, npz: WantsNpz) -> Response:
    """The lowest and highest values that any input in range can give a linear solver."""
    path = delegate.model(id)
    return await delegate.reply(runs.worst_case, path, await delegate.body(), npz)
