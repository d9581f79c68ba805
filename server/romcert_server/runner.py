"""Take tickets from the queue, and watch over the process that runs each."""

import asyncio
import json
import logging
import os
import secrets
import sys
import threading
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any, TypeVar

from docket import Docket, Worker

from romcert.errors import RomcertError
from romcert.wire.api import Conflict
from romcert_server import logs
from romcert_server.attempt.link import Link
from romcert_server.queue import open_docket
from romcert_server.settings import Settings

T = TypeVar("T")
GRACE = 1.0
"""Seconds for a process to see for itself that its attempt is over."""


class Runner:
    def __init__(self, settings: Settings, url: str, token: str) -> None:
        self._settings, self._url, self._token = settings, url, token
        self._idle: list[Process] = []
        self._attempts: set[asyncio.Task[None]] = set()
        self._stopping = False

    async def run(self, slots: int) -> None:
        """Until cancelled. Then running jobs go back to the queue."""
        self._idle.append(await _spawn())
        workers = [asyncio.create_task(self._slot()) for _ in range(slots)]
        try:
            await asyncio.wait(workers)
        finally:
            self._stopping = True
            # Attempts first: a Docket worker waits for its task.
            for tasks in (list(self._attempts), workers):
                for task in tasks:
                    task.cancel()
                if tasks:
                    await asyncio.wait(tasks, timeout=2)
            for process in self._idle:
                await _end(process)

    async def _slot(self) -> None:
        current: list[asyncio.Task[None]] = []

        async def take(ticket: str) -> None:
            # In a task of its own, so that trouble with Redis never interrupts a job.
            while current:
                await asyncio.wait([current[0]])
            if self._stopping:  # it may be a job that this runner has just handed back
                return
            current.append(task := asyncio.create_task(self._attempt(ticket)))
            self._attempts.add(task)
            task.add_done_callback(self._attempts.discard)
            task.add_done_callback(current.remove)
            await asyncio.wait([task])

        while True:
            try:
                async with open_docket(self._settings.redis_url, take) as docket:
                    await self._work(docket)
            except Exception as error:
                logs.event("queue unreachable", logging.WARNING, cause=type(error).__name__)
                await asyncio.sleep(1)

    async def _work(self, docket: Docket) -> None:
        async with Worker(
            docket,
            name=secrets.token_hex(8),
            concurrency=1,
            redelivery_timeout=timedelta(seconds=self._settings.lease),
            reconnection_delay=timedelta(seconds=1),
            schedule_automatic_tasks=False,
        ) as worker:
            await worker.run_forever()

    async def _attempt(self, ticket: str) -> None:
        with closing(Link(self._url, self._token, ticket)) as link:
            claimant = {"claimant": secrets.token_hex(8)}
            try:
                claimed = await _in_thread(link.call, "POST", "claim", params=claimant)
            except Conflict:
                return
            except RomcertError as error:
                logs.event("claim refused", logging.ERROR, cause=str(error))
                return
            process = await self._process()
            order = {"link": [self._url, self._token, ticket], "assignment": json.loads(claimed)}
            cause = "Its runner was stopped."
            try:
                if await _supervise(process, order, link):
                    self._idle.append(process)
                    return
                cause = f"Its process ended with code {await _end(process)}, perhaps out of memory."
            except asyncio.CancelledError:
                await _end(process)
            with suppress(RomcertError):
                await _in_thread(
                    link.call, "POST", "release", params={"cause": cause}, patient=False
                )

    async def _process(self) -> Process:
        """A job often follows one that is just ending, whose process is worth a short wait."""
        if not self._idle and (others := self._attempts - {asyncio.current_task()}):
            await asyncio.wait(others, timeout=0.2, return_when=asyncio.FIRST_COMPLETED)
        self._idle = [each for each in self._idle if each.returncode is None]
        return self._idle.pop() if self._idle else await _spawn()


async def _supervise(process: Process, order: dict[str, object], link: Link) -> bool:
    """Renew the lease while the process works. Return whether it is ready for another order."""
    assert process.stdin is not None
    assert process.stdout is not None

    def beat() -> None:
        with suppress(RomcertError, RuntimeError):  # the attempt is over, or the link closed
            while True:
                link.call("POST", "heartbeat", timeout=10)

    process.stdin.write(json.dumps(order).encode() + b"\n")
    done = asyncio.ensure_future(process.stdout.readline())
    waited: list[asyncio.Future[Any]] = [done, asyncio.ensure_future(_in_thread(beat))]
    try:
        await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([done], timeout=GRACE)
        return done.done() and bool(done.result())
    finally:
        for each in waited:
            each.cancel()


async def _in_thread(work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Like `asyncio.to_thread`, but the thread does not keep the process from ending."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def _spawn() -> Process:
    # Idle BLAS threads spin for 2²⁶ cycles or more, on cores that a local solver may need.
    env = {"OPENBLAS_THREAD_TIMEOUT": "22", **os.environ}
    command = sys.executable, "-P", "-m", "romcert_server.attempt"
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=env)


async def _end(process: Process) -> int:
    with suppress(ProcessLookupError):
        process.kill()
    return await process.wait()
