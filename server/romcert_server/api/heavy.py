"""How a route hands its work to a calculator, and holds neither a large body nor a large reply."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, ParamSpec

from fastapi import Depends, Request, Response
from fastapi.responses import FileResponse

from romcert.errors import InvalidInput
from romcert.wire import guard
from romcert_server.api.bodies import body_limit, is_zipped
from romcert_server.calculators.parcels import IN_MEMORY, Order, Parcel, Result, spill
from romcert_server.calculators.pool import Lane
from romcert_server.coordinator import Coordinator

P = ParamSpec("P")


class LargeFile(FileResponse):
    chunk_size = IN_MEMORY
    """Each takes a trip to a thread, which costs as much as sending 200 kB."""


class Delegate:
    """For one request."""

    def __init__(self, request: Request, lane: Lane) -> None:
        self._request, self._lane = request, lane
        self._service: Coordinator = request.app.state.coordinator

    def model(self, id: str) -> Path:
        return self._service.store.models.path(id)

    async def body(self) -> Parcel:
        scope, held, path = self._request.scope, bytearray(), None
        limit = body_limit(scope, self._service)
        async for piece in guard.body_pieces(scope, self._request.receive, limit):
            held += piece
            if len(held) > IN_MEMORY:
                path = path or self._scratch_path()
                await asyncio.to_thread(spill, path, held)
                held.clear()
        if path is not None:
            await asyncio.to_thread(spill, path, held)
        return Parcel(path or bytes(held), is_zipped(scope))

    async def result(self, work: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Result:
        """It stops when the caller leaves. Any body must have been read."""
        order = Order(partial(work, *args, **kwargs), self._scratch_path())
        computing = asyncio.create_task(self._service.calculators.compute(self._lane, order))
        leaving = asyncio.create_task(self._departure())
        try:
            await asyncio.wait([computing, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            if computing.cancel():
                await asyncio.wait([computing])
        if computing.cancelled():
            raise InvalidInput("The caller left before the reply.")
        return computing.result()

    async def reply(self, work: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Response:
        result = await self.result(work, *args, **kwargs)
        if isinstance(result.content, Path):
            return LargeFile(result.content, 200, result.headers, result.media_type)
        return Response(result.content, 200, result.headers, result.media_type)

    async def _departure(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass

    def _scratch_path(self) -> Path:
        self._request.scope["scratch"].append(path := self._service.calculators.scratch_path())
        return path


class Tidying:
    """Removes a request's scratch files once its reply is sent."""

    def __init__(self, app: guard.App) -> None:
        self._app = app

    async def __call__(
        self, scope: guard.Message, receive: guard.Receive, send: guard.Send
    ) -> None:
        scope["scratch"] = paths = list[Path]()
        try:
            await self._app(scope, receive, send)
        finally:
            for path in paths:
                with suppress(OSError):
                    path.unlink()


def _in(lane: Lane) -> object:
    async def delegate(request: Request) -> Delegate:
        return Delegate(request, lane)

    return Depends(delegate)


Predicting = Annotated[Delegate, _in("predictions")]
Writing = Annotated[Delegate, _in("documents")]
Submitting = Annotated[Delegate, _in("submissions")]
