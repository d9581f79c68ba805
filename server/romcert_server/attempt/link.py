"""A runner's calls to the coordinator. They wait out its restarts, and fit through its proxy."""

import secrets
from contextlib import suppress
from typing import Any

import httpx
import stamina

from romcert.errors import RomcertError
from romcert.files.npy import Buffer
from romcert.wire import network
from romcert.wire.api import BYTES, NotFound
from romcert.wire.problem import RESTARTING, Problem
from romcert_server.attempt.messages import PREFIX
from romcert_server.lines import connection

LARGEST_PART, SMALLEST_PART = 10**6, 2**14
"""Bytes. The first fits nginx's default limit."""
PIECE = 2**22
"""Bytes to send at once. httpx holds two copies of them, and a model may take gigabytes."""
# Soon at first, since a restart is quick, and then every second for as long as it takes.
_patiently = stamina.RetryingCaller(None, None, wait_initial=0.05, wait_max=1, wait_jitter=0.05)


class _Restarting(RomcertError):
    """The coordinator does not answer."""


class Link:
    def __init__(self, url: str, token: str, ticket: str) -> None:
        self._http = connection(
            url,
            httpx.Timeout(300, connect=5),
            base_url=f"{url}{PREFIX}/{ticket}",
            headers={"Authorization": f"Bearer {token}"},
        )
        self.url = str(httpx.URL(url).copy_with(userinfo=b""))
        self._part: int | None = None

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        verb: str,
        route: str,
        body: list[Buffer] | None = None,
        *,
        kind: str = BYTES,
        patient: bool = True,
        **options: Any,
    ) -> bytes:
        """The reply's body. Raises `Conflict` once the attempt is over."""
        if body is not None:
            return self._upload(route, body, kind)
        request = self._http.build_request(verb, route, **options)
        return _patiently(_Restarting, self._send, request) if patient else self._send(request)

    def _upload(self, route: str, body: list[Buffer], kind: str) -> bytes:
        """Post buffers without joining them or, once a proxy has refused their size, in parts."""
        size = sum(map(len, body))
        while True:
            part = min(size, self._part or size)
            try:
                if part == size:
                    return self._post(route, body, kind)
                with suppress(NotFound):  # the coordinator has lost the earlier parts
                    return self._in_parts(route, memoryview(b"".join(body)), kind, part)
            except network.BodyRefused:
                if part <= SMALLEST_PART:
                    raise
                self._part = LARGEST_PART if part > LARGEST_PART else part // 2

    def _in_parts(self, route: str, body: memoryview, kind: str, part: int) -> bytes:
        name, (*starts, last) = secrets.token_hex(8), range(0, len(body), part)
        for start in starts:
            self._post("parts", [body[start : start + part]], kind, upload=name, offset=start)
        return self._post(route, [body[last:]], kind, upload=name, offset=last)

    def _post(self, route: str, body: list[Buffer], kind: str, **query: object) -> bytes:
        headers = {"Content-Type": kind, "Content-Length": str(sum(map(len, body)))}
        views = [memoryview(each) for each in body]
        pieces = [view[at : at + PIECE] for view in views for at in range(0, len(view), PIECE)]
        return self.call("POST", route, content=pieces, headers=headers, params=query)

    def _send(self, request: httpx.Request) -> bytes:
        try:
            reply = self._http.send(request)
        except httpx.TransportError as error:
            raise _Restarting(f"It is unreachable: {network.cause_of(error)}.") from error
        # A reply and its stream refer to each other, which would keep both bodies in memory.
        reply.stream = httpx.ByteStream(b"")
        if reply.is_success:
            return reply.content
        if reply.status_code in RESTARTING:
            raise _Restarting(f"It is unavailable: {reply.reason_phrase}.")
        problem = Problem.read(reply.status_code, reply.content)
        network.check_size(reply.status_code, problem, self.url, request.headers)
        raise problem.error()
