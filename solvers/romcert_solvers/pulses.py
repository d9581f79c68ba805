"""Signs of life during a slow call, for a caller that asks for them. Plain ASGI."""

import asyncio

from romcert.wire import guard
from romcert.wire.queries import PULSE, PULSES, Pulse
from romcert_solvers.cancellation import on_queued

PAUSE = 1.0
"""Seconds between two pulses: far below any proxy's idle limit."""
# Without the last, nginx would hold pulses back until its buffer is full.
_HEADERS = [(b"content-type", PULSES.encode()), (b"x-accel-buffering", b"no")]


class Pulsing:
    def __init__(self, app: guard.App) -> None:
        self._app = app

    async def __call__(
        self, scope: guard.Message, receive: guard.Receive, send: guard.Send
    ) -> None:
        if scope["type"] != "http" or guard.header(scope, "prefer") != PULSE:
            await self._app(scope, receive, send)
            return
        exchange = _Exchange(receive, send)
        on_queued.set(exchange.note_queued)
        try:
            await self._app(scope, exchange.receive, exchange.send)
        finally:
            exchange.stop()


class _Exchange:
    def __init__(self, receive: guard.Receive, send: guard.Send) -> None:
        self._receive, self._send = receive, send
        self._beating: asyncio.Task[None] | None = None
        self._queued: str | None = None
        self._started = False

    def note_queued(self, reason: str | None) -> None:
        self._queued = reason

    def stop(self) -> None:
        if self._beating is not None:
            self._beating.cancel()

    async def receive(self) -> guard.Message:
        """Pulses begin after the request's body, or a proxy would stop sending it."""
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self._beating = self._beating or asyncio.create_task(self._beat())
        return message

    async def send(self, message: guard.Message) -> None:
        if message["type"] == "http.response.start":
            self.stop()
            if self._started:
                await self._pulse(Pulse(status=message["status"]))
                return
            message["headers"] = [*message["headers"], (b"preference-applied", PULSE.encode())]
        await self._send(message)

    async def _beat(self) -> None:
        await asyncio.sleep(PAUSE)
        await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        self._started = True
        while True:
            await self._pulse(Pulse(queued=self._queued))
            await asyncio.sleep(PAUSE)

    async def _pulse(self, pulse: Pulse) -> None:
        line = pulse.model_dump_json(exclude_none=True).encode() + b"\n"
        await self._send({"type": "http.response.body", "body": line, "more_body": True})
