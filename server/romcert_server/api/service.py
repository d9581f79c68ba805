"""Routes for the service itself: health, metrics, the web page and the API's own page."""

import json
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST

import romcert
from romcert.export import FORMATS
from romcert.wire.api import Access
from romcert_server.api.bodies import Service

router = APIRouter(tags=["service"])
_PAGE = Path(__file__).parents[1] / "page"
_STYLE = Path(romcert.__file__).parent / "report/templates/style.css"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PARTS = [_STYLE, *_PAGE.glob("*.css"), *_PAGE.glob("*.js")]
PAGE_FILES = {"/": _PAGE / "index.html"} | {f"/page/{each.name}": each for each in _PARTS}
"""They hold no data, and are served without a token so that there is somewhere to type it."""
POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; "
    "form-action 'none'"
}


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


@router.get("/docs", include_in_schema=False)
def documentation(request: Request) -> Response:
    """Our own page, because Swagger's loads its script from another site."""
    templates = Environment(loader=PackageLoader("romcert_server", "page"), autoescape=True)
    page = templates.get_template("openapi.html").render(
        api=request.app.openapi(), dumps=json.dumps
    )
    return HTMLResponse(page, headers=POLICY)


def page_file(request: Request) -> Response:
    file = PAGE_FILES[request.scope["path"]]
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], headers=POLICY)


for path in PAGE_FILES:
    router.add_api_route(path, page_file, include_in_schema=False)
