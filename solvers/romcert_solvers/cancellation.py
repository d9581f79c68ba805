"""How a request whose caller has gone stops the solver calls that it started."""

from contextvars import ContextVar
from threading import Event

from romcert.errors import SolverError

abandoned: ContextVar[Event] = ContextVar("abandoned")


def stop_if_abandoned() -> None:
    if (event := abandoned.get(None)) is not None and event.is_set():
        raise SolverError("The call was cancelled.")
