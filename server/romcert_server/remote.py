"""One worker, over HTTP. Nothing that it sends is trusted."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import httpx
import numpy as np
from pydantic_core import from_json, to_json

from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import InvalidInput, RomcertError, SolverError, SolverUnreachable
from romcert.files import npy
from romcert.schema import validating
from romcert.solver import answer_rows, checked_answer
from romcert.wire.info import SolverInfo
from romcert.wire.problem import RESTARTING, Problem
from romcert.wire.queries import NPY
from romcert_server import policy

INFO_BYTES = 2**29
SMALL_BYTES = 2**16
BUSY = (429, *RESTARTING)
# A step may take hours, so replies have no timeout. The kernel's probes find a dead host.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 5, "TCP_NODELAY": 1}


def connection(timeout: httpx.Timeout, **options: Any) -> httpx.Client:
    """A client that follows no redirect, uses no proxy, and notices a cut link."""
    known = [
        (socket.IPPROTO_TCP, getattr(socket, n), v)
        for n, v in _KEEP_ALIVE.items()
        if hasattr(socket, n)
    ]
    transport = httpx.HTTPTransport(
        verify=_certificates(),
        limits=httpx.Limits(
            max_connections=None, max_keepalive_connections=None, keepalive_expiry=4
        ),
        socket_options=[(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *known],
    )
    return httpx.Client(transport=transport, timeout=timeout, trust_env=False, **options)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class RemoteWorker:
    def __init__(self, url: str, token: str | None, allowed: Sequence[str] = ()) -> None:
        self._url, self._token, self._allowed = policy.parse(url), token, allowed
        self.url = str(self._url)
        headers = {"Host": self._url.netloc.decode(), "Accept-Encoding": "identity"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        self._http = connection(httpx.Timeout(None, connect=5), headers=headers)
        self._base = self.url

    def close(self) -> None:
        self._http.close()

    def connect(self, seconds: float = 30) -> SolverInfo:
        """Look the worker up afresh, and ask what it is."""
        *others, last = policy.permitted_addresses(self._url, self._allowed)
        for address in others:
            with suppress(SolverUnreachable):
                return self._describe(address, seconds)
        return self._describe(last, seconds)

    def call(
        self, method: str, info: SolverInfo, states: Floats, inputs: Matrix, values: Parameters
    ) -> Matrix:
        start = {} if method == "run" else {"state" if states.ndim == 1 else "states": states}
        arrays = {} if method == "solve" else start | {"inputs": inputs}
        options = (_as_npy if info.binary else _as_json)(arrays, values)
        rows = answer_rows(method, len(inputs))
        longest_number = 8 if info.binary else 64  # bytes; JSON may be indented
        reply = self._send("POST", method, longest_number * rows * info.state_size, **options)
        try:
            answer = npy.decode(reply, 1)[0] if info.binary else from_json(reply)["states"]
        except (ValueError, LookupError, TypeError) as error:
            raise self._error(f"sent no `states` that can be read: {error}") from None
        return np.require(
            checked_answer(answer, rows, info.state_size), requirements=["C", "W", "A"]
        )

    def _describe(self, address: str, seconds: float) -> SolverInfo:
        self._base = str(self._url.copy_with(host=address))
        reply = self._send("GET", "info", INFO_BYTES, timeout=httpx.Timeout(seconds, connect=5))
        try:
            with validating("info"):
                return SolverInfo.model_validate_json(reply)
        except InvalidInput as error:
            raise self._error(f"is no romcert worker. {error}") from None

    def _send(self, verb: str, route: str, expected: int, **options: Any) -> bytearray:
        body, name = bytearray(), {"sni_hostname": self._url.host}
        try:
            with self._http.stream(
                verb, f"{self._base}/v1/{route}", extensions=name, **options
            ) as reply:
                for piece in reply.iter_raw():
                    body += piece
                    if len(body) > SMALL_BYTES + expected * reply.is_success:
                        break
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise self._error(f"is unreachable: {cause}.", SolverUnreachable) from None
        if reply.is_success and len(body) > SMALL_BYTES + expected:
            raise self._error("sent a reply of the wrong shape: it is longer than was asked for.")
        if reply.is_success:
            return body
        if reply.is_redirect:
            raise self._error("redirects, and romcert follows no redirect. Give its own address.")
        problem = Problem.read(reply.status_code, bytes(body))
        if reply.status_code in BUSY or problem.title == "SolverUnreachable":
            raise self._error(f"is unavailable. {problem.detail}", SolverUnreachable)
        raise self._error(f"failed. {problem.detail or problem.title}")

    def _error(self, text: str, kind: type[RomcertError] = SolverError) -> RomcertError:
        """A worker may echo its token, as debug pages do."""
        text = f"The worker at {self.url} {text}"
        return kind((text.replace(self._token, "[token]") if self._token else text)[:5000])


def _as_npy(arrays: dict[str, Floats], values: Parameters) -> dict[str, Any]:
    size = sum(map(len, pieces := npy.encode(*arrays.values())))
    content = b"".join(pieces) if size < SMALL_BYTES else iter(pieces)
    headers = {"Content-Type": NPY, "Content-Length": str(size)}
    return {"content": content, "headers": headers, "params": dict(values)}


def _as_json(arrays: dict[str, Floats], values: Parameters) -> dict[str, Any]:
    lists = {name: array.tolist() for name, array in arrays.items()}
    content = to_json(lists | {"parameters": dict(values)})
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def disagreement(ours: SolverInfo, theirs: SolverInfo) -> str | None:
    """The first item in which two replicas differ. How each is served may differ."""
    for name in SolverInfo.model_fields:
        a, b = getattr(ours, name), getattr(theirs, name)
        same = np.array_equal(a, b) if np.ndarray in (type(a), type(b)) else a == b
        if not same and name not in ("name", "binary", "chain", "max_batch", "concurrency"):
            return name
    return None
