"""Request and reply bodies, in JSON or NPZ, and the arguments that many routes share."""

from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Depends, Query, Request

from romcert.files import documents
from romcert.files.documents import NPZ, Tree
from romcert.schema import Record
from romcert.wire import guard
from romcert.wire.api import BYTES
from romcert_server.calculators.parcels import IN_MEMORY, Parcel
from romcert_server.coordinator import Coordinator

JSON_BYTES = 2**29
"""Parsed, JSON takes several times its size."""
ZIPPED = (NPZ, BYTES)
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


def is_zipped(scope: guard.Message) -> bool:
    return guard.media_type(scope) in ZIPPED


def body_limit(scope: guard.Message, service: Coordinator) -> int:
    limit = service.settings.max_body
    return limit if is_zipped(scope) else min(limit, JSON_BYTES)


async def _body(request: Request, service: Service) -> Body:
    scope = request.scope
    content = await guard.read_body(scope, request.receive, body_limit(scope, service))
    return Body(content, is_zipped(scope))


async def _short_body(request: Request) -> Tree:
    content = await guard.read_body(request.scope, request.receive, IN_MEMORY)
    return Parcel(content, zipped=False).tree()


async def _wants_npz(request: Request, format: Literal["json", "npz"] | None = None) -> bool:
    return format == "npz" or (format is None and NPZ in request.headers.get("accept", ""))


Posted = Annotated[Body, Depends(_body)]
"""Held whole, which only a runner's body may be."""
Short = Annotated[Tree, Depends(_short_body)]
WantsNpz = Annotated[bool, Depends(_wants_npz)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
Search = Annotated[
    str, Query(max_length=200, description="Words that must all occur, in any letter case.")
]


def takes(body: type[Record] | None) -> dict[str, Any]:
    """The OpenAPI description of a body that a route reads by itself."""
    schema = {"type": "object"}
    if body is not None:
        own = body.model_json_schema(ref_template="#/components/schemas/{model}")
        SCHEMAS.update(own.pop("$defs", {}) | {body.__name__: own})
        schema = {"$ref": f"#/components/schemas/{body.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
