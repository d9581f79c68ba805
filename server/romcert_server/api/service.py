"""Routes for the service itself: health, access and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

import romcert
from romcert.export import FORMATS
from romcert.wire.api import Access
from romcert_server.api.bodies import Service

router = APIRouter(tags=["service"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/v1/access")
async def access(request: Request) -> Access:
    """What the caller's token may do."""
    return Access(role=request.scope["role"], version=romcert.__version__)


@router.get("/v1/formats")
async def formats() -> dict[str, str]:
    """The title of each export, by its suffix."""
    return {suffix: each.title for suffix, each in FORMATS.items()}


@router.get("/metrics")
def metrics(service: Service) -> Response:
    return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)
