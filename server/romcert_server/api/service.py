"""Routes for the service itself: health, metrics, the web page and the API's own page."""

import json
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST

import romcert
from romcert.wire.api import Access
from romcert_server.api.bodies import Service

router = APIRouter(tags=["service"])
_PAGE = files("romcert_server") / "page"
_STYLE = files("romcert") / "report/templates/style.css"
PAGE_FILES = {
    "/": (_PAGE / "index.html", "text/html"),
    "/page/style.css": (_STYLE, "text/css"),
    "/page/app.css": (_PAGE / "app.css", "text/css"),
    **{
        f"/page/{each.name}": (each, "text/javascript")
        for each in _PAGE.iterdir()
        if each.name.endswith(".js")
    },
}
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
    file, media_type = PAGE_FILES[request.scope["path"]]
    return Response(file.read_bytes(), media_type=media_type, headers=POLICY)


for path in PAGE_FILES:
    router.add_api_route(path, page_file, include_in_schema=False)
