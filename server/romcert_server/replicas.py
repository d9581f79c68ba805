"""A worker as one of several: whether it is up, and how busy."""

import time
from dataclasses import dataclass

from romcert.errors import SolverChanged
from romcert.retrying import pause
from romcert.wire.info import SolverInfo
from romcert_server.remote import RemoteWorker


class WrongWorker(SolverChanged):
    """It was turned away before it got any work, so the job's answers are still good."""


@dataclass(eq=False)
class Replica:
    worker: RemoteWorker
    info: SolverInfo | None = None
    """None until it is admitted, and again after it has failed."""
    busy: int = 0
    failures: int = 0
    retry_at: float = 0.0
    seconds_per_row: float | None = None

    def failed(self) -> None:
        self.info, self.failures = None, self.failures + 1
        self.retry_at = time.monotonic() + pause(self.failures)
