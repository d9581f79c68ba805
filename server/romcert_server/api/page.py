"""Routes for the web page, and for the API's own page."""

import json
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

import romcert

router = APIRouter(include_in_schema=False)
_FOLDER = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
FILES = {
    "/": _FOLDER / "index.html",
    "/page/style.css": Path(romcert.__file__).parent / "report/templates/style.css",
} | {
    f"/page/{each.relative_to(_FOLDER).as_posix()}": each
    for each in (*_FOLDER.rglob("*.css"), *_FOLDER.rglob("*.js"))
}
"""They hold no data, and are served without a token so that there is somewhere to type it."""
POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # No string becomes markup, but for the sections of a model's report.
    "require-trusted-types-for 'script'; trusted-types report"
}


@router.get("/docs")
def documentation(request: Request) -> Response:
    """Our own page, because Swagger's loads its script from another site."""
    templates = Environment(loader=PackageLoader("romcert_server", "page"), autoescape=True)
    page = templates.get_template("openapi.html").render(
        api=request.app.openapi(), dumps=json.dumps
    )
    return HTMLResponse(page, headers=POLICY)


def page_file(request: Request) -> Response:
    file = FILES[request.scope["path"]]
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], headers=POLICY)


for path in FILES:
    router.add_api_route(path, page_file)
