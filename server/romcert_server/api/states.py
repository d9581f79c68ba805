"""The route that reads an uploaded initial state, and keeps nothing."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from romcert.wire.api import InitialState
from romcert_server.api.heavy import Writing
from romcert_server.api.tables import FILE
from romcert_server.calculators import states

router = APIRouter(prefix="/v1", tags=["tables"])


@router.post("/models/{id}/state", response_model=InitialState, openapi_extra=FILE)
async def read_state(
    id: str,
    delegate: Writing,
    name: Annotated[
        str, Query(max_length=500, description="Its suffix tells its kind.")
    ] = "state.csv",
) -> Response:
    """The body is a .npy file, or a table of one column, with a value for each entry."""
    return await delegate.reply(states.read, delegate.model(id), await delegate.body(), name)
