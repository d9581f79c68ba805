"""Run a coordinator, with its embedded runner, until it is told to stop."""

import asyncio
import socket
import sys
from contextlib import suppress

import uvicorn

from romcert.wire.local import Connection, announced
from romcert_server.api import create_app
from romcert_server.coordinator import Coordinator
from romcert_server.runner import Runner
from romcert_server.settings import Settings
from romcert_server.sharing import on_one_machine

EMBEDDED_SLOTS = 2
"""Jobs at once without a runner: the fewest with which a long job holds up no other."""


def serve(settings: Settings) -> None:
    with on_one_machine(settings.data):
        _serve(Coordinator(settings))


def _serve(coordinator: Coordinator) -> None:
    settings = coordinator.settings
    six = ":" in settings.host
    listener = socket.create_server(
        (settings.host, settings.port),
        family=socket.AF_INET6 if six else socket.AF_INET,
        backlog=1024,
    )
    # asyncio leaves Nagle's algorithm on for this socket, which holds short replies back by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if six else host}:{listener.getsockname()[1]}"
    with announced(Connection(url, None if settings.token else coordinator.token)):
        print(f"Serving at {url}", flush=True)
        # A log file is no place for the token. The part after # never leaves the browser.
        secret = f"#token={coordinator.token}" if sys.stdout.isatty() and not settings.token else ""
        where = "ROMCERT_TOKEN" if settings.token else settings.data / "token"
        print(
            f"Web page: {url}/{secret}" + f" (the token is in {where})" * (not secret), flush=True
        )
        asyncio.run(_run(coordinator, listener, url))


class _Server(uvicorn.Server):
    """Stops its companions first, so that the runner can still hand its jobs back."""

    companions: list[asyncio.Task[None]]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in reversed(self.companions):
            task.cancel()
            await asyncio.wait([task], timeout=5)
        await super().shutdown(sockets)


async def _run(coordinator: Coordinator, listener: socket.socket, url: str) -> None:
    settings = coordinator.settings
    config = uvicorn.Config(
        create_app(coordinator),
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=1,
    )
    server, work = _Server(config), [coordinator.run()]
    default = 0 if settings.redis_url else EMBEDDED_SLOTS
    if slots := default if settings.slots is None else settings.slots:
        work.append(Runner(settings, url, coordinator.token).run(slots))
    server.companions = [asyncio.create_task(each) for each in work]
    with suppress(KeyboardInterrupt):
        await server.serve([listener])
