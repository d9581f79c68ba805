"""Jobs and their states.

A queued job has a secret ticket, which only the queue carries. Whoever claims it first runs the
attempt. Queuing the job again draws a new ticket, and so shuts out the attempt before.
"""

import secrets
import shutil
from collections.abc import Callable, Collection
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from romcert.errors import RomcertError
from romcert.wire.api import Conflict, JobCancelled, JobKind, JobRecord, QueueFull
from romcert.wire.problem import Problem
from romcert_server.store.database import Database, new_id
from romcert_server.store.files import Folder
from romcert_server.store.table import Table

UNFINISHED = "state IN ('queued', 'running')"
EXPLAINED = 500
"""Notices that are written at one time, so that other writers never wait long."""


class Turn(NamedTuple):
    ticket: str
    solver: str | None


class Jobs(Table[JobRecord]):
    noun, record = "job", JobRecord

    def __init__(self, database: Database, specs: Folder) -> None:
        super().__init__(database)
        self._specs = specs
        self.on_change: Callable[[JobRecord], None] = lambda _: None

    def repeated(self, request: str | None, digest: str) -> JobRecord | None:
        """The job that an earlier submission with this idempotency key made."""
        query = "SELECT id, digest FROM jobs WHERE request = ?"
        for id, known in self.database.rows(query, request):
            if known != digest:
                raise Conflict("This idempotency key was used for another job.")
            return self.get(id)
        return None

    def require_room(self, limit: int) -> None:
        if self.database.rows(f"SELECT count(*) FROM jobs WHERE {UNFINISHED}")[0][0] >= limit:
            raise QueueFull(f"The queue length is at its limit of {limit:,} jobs. Try again later.")

    def add(
        self,
        kind: JobKind,
        solver: str | None,
        name: str,
        options: IO[bytes],
        request: str | None,
        digest: str,
        admit: Callable[[], None],
    ) -> JobRecord:
        """`admit` runs inside the transaction, and may refuse."""
        id, now = new_id(), datetime.now(UTC)
        job = JobRecord(
            id=id, kind=kind, name=name, solver=solver, state="queued", revision=0, created=now
        )
        with ExitStack() as undo:
            undo.callback(self._specs.delete, id)
            self._specs.write(id, partial(shutil.copyfileobj, options))
            with self.database.transaction():
                if earlier := self.repeated(request, digest):
                    return earlier
                admit()
                keys = {"ticket": _ticket(), "request": request, "digest": digest}
                self.insert(job, id=id, state=job.state, solver=job.solver, **keys)
            undo.pop_all()
        self.on_change(job)
        return job

    def spec_path(self, id: str) -> Path:
        return self._specs.path(self.get(id).id)

    def tickets(self, state: str) -> list[str]:
        """Oldest first."""
        query = "SELECT ticket FROM jobs WHERE state = ? ORDER BY rowid"
        return [ticket for (ticket,) in self.database.rows(query, state)]

    def turns(self) -> tuple[list[Turn], list[Turn]]:
        """Of the queued jobs and of the running ones, oldest first."""
        query = f"SELECT state, ticket, solver FROM jobs WHERE {UNFINISHED} ORDER BY rowid"
        found: dict[str, list[Turn]] = {"queued": [], "running": []}
        for state, ticket, solver in self.database.rows(query):
            found[state].append(Turn(ticket, solver))
        return found["queued"], found["running"]

    def explain_waiting(self, notice: str, but: Collection[str]) -> None:
        """Give queued jobs this notice, `but` for those with these tickets."""
        query = """SELECT ticket FROM jobs WHERE state = 'queued'
            AND json_extract(record, '$.notice') IS NOT ? ORDER BY rowid DESC LIMIT ?"""
        found = self.database.rows(query, notice, EXPLAINED)
        if tickets := [ticket for (ticket,) in found if ticket not in but]:
            with self.database.transaction():
                for ticket in tickets:
                    for job in self.page(1, 0, ticket=ticket, state="queued"):
                        self._change(job, notice=notice)

    def counts(self) -> dict[str, int]:
        return dict(self.database.rows("SELECT state, count(*) FROM jobs GROUP BY state"))

    def unfinished(self, solver: str | None = None) -> list[str]:
        query = f"SELECT id FROM jobs WHERE {UNFINISHED} AND (? IS NULL OR solver = ?)"
        return [id for (id,) in self.database.rows(query, solver, solver)]

    def running(self, ticket: str) -> JobRecord:
        for job in self.page(1, 0, ticket=ticket, state="running"):
            return job
        raise Conflict("This attempt is over.")

    def claim(self, ticket: str, claimant: str) -> JobRecord:
        """The same claimant may ask again, if the reply was lost."""
        with self.database.transaction():
            for job in self.page(1, 0, ticket=ticket, state="queued"):
                self.update(job.id, claimant=claimant, fruitless=self._fruitless(job) + 1)
                started, attempts = job.started or datetime.now(UTC), job.attempts + 1
                self._change(job, state="running", attempts=attempts, started=started, notice=None)
            for job in self.page(1, 0, ticket=ticket, claimant=claimant, state="running"):
                return job
        raise Conflict("This ticket is taken or out of date.")

    def report(self, ticket: str, **progress: Any) -> JobRecord:
        with self.database.transaction():
            if (job := self.running(ticket)) == job.model_copy(update=progress):
                return job
            job = self._change(job, **progress)
            if job.steps > job.reused:
                self.update(job.id, fruitless=0)
            return job

    def finish(self, ticket: str, **outcome: Any) -> JobRecord:
        state = "failed" if outcome.get("error") else "succeeded"
        with self.database.transaction():
            return self._end(self.running(ticket), state, **outcome)

    def release(self, ticket: str, cause: str, max_attempts: int) -> JobRecord:
        """Queue a job again whose attempt was lost, unless too many in a row got no further."""
        with self.database.transaction():
            job = self.running(ticket)
            if (fruitless := self._fruitless(job)) < max_attempts:
                return self._requeue(job, notice=f"It will resume. {cause}")
            error = RomcertError(f"{fruitless} attempts in a row got no further. {cause}")
            return self._end(job, "failed", error=Problem.of(error, 500))

    def cancel(self, id: str) -> JobRecord:
        error = Problem.of(JobCancelled("The job was cancelled."), 409)
        with self.database.transaction():
            job = self.get(id)
            return job if job.done else self._end(job, "cancelled", error=error)

    def retry(self, id: str, admit: Callable[[], None]) -> JobRecord:
        with self.database.transaction():
            if (job := self.get(id)).state == "succeeded":
                raise Conflict("This job has succeeded.")
            if not job.done:
                return job
            admit()
            self.update(id, fruitless=0)
            return self._requeue(job, error=None, finished=None, result=None, text=None)

    def delete(self, id: str) -> None:
        with self.database.transaction():
            if not self.get(id).done:
                raise Conflict("This job is not finished. Cancel it first.")
            super().delete(id)
        self._specs.delete(id)

    def _fruitless(self, job: JobRecord) -> int:
        """Its attempts in a row that paid for no new step."""
        return int(self.column(job.id, "fruitless"))

    def _requeue(self, job: JobRecord, **changes: Any) -> JobRecord:
        self.update(job.id, ticket=_ticket(), claimant=None)
        return self._change(job, state="queued", seconds_left=None, **changes)

    def _end(self, job: JobRecord, state: str, **outcome: Any) -> JobRecord:
        return self._change(
            job, state=state, finished=datetime.now(UTC), seconds_left=None, notice=None, **outcome
        )

    def _change(self, job: JobRecord, **changes: Any) -> JobRecord:
        job = job.model_copy(update=changes | {"revision": job.revision + 1})
        self.update(job.id, state=job.state, record=job.model_dump_json())
        self.database.after_commit.append(partial(self.on_change, job))
        return job


def _ticket() -> str:
    return secrets.token_hex(16)
