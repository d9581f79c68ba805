"""The coordinator's HTTP API. docs/http-api.md describes it."""

import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

import romcert
from romcert.errors import InvalidInput
from romcert.schema import explain
from romcert.wire import guard
from romcert.wire.api import Forbidden, Unauthorized
from romcert.wire.problem import PROBLEM_JSON, Problem
from romcert_server.api import (
    attempts,
    jobs,
    models,
    page,
    predictions,
    service,
    solvers,
    states,
    tables,
)
from romcert_server.api.bodies import SCHEMAS
from romcert_server.api.heavy import Tidying
from romcert_server.coordinator import Coordinator


def create_app(coordinator: Coordinator) -> FastAPI:
    problem: dict[str, Any] = {"model": Problem, "description": "Problem details"}
    app = FastAPI(
        title="romcert",
        version=romcert.__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": problem},
    )
    app.state.coordinator = coordinator
    for part in (jobs, attempts, models, predictions, solvers, tables, states, service, page):
        app.include_router(part.router)
    app.add_middleware(Tidying)
    app.add_middleware(guard.Guard, admit=lambda scope: _admit(scope, coordinator))
    app.add_middleware(_Observed, coordinator=coordinator)
    app.openapi = _with_bodies(app.openapi)  # type: ignore[method-assign]

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        found = Problem.of_status(error.status_code, error.detail)
        return Response(found.encoded(), error.status_code, error.headers, PROBLEM_JSON)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        raise InvalidInput(f"Invalid request. {explain(list(error.errors()))}")

    return app


def _admit(scope: guard.Message, coordinator: Coordinator) -> None:
    path, reading = scope["path"], scope["method"] in ("GET", "HEAD")
    if reading and (path == "/healthz" or path in page.FILES):
        return
    # A browser repeats a password by itself, also for another site's form.
    if not reading and not guard.header(scope, "authorization").lower().startswith("bearer "):
        raise Unauthorized("Send the token as `Authorization: Bearer TOKEN`.")
    if guard.presents(scope, coordinator.token):
        scope["role"] = "full"
    elif guard.presents(scope, coordinator.settings.read_token):
        scope["role"] = "read"
        # Nothing that is posted to a model changes it.
        predicting = scope["method"] == "POST" and fnmatchcase(path, "/v1/models/*/*")
        if not (reading or predicting) or path.startswith(attempts.router.prefix):
            raise Forbidden("This token may only fetch and predict.")
    else:
        raise Unauthorized(
            "This is a coordinator, and its token is missing or wrong. Set ROMCERT_TOKEN."
        )


class _Observed:
    """Times each request, and marks its reply as private."""

    HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))

    def __init__(self, app: guard.App, coordinator: Coordinator) -> None:
        self._app, self._coordinator = app, coordinator

    async def __call__(
        self, scope: guard.Message, receive: guard.Receive, send: guard.Send
    ) -> None:
        started = time.perf_counter()

        async def observe(message: guard.Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *self.HEADERS]
                route = getattr(scope.get("route"), "name", "none")
                timer = self._coordinator.metrics.requests.labels(route, message["status"])
                timer.observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observe)


def _with_bodies(generate: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    """Add the bodies that routes read by themselves, and the token."""

    def schema() -> dict[str, Any]:
        found = generate()
        components = found["components"]
        components["schemas"] = SCHEMAS | components["schemas"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return found | {"security": [{"token": []}]}

    return schema
