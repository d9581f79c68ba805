"""Jobs and their states.

A queued job has a secret ticket, which only the queue carries. Whoever claims it first runs the
attempt. Queuing the job again draws a new ticket, and so shuts out the attempt before.
"""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from romcert.errors import RomcertError
from romcert.files.documents import Tree
from romcert.wire.api import Conflict, JobCancelled, JobRecord, NewJob, QueueFull
from romcert.wire.problem import Problem
from romcert_server.store.database import Database, new_id
from romcert_server.store.files import Folder
from romcert_server.store.table import Table

UNFINISHED = "state IN ('queued', 'running')"


class Jobs(Table[JobRecord]):
    noun, record = "job", JobRecord

    def __init__(self, database: Database, specs: Folder) -> None:
        super().__init__(database)
        self._specs = specs
        self.on_change: Callable[[JobRecord], None] = lambda _: None

    def repeated(self, request: str | None, digest: str) -> JobRecord | None:
        """The job that an earlier submission with this idempotency key made."""
        for id, known in self.database.rows(
            "SELECT id, digest FROM jobs WHERE request = ?", request
        ):
            if known != digest:
                raise Conflict("This idempotency key was used for another job.")
            return self.get(id)
        return None

    def require_room(self, limit: int) -> None:
        if self.database.rows(f"SELECT count(*) FROM jobs WHERE {UNFINISHED}")[0][0] >= limit:
            raise QueueFull(f"The queue length is at its limit of {limit:,} jobs. Try again later.")

    def add(
        self, new: NewJob, name: str, request: str | None, digest: str, admit: Callable[[], None]
    ) -> JobRecord:
        """`admit` runs inside the transaction, and may refuse."""
        now = datetime.now(UTC)
        job = JobRecord(
            id=new_id(),
            kind=new.kind,
            name=name,
            solver=new.solver,
            state="queued",
            revision=0,
            created=now,
        )
        added = False
        try:
            self._specs.write(job.id, new.options.to_tree())
            with self.database.transaction() as connection:
                if earlier := self.repeated(request, digest):
                    return earlier
                admit()
                row = (
                    job.id,
                    job.state,
                    job.solver,
                    job.model_dump_json(),
                    _ticket(),
                    request,
                    digest,
                )
                connection.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, NULL, 0, ?, ?)", row)
            added = True
        finally:
            if not added:
                self._specs.delete(job.id)
        self.on_change(job)
        return job

    def spec_path(self, id: str) -> Path:
        return self._specs.path(self.get(id).id)

    def spec(self, id: str) -> Tree:
        return self._specs.read(self.get(id).id)

    def tickets(self, state: str, limit: int = -1) -> list[str]:
        """Oldest first."""
        query = "SELECT ticket FROM jobs WHERE state = ? ORDER BY rowid LIMIT ?"
        return [ticket for (ticket,) in self.database.rows(query, state, limit)]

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
                query = "UPDATE jobs SET claimant = ?, fruitless = fruitless + 1 WHERE id = ?"
                self.database.write(query, claimant, job.id)
                started = job.started or datetime.now(UTC)
                self._change(
                    job, state="running", attempts=job.attempts + 1, started=started, notice=None
                )
            claimed = self.page(1, 0, ticket=ticket, claimant=claimant, state="running")
        if not claimed:
            raise Conflict("This ticket is taken or out of date.")
        self.on_change(claimed[0])
        return claimed[0]

    def report(self, ticket: str, **progress: Any) -> JobRecord:
        with self.database.transaction():
            job = self._change(self.running(ticket), **progress)
            if job.steps > job.reused:
                self.database.write("UPDATE jobs SET fruitless = 0 WHERE id = ?", job.id)
        self.on_change(job)
        return job

    def finish(self, ticket: str, **outcome: Any) -> JobRecord:
        """The caller announces the change, since it may be part of a larger transaction."""
        with self.database.transaction():
            return self._end(
                self.running(ticket), "failed" if outcome.get("error") else "succeeded", **outcome
            )

    def release(self, ticket: str, cause: str, max_attempts: int) -> JobRecord:
        """Queue a job again whose attempt was lost, unless too many in a row got no further."""
        with self.database.transaction():
            job = self.running(ticket)
            ((fruitless,),) = self.database.rows("SELECT fruitless FROM jobs WHERE id = ?", job.id)
            if fruitless < max_attempts:
                job = self._requeue(job, notice=f"It will resume. {cause}")
            else:
                error = RomcertError(f"{fruitless} attempts in a row got no further. {cause}")
                job = self._end(job, "failed", error=Problem.of(error, 500))
        self.on_change(job)
        return job

    def cancel(self, id: str) -> JobRecord:
        with self.database.transaction():
            if not (job := self.get(id)).done:
                job = self._end(
                    job, "cancelled", error=Problem.of(JobCancelled("The job was cancelled."), 409)
                )
        self.on_change(job)
        return job

    def retry(self, id: str, admit: Callable[[], None]) -> JobRecord:
        with self.database.transaction():
            if (job := self.get(id)).state == "succeeded":
                raise Conflict("This job has succeeded.")
            if job.done:
                admit()
                self.database.write("UPDATE jobs SET fruitless = 0 WHERE id = ?", id)
                job = self._requeue(job, error=None, finished=None, result=None, text=None)
        self.on_change(job)
        return job

    def delete(self, id: str) -> None:
        with self.database.transaction():
            if not self.get(id).done:
                raise Conflict("This job is not finished. Cancel it first.")
            super().delete(id)
        self._specs.delete(id)

    def _requeue(self, job: JobRecord, **changes: Any) -> JobRecord:
        self.database.write(
            "UPDATE jobs SET ticket = ?, claimant = NULL WHERE id = ?", _ticket(), job.id
        )
        return self._change(job, state="queued", seconds_left=None, **changes)

    def _end(self, job: JobRecord, state: str, **outcome: Any) -> JobRecord:
        return self._change(
            job, state=state, finished=datetime.now(UTC), seconds_left=None, notice=None, **outcome
        )

    def _change(self, job: JobRecord, **changes: Any) -> JobRecord:
        job = job.model_copy(update=changes | {"revision": job.revision + 1})
        query = "UPDATE jobs SET state = ?, record = ? WHERE id = ?"
        self.database.write(query, job.state, job.model_dump_json(), job.id)
        return job


def _ticket() -> str:
    return secrets.token_hex(16)
