"""A runner's calls to the coordinator. They wait out its restarts."""

import time
from itertools import count
from typing import Any

import httpx

from romcert.files.npy import Buffer
from romcert.wire.problem import Problem
from romcert_server.attempt.messages import PREFIX
from romcert_server.remote import connection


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
        self,
        verb: str,
        route: str,
        pieces: list[Buffer] | None = None,
        *,
        patient: bool = True,
        **options: Any,
    ) -> bytes:
        """The reply's body. Raises `Conflict` once the attempt is over."""
        if pieces is not None:
            size = {"Content-Length": str(sum(map(len, pieces)))}
            options["headers"] = (
                {"Content-Type": "application/octet-stream"} | size | options.get("headers", {})
            )
        for tries in count():
            try:
                reply = self._http.request(verb, route, content=pieces, **options)  # type: ignore[arg-type]
                if reply.status_code not in (502, 503, 504):
                    break
            except httpx.TransportError:
                pass
            if not patient:
                return b""
            time.sleep(min(0.05 * (1 + tries), 1))
        if not reply.is_success:
            raise Problem.read(reply.status_code, reply.content).error()
        return reply.content
