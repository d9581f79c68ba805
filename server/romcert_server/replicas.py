"""A worker as one of several: whether it is up, and what it is doing."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from romcert.errors import SolverChanged
from romcert.learning.keeping.calls import Call
from romcert.retrying import Ask, pause
from romcert.scratch import Table
from romcert.wire.info import SolverInfo
from romcert_server.remote import RemoteWorker
from romcert_server.watch import Watch


class WrongWorker(SolverChanged):
    """It was turned away before it got any work, so the job's answers are still good."""


@dataclass(eq=False)
class Replica:
    worker: RemoteWorker
    info: SolverInfo | None = None
    """None until it is admitted, and again after it has failed."""
    stand_in: bool = False
    """It came in for one that hangs, before any answer could tell whether the two agree."""
    busy: set[Watch] = field(default_factory=set)
    failures: int = 0
    trouble: str = ""
    retry_at: float = 0.0
    seconds_per_row: float | None = None
    most_rows: float = math.inf
    """That its proxy lets through."""

    @property
    def has_room(self) -> bool:
        return self.info is not None and len(self.busy) < self.info.concurrency

    @property
    def hangs(self) -> bool:
        return any(watch.overdue for watch in self.busy)

    def failed(self, trouble: str) -> None:
        self.info, self.stand_in, self.trouble = None, False, trouble
        self.failures += 1
        self.retry_at = time.monotonic() + pause(self.failures)


@dataclass(frozen=True)
class Caller:
    """How one thread asks a replica."""

    info: SolverInfo
    ask: Callable[[Call], Table]
    control: Ask | None
