"""Take tickets from the queue, and watch over the process that runs each."""

import asyncio
import json
import logging
import secrets
import socket
import threading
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
from romcert_server.attempt.messages import Greeting
from romcert_server.attempt.process import AttemptProcess
from romcert_server.queue import SPARE, USUAL, Noticeboard, open_docket
from romcert_server.settings import Settings

T = TypeVar("T")
GRACE = 1.0
"""Seconds for a process to see for itself that its attempt is over."""


class Runner:
    def __init__(self, settings: Settings, url: str, token: str) -> None:
        self._settings, self._url, self._token = settings, url, token
        self._idle: list[AttemptProcess] = []
        self._attempts: set[asyncio.Task[None]] = set()
        self._stopping, self._in_touch = False, asyncio.Event()
        self._board, self._complaint = Noticeboard(settings.redis_url), ""
        self._title = f"The runner on {socket.gethostname()}"

    async def run(self, slots: int) -> None:
        """Until cancelled. Then running jobs go back to the queue."""
        link = Link(self._url, self._token, "runners")
        self._idle.append(await AttemptProcess.spawn())
        duties = [self._greet(link, slots), self._board.attend(lambda: self._complaint)]
        duties += map(self._slot, [USUAL] * slots + [SPARE])
        workers = [asyncio.create_task(each) for each in duties]
        try:
            await asyncio.wait(workers)
        finally:
            self._stopping = True
            self._in_touch.set()
            # Attempts first: a Docket worker waits for its task.
            for tasks in (list(self._attempts), workers):
                for task in tasks:
                    task.cancel()
                if tasks:
                    await asyncio.wait(tasks, timeout=2)
            for process in self._idle:
                await process.end()
            link.close()

    async def _greet(self, link: Link, slots: int) -> None:
        """Trouble with Redis is told to the coordinator, and trouble with that to Redis."""
        name = secrets.token_hex(8)
        while True:
            trouble = self._board.trouble and f"{self._title} {self._board.trouble}"[:2000]
            greeting = dict(Greeting(name=name, slots=slots, trouble=trouble))
            try:
                await _in_thread(
                    link.call, "POST", "greeting", json=greeting, patient=False, timeout=3
                )
            except RomcertError as error:
                self._in_touch.clear()
                complaint = (
                    f"{self._title} cannot use the coordinator at {link.url}. {error} "
                    "Check the runner's ROMCERT_URL and ROMCERT_TOKEN."
                )
                if complaint != self._complaint:
                    logs.event("coordinator unusable", logging.WARNING, cause=complaint)
                self._complaint = complaint
            else:
                self._in_touch.set()
                self._complaint = ""
            await asyncio.sleep(1)

    async def _slot(self, queue: str) -> None:
        current: list[asyncio.Task[None]] = []

        async def take(ticket: str) -> None:
            await self._in_touch.wait()  # other runners get copies of the ticket meanwhile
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
            await self._in_touch.wait()
            try:
                async with open_docket(queue, self._settings.redis_url, take) as docket:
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
            try:
                cause = await _supervise(process, order, link, self._settings.lease)
            except asyncio.CancelledError:
                cause = "Its runner was stopped."
                await process.end()
            if cause is None:
                self._idle.append(process)
                return
            with suppress(RomcertError):
                await _in_thread(
                    link.call, "POST", "release", params={"cause": cause}, patient=False
                )

    async def _process(self) -> AttemptProcess:
        """A job often follows one that is just ending, whose process is worth a short wait."""
        if not self._idle and (others := self._attempts - {asyncio.current_task()}):
            await asyncio.wait(others, timeout=0.2, return_when=asyncio.FIRST_COMPLETED)
        self._idle = [each for each in self._idle if not each.ended]
        return self._idle.pop() if self._idle else await AttemptProcess.spawn()


async def _supervise(
    process: AttemptProcess, order: dict[str, object], link: Link, lease: float
) -> str | None:
    """Renew the lease while the process lives and works. If it had to be ended, return why."""
    alive = asyncio.Event()

    async def renew() -> None:
        with suppress(RomcertError):  # the attempt is over
            while await alive.wait():
                alive.clear()
                await _in_thread(link.call, "POST", "heartbeat", timeout=10)

    done = asyncio.create_task(process.carry_out(order))
    frozen = asyncio.create_task(process.until_frozen(lease, alive.set))
    tasks: list[asyncio.Task[Any]] = [done, frozen, asyncio.create_task(renew())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if frozen.done():
            await process.end()
            return "Its process was stopped or frozen, and has been ended."
        await asyncio.wait([done], timeout=GRACE)
        if done.done() and done.result():
            return None
        return f"Its process ended with code {await process.end()}, perhaps out of memory."
    finally:
        for each in tasks:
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
