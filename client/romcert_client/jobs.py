"""A handle on one of a coordinator's jobs."""

import math
import time
from collections.abc import Callable
from typing import Any, Self

from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.model import Model, load
from romcert.model.model import announced
from romcert.wire.api import JobRecord
from romcert_client.errors import StillRunning
from romcert_client.transport import Transport, route_to

OnProgress = bool | Callable[[JobRecord], None]
"""A callback, or True for a bar."""
POLL_SECONDS = 20.0
"""Of one wait for news: well within a proxy's usual idle limit of 60 s."""
RESTART_SECONDS = 600.0
"""For how long `wait` outlasts a coordinator that was there and is gone."""


class Job:
    """A job on the coordinator. Its `id`, `state`, `notice` and so on are as last seen."""

    def __init__(self, transport: Transport, record: JobRecord) -> None:
        self.id, self.record, self._transport = record.id, record, transport

    def __getattr__(self, name: str) -> Any:
        if name in JobRecord.model_fields or name == "done":
            return getattr(self.record, name)
        raise AttributeError(f"A job has no attribute {name!r}.")

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r}: {self.state}, {self.steps} steps>"

    def refresh(self) -> Self:
        """Fetch its present state."""
        return self._update("GET")

    def settings(self) -> documents.Tree:
        """The options that it was submitted with."""
        route = route_to("jobs", self.id, "spec?format=npz")
        return documents.from_npz(self._transport.send("GET", route).content)

    def cancel(self) -> Self:
        """Stop it. The solver's answers stay stored."""
        return self._update("POST", "cancel")

    def retry(self) -> Self:
        """Queue a failed or cancelled job again. It reuses the answers that it has paid for."""
        return self._update("POST", "retry")

    def delete(self) -> None:
        """Delete a finished job. Its model stays."""
        self._transport.send("DELETE", route_to("jobs", self.id), patience=0)

    def wait(self, timeout: float | None = None, *, progress: OnProgress = False) -> Model:
        """Wait for the job, and download its model. A failed job raises its own error.

        timeout: Seconds, after which `StillRunning` is raised. Default: no limit.
        progress: True shows a bar. A function is called with the job's record at each change.
        """
        record = self.finish(timeout, progress=progress)
        if record.model is None:
            raise InvalidInput(f"A {record.kind} job makes no model. Use `finish()`.")
        return announced(load(self._transport.model_file(record.model, RESTART_SECONDS)))

    def finish(self, timeout: float | None = None, *, progress: OnProgress = False) -> JobRecord:
        """Wait as `wait` does, but return the job's record. Use it for a job with no model."""
        if progress is True:
            from romcert_client.progress import progress_bar

            with progress_bar() as show:
                return self.finish(timeout, progress=show)
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        after: int | None = -1
        while after == -1 or not self.record.done:
            left = max(0.0, deadline - time.monotonic())
            if not left and after != -1:
                raise StillRunning(f"The job {self.id} is still {self.state} after {timeout:g} s.")
            query = {"wait": min(left, POLL_SECONDS), "after": after}
            self._update(
                "GET", params=query, patience=min(left, RESTART_SECONDS), timeout=POLL_SECONDS + 10
            )
            after = self.record.revision if progress else None
            if progress:
                progress(self.record)
        if self.record.error is not None:
            raise self.record.error.error()
        return self.record

    def _update(self, verb: str, *action: str, **options: Any) -> Self:
        self.record = self._transport.record(
            JobRecord, verb, route_to("jobs", self.id, *action), **options
        )
        return self
