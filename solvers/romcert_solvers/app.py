"""The worker's HTTP API. docs/worker-protocol.md is its specification."""

import asyncio
import contextvars
import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.exceptions import HTTPException

import romcert
from romcert import limits
from romcert.arrays import Floats, Matrix, finite, shaped
from romcert.checking import answering
from romcert.errors import InvalidInput, SolverUnreachable
from romcert.files import npy
from romcert.schema import validating
from romcert.scratch import NoRoom, Scratch, Table, band_rows, bands
from romcert.solver import NO_ROW, OWN_START, WHOLE, Solver, answer_rows
from romcert.wire import guard
from romcert.wire.api import Forbidden, NotFound, Unauthorized
from romcert.wire.info import SolverInfo
from romcert.wire.problem import PROBLEM_JSON, Problem
from romcert.wire.queries import NPY, Reply, RolloutRequest, RunRequest, SolveRequest, StepRequest
from romcert_solvers.cancellation import abandoned, report_queued
from romcert_solvers.hosting import HostedSolver
from romcert_solvers.pulses import Pulsing
from romcert_solvers.stepping import answer, require_parameters

BODY_BYTES = 2**30
"""Of a request, and of the states of a reply that the caller could ask for in parts."""
Body = type[StepRequest | RolloutRequest | RunRequest | SolveRequest]
Query = tuple[Floats, Floats, dict[str, float]]


def create_app(solver: Solver, token: str | None = None) -> FastAPI:
    info = solver.info.model_copy(update={"binary": True, "chain": solver.info.restarts})
    app = FastAPI(
        title="romcert worker", version=romcert.__version__, docs_url=None, redoc_url=None
    )
    app.add_middleware(guard.Guard, admit=lambda scope: _admit(scope, token))
    app.add_middleware(Pulsing)
    threads = ThreadPoolExecutor(info.concurrency)
    ask = solver.answer if isinstance(solver, HostedSolver) else partial(answer, solver)

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        problem = Problem.of_status(error.status_code, error.detail)
        return Response(problem.encoded(), error.status_code, error.headers, PROBLEM_JSON)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/v1/info", response_model=SolverInfo)
    def describe() -> Response:
        return Response(info.model_dump_json(exclude_none=True), media_type="application/json")

    def route(method: str, body: Body) -> None:
        @app.post(f"/v1/{method}", name=method, response_model=Reply, openapi_extra=_takes(body))
        async def reply(request: Request) -> Response:
            if method not in info.methods:
                raise NotFound(info.lacks(method))
            content = await guard.read_body(request.scope, request.receive, BODY_BYTES)
            binary = guard.media_type(request.scope) == NPY

            def work() -> Response:
                report_queued(None)
                query = (_binary if binary else _json)(request, content, body)
                query = _checked(info, method, binary, *query)
                if binary and method in WHOLE:
                    return _streamed(solver, method, *query)
                return _encoded(ask(method, *query), binary)

            report_queued("It is busy with other calls.")
            return await _unless_abandoned(request, threads, work)

    route("step", StepRequest)
    route("rhs", StepRequest)
    route("rollout", RolloutRequest)
    route("chain", RolloutRequest)
    route("run", RunRequest)
    route("solve", SolveRequest)
    return app


def _admit(scope: guard.Message, token: str | None) -> None:
    if scope["path"] == "/healthz":
        return
    if token and not guard.presents(scope, token):
        raise Unauthorized("This worker needs its token, as `token` or in ROMCERT_WORKER_TOKEN.")
    # A web page can reach loopback under its own name, by rebinding that name.
    host = guard.header(scope, "host")
    if not token and host and not guard.is_loopback(host.rpartition(":")[0] or host):
        raise Forbidden("A worker without a token answers only under a loopback address.")


