"""What a solver call and the request that started it know of each other."""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event

from romcert.errors import SolverError

abandoned: ContextVar[Event] = ContextVar("abandoned")
on_queued: ContextVar[Callable[[str | None], None]] = ContextVar("on_queued")


def stop_if_abandoned() -> None:
    if (event := abandoned.get(None)) is not None and event.is_set():
        raise SolverError("The call was cancelled.")


def report_queued(reason: str | None) -> None:
    """Say why the call waits in a scheduler's queue, and None once it runs.

    The job shows the reason, and does not take the wait for a hang.
    """
    if (listener := on_queued.get(None)) is not None:
        listener(reason)
