"""Request and reply bodies, in JSON or NPZ, and the arguments that many routes share."""

from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Depends, Query, Request, Response
from pydantic_core import to_json

from romcert.files import documents
from romcert.files.documents import NPZ, Tree
from romcert.schema import Record
from romcert.wire import guard
from romcert_server.coordinator import Coordinator

JSON_BYTES = 2**29
"""Parsed, JSON takes several times its size."""
ZIPPED = (NPZ, "application/octet-stream")
SCHEMAS: dict[str, Any] = {}


async def _coordinator(request: Request) -> Coordinator:
    coordinator: Coordinator = request.app.state.coordinator
    return coordinator


Service = Annotated[Coordinator, Depends(_coordinator)]


class Body(NamedTuple):
    content: bytes
    zipped: bool

    def tree(self) -> Tree:
        return (documents.from_npz if self.zipped else documents.from_json)(self.content)


async def _body(request: Request, service: Service) -> Body:
    kind, limit = guard.media_type(request.scope), service.settings.max_body
    limit = limit if kind in ZIPPED else min(limit, JSON_BYTES)
    return Body(await guard.read_body(request.scope, request.receive, limit), kind in ZIPPED)


async def _wants_npz(request: Request, format: Literal["json", "npz"] | None = None) -> bool:
    return format == "npz" or (format is None and NPZ in request.headers.get("accept", ""))


Posted = Annotated[Body, Depends(_body)]
WantsNpz = Annotated[bool, Depends(_wants_npz)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31)]


def reply(tree: Tree, npz: bool) -> Response:
    if npz:
        return Response(documents.to_npz(tree), media_type=NPZ)
    text = to_json(tree, fallback=lambda array: array.tolist(), inf_nan_mode="strings")
    return Response(text, media_type="application/json")


def takes(body: type[Record] | None) -> dict[str, Any]:
    """The OpenAPI description of a body that a route reads by itself."""
    schema = {"type": "object"}
    if body is not None:
        own = body.model_json_schema(ref_template="#/components/schemas/{model}")
        SCHEMAS.update(own.pop("$defs", {}) | {body.__name__: own})
        schema = {"$ref": f"#/components/schemas/{body.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