async def _unless_abandoned(
    request: Request, threads: ThreadPoolExecutor, work: Callable[[], Response]
) -> Response:
    gone, context = threading.Event(), contextvars.copy_context()
    context.run(abandoned.set, gone)
    reply = asyncio.get_running_loop().run_in_executor(threads, context.run, work)
    leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([reply, leaving], return_when=asyncio.FIRST_COMPLETED)
        return reply.result() if reply.done() else Response(status_code=499)
    finally:
        gone.set()
        reply.cancel()
        leaving.cancel()


def _binary(request: Request, content: bytes, body: Body) -> Query:
    if body is SolveRequest:
        states, inputs = NO_ROW, NO_ROW
    elif body is RunRequest:
        states, inputs = OWN_START, npy.decode(content, 1)[0]
    else:
        states, inputs = npy.decode(content, 2)
    try:
        values = {name: float(value) for name, value in request.query_params.items()}
    except ValueError as error:
        raise InvalidInput(f"A parameter is not a number: {error}.") from None
    finite(list(values.values()), "The list of parameters")
    return states, inputs, values


def _json(request: Request, content: bytes, body: Body) -> Query:
    if guard.media_type(request.scope) != "application/json" and "origin" in request.headers:
        raise Forbidden("A web page may not post forms to a worker.")
    with validating("request"):
        query = body.model_validate_json(content)
    if isinstance(query, SolveRequest):
        return NO_ROW, NO_ROW, query.parameters
    if isinstance(query, RunRequest):
        return OWN_START, query.inputs, query.parameters
    states = query.states if isinstance(query, StepRequest) else query.state
    return states, query.inputs, query.parameters


def _checked(
    info: SolverInfo,
    method: str,
    binary: bool,
    states: Floats,
    inputs: Floats,
    values: dict[str, float],
) -> Query:
    steps: int | str = "steps"
    if method in ("step", "rhs"):
        steps = len(states := shaped(states, "states", "rows", info.state_size))
    elif method not in ("run", "solve"):
        states = shaped(states, "state", info.state_size)
    inputs = shaped(inputs, "inputs", steps, info.input_size)
    limits.within(info.max_batch or limits.HORIZON, len(inputs), "The number of rows")
    if not (binary and method in WHOLE):  # those are limited by the scratch disk
        largest = limits.ARRAY_BYTES if method in WHOLE else BODY_BYTES
        limits.within(largest, 8 * len(inputs) * info.state_size, "The reply's size in bytes")
    if not len(inputs):
        raise InvalidInput("inputs has no rows.")
    if info.parameters:
        require_parameters(info.parameters, values)
    return states, inputs, values


def _streamed(
    solver: Solver, method: Any, state: Floats, inputs: Matrix, values: dict[str, float]
) -> Response:
    """A run is sent once it is complete, so that a late failure still gets its status."""
    rows, size = answer_rows(method, len(inputs)), solver.info.state_size
    try:
        scratch = Scratch.holding(rows * size)
        run = answering(solver).record(method, state, inputs, values, scratch)
    except NoRoom as lack:  # no fault of the query, and another replica may have room
        raise SolverUnreachable(str(lack)) from None
    return _RunResponse(run, scratch) if band_rows(rows, size)[1:] else _encoded(run[:], True)


class _RunResponse(StreamingResponse):
    def __init__(self, run: Table, scratch: Scratch) -> None:
        self._scratch, head = scratch, npy.header(np.broadcast_to(0.0, run.shape))
        pieces = chain([head], (np.asarray(band, np.float64).tobytes() for band in bands(run)))
        length = len(head) + 8 * math.prod(run.shape)
        super().__init__(pieces, headers={"Content-Length": str(length)}, media_type=NPY)

    async def __call__(self, *exchange: Any) -> None:
        with self._scratch:
            await super().__call__(*exchange)


def _encoded(answers: Matrix, binary: bool) -> Response:
    if binary:
        return Response(b"".join(npy.encode(np.asarray(answers))), media_type=NPY)
    return Response(to_json({"states": answers.tolist()}), media_type="application/json")


def _takes(body: Body) -> dict[str, Any]:
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}
