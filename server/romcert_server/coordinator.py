"""The coordinator's state beyond the store: who waits for what, and which attempts are alive."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from romcert.wire.api import Conflict, JobRecord, StorageFull
from romcert_server import logs
from romcert_server.calculators.pool import Calculators
from romcert_server.metrics import Metrics
from romcert_server.queue import TASK, open_docket
from romcert_server.settings import Settings
from romcert_server.store import Store

OFFERED = 256
"""Of the waiting jobs, the oldest so many are on the queue."""
REMIND_SECONDS = 2.0
ROUNDS = 8
"""A lease lasts so many rounds of looking for silent attempts."""


class Coordinator:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store(settings.data, settings.cache_bytes)
        self.token = settings.token or self.store.token()
        self.metrics = Metrics(self.store)
        self.calculators = Calculators(settings)
        self._watchers = defaultdict[str, set[asyncio.Event]](set)
        self._silent: dict[str, int] = {}
        self._queued = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def announce(job: JobRecord) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._wake, job)

        self.store.jobs.on_change = announce
        await asyncio.gather(self._offer_jobs(), self._expire_leases(), self.calculators.run())

    async def watch(self, id: str, seconds: float, until: Callable[[JobRecord], bool]) -> JobRecord:
        """The job, as soon as `until` holds or the time is up."""
        if until(job := self.store.jobs.get(id)) or not seconds:
            return job
        self._watchers[id].add(changed := asyncio.Event())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not until(job):
                        await changed.wait()
                        changed.clear()
                        job = self.store.jobs.get(id)
        finally:
            self._watchers[id].discard(changed)
            if not self._watchers[id]:
                del self._watchers[id]
        return job

    def hear(self, ticket: str) -> JobRecord:
        """The job of a live attempt, whose lease this renews."""
        job = self.store.jobs.running(ticket)
        self._silent[ticket] = 0
        return job

    def release(self, ticket: str, cause: str) -> None:
        job = self.store.jobs.release(ticket, cause, self.settings.max_attempts)
        logs.event("attempt lost", logging.WARNING, job=job.id, cause=cause, state=job.state)

    def _wake(self, job: JobRecord) -> None:
        for changed in self._watchers.get(job.id, ()):
            changed.set()
        if job.state == "queued":
            self._queued.set()

    async def _offer_jobs(self) -> None:
        """Offer each queued job at once, and again and again, in case the queue has lost it."""
        while True:
            try:
                async with open_docket(self.settings.redis_url) as docket:
                    offered, reminded = set[str](), time.monotonic()
                    while True:
                        self._queued.clear()
                        tickets = self.store.jobs.tickets("queued", OFFERED)
                        if time.monotonic() > reminded + REMIND_SECONDS:
                            offered, reminded = offered - set(tickets[:16]), time.monotonic()
                        for ticket in (each for each in tickets if each not in offered):
                            await asyncio.wait_for(docket.add(TASK, key=ticket)(ticket), 10)
                        offered = set(tickets)
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._queued.wait(), REMIND_SECONDS)
            except Exception as error:
                logs.event("queue unreachable", logging.WARNING, cause=type(error).__name__)
                await asyncio.sleep(1)

    async def _expire_leases(self) -> None:
        """Count rounds, not seconds: a restart or pause of the coordinator is no runner's fault."""
        while True:
            await asyncio.sleep(self.settings.lease / ROUNDS)
            running = self.store.jobs.tickets("running")
            self._silent = {ticket: self._silent.get(ticket, 0) + 1 for ticket in running}
            for ticket in [each for each in running if self._silent[each] > ROUNDS]:
                with suppress(Conflict, StorageFull):
                    await asyncio.to_thread(self.release, ticket, "Its runner stopped answering.")
            await asyncio.to_thread(self.store.hold_reserve)
