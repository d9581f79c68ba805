"""The queue. It carries only tickets, so an emptied Redis loses nothing."""

from collections.abc import Awaitable, Callable
from datetime import timedelta

from docket import Docket

TASK = "attempt"


def open_docket(
    redis_url: str | None, take: Callable[[str], Awaitable[None]] | None = None
) -> Docket:
    """A runner gives `take`. The coordinator only adds tickets."""

    async def attempt(ticket: str) -> None:
        assert take is not None
        await take(ticket)

    docket = Docket("romcert", redis_url or "memory://", execution_ttl=timedelta(0))
    docket.register(attempt, names=[TASK])
    return docket
