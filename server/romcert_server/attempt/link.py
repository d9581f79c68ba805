"""A runner's calls to the coordinator. They wait out its restarts."""

from typing import Any

import httpx
import stamina

from romcert.errors import RomcertError
from romcert.wire.problem import RESTARTING, Problem
from romcert_server.attempt.messages import PREFIX
from romcert_server.remote import connection

# Soon at first, since a restart is quick, and then every second for as long as it takes.
_patiently = stamina.RetryingCaller(None, None, wait_initial=0.05, wait_max=1, wait_jitter=0.05)


class _Restarting(RomcertError):
    """The coordinator does not answer."""


class Link:
    def __init__(self, url: str, token: str, ticket: str) -> None:
        self._http = connection(
            httpx.Timeout(300, connect=5),
            base_url=f"{url}{PREFIX}/{ticket}",
            headers={"Authorization": f"Bearer {token}"},
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self, verb: str, route: str, body: Any = None, *, patient: bool = True, **options: Any
    ) -> bytes:
        """The reply's body. Raises `Conflict` once the attempt is over.

        `body` is a list of buffers, which are sent without being joined.
        """
        if body is not None:
            size = str(sum(map(len, body)))
            options["headers"] = {
                "Content-Type": "application/octet-stream",
                "Content-Length": size,
            }
        request = self._http.build_request(verb, route, content=body, **options)
        return _patiently(_Restarting, self._send, request) if patient else self._send(request)

    def _send(self, request: httpx.Request) -> bytes:
        try:
            reply = self._http.send(request)
        except httpx.TransportError as error:
            raise _Restarting from error
        if reply.status_code in RESTARTING:
            raise _Restarting
        if not reply.is_success:
            raise Problem.read(reply.status_code, reply.content).error()
        return reply.content
