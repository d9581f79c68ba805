"""What the worker and the coordinator both do around a request, as plain ASGI."""

import asyncio
import base64
import binascii
import hmac
import ipaddress
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any

from romcert import errors, limits
from romcert.wire import api
from romcert.wire.problem import PROBLEM_JSON, Problem

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

STATUSES: dict[type[errors.RomcertError], int] = {
    api.Unauthorized: 401,
    api.Forbidden: 403,
    api.NotFound: 404,
    api.Conflict: 409,
    errors.LimitExceeded: 413,
    errors.SolverError: 424,
    errors.SolverUnreachable: 424,
    api.QueueFull: 429,
    api.StorageFull: 507,
    errors.RomcertError: 422,
}
INTERNAL_ERROR = Problem(title="Internal error", detail="The server's log has the cause.")


def status_of(error: errors.RomcertError) -> int:
    return next(code for kind, code in STATUSES.items() if isinstance(error, kind))


class Guard:
    """Calls `admit` before the body is read, and turns every error into problem details."""

    def __init__(self, app: App, admit: Callable[[Message], None]) -> None:
        self._app, self._admit = app, admit

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            self._admit(scope)
            await self._app(scope, receive, send)
            return
        except errors.RomcertError as error:
            problem = Problem.of(error, status_of(error))
        except asyncio.CancelledError:  # it is stopping, and the caller should come back
            problem = Problem.of_status(503, "Service Unavailable")
        except Exception:
            logging.getLogger("romcert").exception("A request failed")
            problem = INTERNAL_ERROR
        await _reply(send, problem, scope["path"])


def header(scope: Message, name: str) -> str:
    return str(dict(scope["headers"]).get(name.encode(), b"").decode("latin-1"))


def media_type(scope: Message) -> str:
    return header(scope, "content-type").partition(";")[0].strip().lower()


def presents(scope: Message, token: str | None) -> bool:
    """Whether the request has this token, as a bearer token or, from a browser, as a password."""
    scheme, _, given = header(scope, "authorization").partition(" ")
    secret = given.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            secret = base64.b64decode(secret).partition(b":")[2]
        except binascii.Error:
            return False
    return bool(token) and hmac.compare_digest(secret, (token or "").encode())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def read_body(scope: Message, receive: Receive, limit: int) -> bytes:
    return b"".join([piece async for piece in body_pieces(scope, receive, limit)])


async def body_pieces(scope: Message, receive: Receive, limit: int) -> AsyncIterator[bytes]:
    """The body, refused as soon as it is known to be past `limit`."""
    declared, size = header(scope, "content-length"), 0
    limits.within(limit, int(declared) if declared.isdigit() else 0, "The body's size in bytes")
    while (message := await receive())["type"] == "http.request":
        piece = message.get("body", b"")
        limits.within(limit, size := size + len(piece), "The body's size in bytes")
        yield piece
        if not message.get("more_body"):
            return
    raise errors.InvalidInput("The request was cut short.")


async def _reply(send: Send, problem: Problem, path: str) -> None:
    body = problem.encoded()
    headers = [(b"content-type", PROBLEM_JSON.encode()), (b"content-length", b"%d" % len(body))]
    if problem.status == 401:
        scheme = b'Basic realm="romcert"' if path == "/docs" else b"Bearer"
        headers.append((b"www-authenticate", scheme))
    await send({"type": "http.response.start", "status": problem.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
