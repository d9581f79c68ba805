"""HTTP to the coordinator. Its errors come back as the exceptions that they were."""

import time
from typing import Any

import httpx

from romcert.errors import InvalidInput, RomcertError
from romcert.files import documents
from romcert.files.documents import NPZ, Tree
from romcert.wire.guard import is_loopback
from romcert.wire.local import find
from romcert.wire.problem import Problem

PATIENCE = 2.0
"""Seconds for which a request that is safe to repeat is tried again."""


class CoordinatorUnreachable(RomcertError):
    """The request got no answer from the coordinator."""


class Transport:
    def __init__(self, url: str | None, token: str | None) -> None:
        found = find(url, token)
        self.url = found.url
        try:
            address = httpx.URL(found.url)
            if address.scheme not in ("http", "https") or not (found.token or "").isascii():
                raise ValueError
            self._http = httpx.Client(
                base_url=address,
                headers={"Authorization": f"Bearer {found.token.strip()}"} if found.token else {},
                timeout=httpx.Timeout(300, connect=10),
                # A proxy must not see a local token, and loading certificates is slow.
                trust_env=not is_loopback(address.host),
                verify=address.scheme == "https",
            )
        except (httpx.InvalidURL, ValueError):
            raise InvalidInput(
                "The coordinator needs a URL like http://HOST:PORT, and an ASCII token."
            ) from None

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        verb: str,
        route: str,
        tree: Tree | None = None,
        *,
        patience: float = PATIENCE,
        **options: Any,
    ) -> httpx.Response:
        """`tree` goes as NPZ."""
        if tree is not None:
            options["content"] = documents.to_npz(tree)
            options["headers"] = {"Content-Type": NPZ} | options.get("headers", {})
        if "params" in options:
            options["params"] = {k: v for k, v in options["params"].items() if v is not None}
        deadline, pause = None, 0.05
        while True:
            try:
                reply = self._http.request(verb, route, **options)
            except httpx.TransportError as error:
                cause = (
                    type(error).__name__
                    if isinstance(error, httpx.LocalProtocolError)
                    else str(error) or "timed out"
                )
            else:
                if reply.is_success:
                    return reply
                if reply.status_code not in (502, 503, 504):
                    raise Problem.read(reply.status_code, reply.content).error()
                cause = reply.reason_phrase
            deadline = deadline or time.monotonic() + patience
            if time.monotonic() >= deadline:
                raise CoordinatorUnreachable(
                    f"No coordinator answers at {self.url}: {cause}. "
                    "Start one with `romcert serve`, or set ROMCERT_URL."
                )
            time.sleep(pause := min(2 * pause, 1))
