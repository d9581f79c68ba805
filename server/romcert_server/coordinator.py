"""The coordinator's state beyond the store: who waits for what, and which attempts are alive."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from romcert.wire.api import Conflict, JobRecord, StorageFull
from romcert_server import logs
from romcert_server.calculators.pool import Calculators
from romcert_server.dispatch import Dispatcher
from romcert_server.metrics import Metrics
from romcert_server.settings import Settings
from romcert_server.store import Store
from romcert_server.store.disk import FULL
from romcert_server.uploads import Uploads

SILENT_SECONDS = 5.0
"""After which an attempt's silence shows on its job. A heartbeat takes less than half of it."""
SILENT = (
    "Its runner gives no sign of life: it is stopped, frozen or cut off from the coordinator. "
    "Unless it recovers, the job will resume on another."
)


class Coordinator:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store(settings.data, settings.cache_bytes)
        self.token = settings.token or self.store.token()
        self.metrics = Metrics(self.store)
        self.calculators = Calculators(settings)
        self._watchers = defaultdict[str, set[asyncio.Event]](set)
        self.dispatcher = Dispatcher(self.store.jobs, settings.redis_url)
        self.uploads = Uploads(settings.max_body)
        self.suspect_after = min(settings.lease / 2, SILENT_SECONDS)
        self._silent: dict[str, float] = {}

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def announce(job: JobRecord) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._wake, job)

        self.store.jobs.on_change = announce
        await asyncio.gather(self.dispatcher.run(), self._expire_leases(), self.calculators.run())

    async def watch(self, id: str, seconds: float, until: Callable[[JobRecord], bool]) -> JobRecord:
        """The job, as soon as `until` holds or the time is up."""
        if until(job := self._shown(id)) or not seconds:
            return job
        self._watchers[id].add(changed := asyncio.Event())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not until(job):
                        await changed.wait()
                        changed.clear()
                        job = self._shown(id)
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

    def _shown(self, id: str) -> JobRecord:
        """On a disk with no room at all, not even the job's failure can be written."""
        job = self.store.jobs.get(id)
        if job.done or not self.store.disk.exhausted:
            return job
        return job.model_copy(update={"notice": FULL, "seconds_left": None})

    def _wake(self, job: JobRecord) -> None:
        for changed in self._watchers.get(job.id, ()):
            changed.set()
        self.dispatcher.note(job)

    async def _expire_leases(self) -> None:
        """Count rounds, not the clock: a pause of the coordinator is no runner's fault."""
        pause = self.suspect_after / 4
        while True:
            await asyncio.sleep(pause)
            running = self.store.jobs.tickets("running")
            self.uploads.keep_only(running)
            self._silent = {ticket: self._silent.get(ticket, 0) + pause for ticket in running}
            for ticket in running:
                with suppress(Conflict, StorageFull):
                    await asyncio.to_thread(self._judge, ticket)

    def _judge(self, ticket: str) -> None:
        jobs, silence = self.store.jobs, self._silent[ticket]
        if silence > self.settings.lease:
            self.release(ticket, "Its runner stopped answering.")
        elif silence > self.suspect_after:
            jobs.report(ticket, notice=SILENT, seconds_left=None)
        elif jobs.running(ticket).notice == SILENT:
            jobs.report(ticket, notice=None)
