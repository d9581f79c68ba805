"""One worker, over HTTP. Nothing that it sends is trusted."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, TypeVar

import httpx
import numpy as np
from pydantic_core import to_json

from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import InvalidInput, RomcertError, SolverError, SolverUnreachable
from romcert.files import npy
from romcert.schema import validating
from romcert.scratch import MEMORY, Scratch, Table
from romcert.solver import WHOLE, answer_rows
from romcert.wire import network
from romcert.wire.info import SolverInfo
from romcert.wire.problem import RESTARTING, Problem
from romcert.wire.queries import NPY, PULSE, PULSES, Pulse
from romcert_server import policy, replies
from romcert_server.lines import Line
from romcert_server.watch import Watch

T = TypeVar("T")
INFO_BYTES = 2**29
"""Room for a mesh of some million nodes."""
SMALL_BYTES = 2**16
"""Room for any header, pulse or error."""
BUSY = (429, *RESTARTING)
SERVING = ("name", "binary", "chain", "max_batch", "concurrency", "queued")
"""The items of an info that say how a solver is served."""
CONNECT_SECONDS = 30.0
"""For a worker to say what it is. Unlike a call, that asks its solver nothing."""
SHORTEST_IDLE_LIMIT = 1.0
"""Seconds. A 504 that comes sooner only means "try again later"."""


class RemoteWorker:
    def __init__(self, url: str, token: str | None, allowed: Sequence[str] = ()) -> None:
        self._url, self._token, self._allowed = policy.parse(url), token, allowed
        self.url = self._base = str(self._url)
        self.pulses = False
        """It sends signs of life during a slow call."""
        host = self._url.netloc.decode()
        self._headers = {"Host": host, "Accept-Encoding": "identity", "Prefer": PULSE}
        self._headers |= {"Authorization": f"Bearer {token}"} if token else {}
        self._idle: list[Line] = []

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for line in idle:
            line.http.close()

    def connect(self, seconds: float = CONNECT_SECONDS, watch: Watch | None = None) -> SolverInfo:
        """Look the worker up afresh, and ask what it is."""
        *others, last = policy.permitted_addresses(self._url, self._allowed)
        for address in others:
            with suppress(SolverUnreachable):
                return self._describe(address, seconds, watch or Watch())
        return self._describe(last, seconds, watch or Watch())

    def call(
        self,
        method: str,
        info: SolverInfo,
        states: Floats,
        inputs: Matrix,
        values: Parameters,
        watch: Watch | None = None,
        scratch: Scratch = MEMORY,
    ) -> Table:
        """The states of a binary reply go to `scratch` as they arrive."""
        start = {} if method == "run" else {"state" if states.ndim == 1 else "states": states}
        arrays = {} if method == "solve" else start | {"inputs": inputs}
        options = (_as_npy if info.binary else _as_json)(arrays, values)
        rows = answer_rows(method, len(inputs))
        longest_number = 8 if info.binary else 64  # bytes; JSON may be indented
        size = len(inputs) if method in WHOLE else 1
        longest = longest_number * rows * info.state_size

        def read(pieces: Iterator[bytes]) -> Table:
            blocks = (replies.from_npy if info.binary else replies.from_json)(
                pieces, rows, info.state_size
            )
            try:
                return scratch.filled(rows, info.state_size, blocks)
            except InvalidInput as error:
                raise self._error(f"sent no `states` that can be read: {error}") from None

        return self._send(method, size, longest, watch or Watch(), read, **options)

    def _describe(self, address: str, seconds: float, watch: Watch) -> SolverInfo:
        self._base = str(self._url.copy_with(host=address))
        timeout = httpx.Timeout(seconds, connect=5)
        reply = self._send("info", 0, INFO_BYTES, watch, b"".join, timeout=timeout)
        try:
            with validating("info"):
                return SolverInfo.model_validate_json(reply)
        except InvalidInput as error:
            raise self._error(f"is no romcert worker. {error}") from None

    def _send(
        self,
        route: str,
        size: int,
        longest: int,
        watch: Watch,
        read: Callable[[Iterator[bytes]], T],
        **options: Any,
    ) -> T:
        verb, started = "POST" if size else "GET", time.monotonic()
        with self._line() as line, watch.over(line, size, self.pulses):
            options["extensions"] = {"sni_hostname": self._url.host, "trace": line.trace}
            with line.http.stream(verb, f"{self._base}/v1/{route}", **options) as reply:
                status, pieces = reply.status_code, reply.iter_raw()
                if reply.headers.get("Content-Type") == PULSES:
                    status, pieces = self._after_pulses(pieces, watch)
                if not httpx.codes.is_success(status):
                    problem = replies.Body(pieces).read(SMALL_BYTES)
                    raise self._failure(reply, status, problem, time.monotonic() - started)
                body = read(self._heard(pieces, longest, watch))
        if not size:
            self.pulses = reply.headers.get("Preference-Applied") == PULSE
        return body

    @contextmanager
    def _line(self) -> Iterator[Line]:
        try:
            line = self._idle.pop()
        except IndexError:
            line = Line(self.url, self._headers)
        try:
            yield line
        except httpx.TransportError as error:
            cause = network.cause_of(error)
            advice = " Is `romcert worker` running there?" * ("refused" in cause)
            raise self._error(f"is unreachable: {cause}.{advice}", SolverUnreachable) from None
        finally:
            if line.cut:
                line.http.close()
            else:
                self._idle.append(line)

    def _heard(self, pieces: Iterator[bytes], longest: int, watch: Watch) -> Iterator[bytes]:
        for piece in pieces:
            watch.hear()
            if (longest := longest - len(piece)) < -SMALL_BYTES:
                raise self._error(
                    "sent a reply of the wrong shape: it is longer than was asked for."
                )
            yield piece

    def _after_pulses(self, pieces: Iterator[bytes], watch: Watch) -> tuple[int, Iterator[bytes]]:
        rest = b""
        for piece in pieces:
            rest += piece
            while b"\n" in rest or len(rest) > SMALL_BYTES:
                line, _, rest = rest.partition(b"\n")
                try:
                    pulse = Pulse.model_validate_json(line)
                except ValueError:
                    raise self._error("sent a pulse that cannot be read.") from None
                watch.hear(pulse.queued and self._masked(pulse.queued))
                if pulse.status is not None:
                    return pulse.status, chain([rest], pieces)
        raise self._error("is unreachable: it hung up during a call.", SolverUnreachable)

    def _failure(
        self, reply: httpx.Response, status: int, body: bytes, seconds: float
    ) -> RomcertError:
        if httpx.codes.is_redirect(status):
            return self._error("redirects, and romcert follows no redirect. Give its own address.")
        problem = Problem.read(status, body)
        network.check_size(status, problem, self.url, reply.request.headers)
        if status == 504 and seconds >= SHORTEST_IDLE_LIMIT and not problem.title:
            return network.ProxyGaveUp(network.gave_up(self.url, seconds))
        if status in BUSY or problem.title == "SolverUnreachable":
            return self._error(f"is unavailable. {problem.detail}", SolverUnreachable)
        return self._error(f"failed. {problem.detail or problem.title}")

    def _error(self, text: str, kind: type[RomcertError] = SolverError) -> RomcertError:
        return kind(self._masked(f"The worker at {self.url} {text}"))

    def _masked(self, text: str) -> str:
        """A worker may echo its token, as debug pages do."""
        return (text.replace(self._token, "[token]") if self._token else text)[:5000]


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
        if name not in SERVING and not _same(getattr(ours, name), getattr(theirs, name)):
            return name
    return None


def _same(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a, b) if np.ndarray in (type(a), type(b)) else a == b)


def identity(info: SolverInfo) -> dict[str, Any]:
    """What tells one solver from another. An edit changes its version or fingerprint, not this."""
    sizes = {name: getattr(info, name) for name in ("state_size", "input_size", "dt")}
    return {"name": info.name, **sizes, "parameters": sorted(info.parameters)}
