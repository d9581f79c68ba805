"""HTTP to the coordinator. Its errors come back as the exceptions that they were."""

import logging
from typing import Any, TypeVar

import httpx
import stamina

from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.files.documents import NPZ, Tree
from romcert.schema import Record, validating
from romcert.wire import network
from romcert.wire.api import ModelRecord, SolverRecord
from romcert.wire.guard import is_loopback
from romcert.wire.local import find
from romcert.wire.problem import RESTARTING, Problem
from romcert_client.errors import CoordinatorUnreachable

R = TypeVar("R", bound=Record)
PATIENCE = 2.0
"""Seconds for which a request that is safe to repeat is tried again."""
BACKOFF: dict[str, Any] = {"wait_initial": 0.1, "wait_max": 1, "wait_jitter": 0.05}
"""Soon at first, since a restart is quick, and then every second."""

# Or Python prints a line for each retry, in a program that has not set up logging.
logging.getLogger("stamina").addHandler(logging.NullHandler())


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
                verify=address.scheme == "https" and network.trusting(httpx.create_ssl_context()),
            )
        except InvalidInput:
            raise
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
        request = self._http.build_request(verb, route, **options)
        try:
            return self._once(request)
        except CoordinatorUnreachable:
            if not patience:
                raise
        # Patience counts from the first failure, which may have ended a long wait.
        retrying = stamina.RetryingCaller(attempts=None, timeout=patience, **BACKOFF)
        return retrying(CoordinatorUnreachable, self._once, request)

    def record(self, kind: type[R], verb: str, route: str, **options: Any) -> R:
        with validating(f"reply from {self.url}"):
            return kind.model_validate_json(self.send(verb, route, **options).content)

    def model_file(self, model: ModelRecord | str, patience: float) -> bytes:
        route = route_to("models", model, "file?format=npz")
        return self.send("GET", route, patience=patience).content

    def _once(self, request: httpx.Request) -> httpx.Response:
        try:
            reply = self._http.send(request)
        except httpx.LocalProtocolError as error:  # its text may quote the token
            cause = type(error).__name__
        except httpx.TransportError as error:
            cause = network.cause_of(error)
        else:
            if reply.is_success:
                return reply
            status = reply.status_code
            problem = Problem.read(status, reply.content)
            network.check_size(status, problem, self.url, request.headers)
            if status == 504:
                raise CoordinatorUnreachable(
                    network.gave_up(self.url, reply.elapsed.total_seconds())
                )
            if status == 404 and problem.type == "about:blank":
                raise InvalidInput(
                    f"{self.url} is no coordinator of this version. Give the address that "
                    "`romcert serve` prints, and not a worker's."
                )
            if status not in RESTARTING:
                raise problem.error()
            cause = reply.reason_phrase
        raise CoordinatorUnreachable(
            f"No coordinator answers at {self.url}: {cause}. "
            "Start one with `romcert serve`, or set ROMCERT_URL."
        )


def route_to(noun: str, item: SolverRecord | ModelRecord | str, *action: str) -> str:
    id = item if isinstance(item, str) else item.id
    if not id.isalnum():
        raise InvalidInput(f"{id[:80]!r} is not the id of one of the {noun}.")
    return "/".join(["/v1", noun, id, *action])
