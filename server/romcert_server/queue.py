"""The queue. It carries only tickets, so an emptied Redis loses nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from urllib.parse import urlsplit

from docket import Docket
from redis import RedisError
from redis.asyncio import Redis

TASK = "attempt"
USUAL, SPARE = "romcert", "romcert-spare"
"""The names of the queues: for a runner's slots, and for the one more that it keeps in hand."""
COMPLAINT = "romcert:complaint"
ANSWER_SECONDS = 3
"""For Redis to answer, and for a complaint to last."""


def open_docket(
    name: str, redis_url: str | None, take: Callable[[str], Awaitable[None]] | None = None
) -> Docket:
    """A runner gives `take`. The coordinator only adds tickets."""

    async def attempt(ticket: str) -> None:
        assert take is not None
        await take(ticket)

    docket = Docket(name, redis_url or "memory://", execution_ttl=timedelta(0))
    docket.register(attempt, names=[TASK])
    return docket


class Noticeboard:
    """Where a runner that cannot use the coordinator says so. A visit also tests Redis."""

    def __init__(self, redis_url: str | None) -> None:
        self.trouble: str | None = None
        """Why the last visit failed."""
        self.complaint: str | None = None
        self._redis = Redis.from_url(redis_url, decode_responses=True) if redis_url else None
        address = urlsplit(redis_url or "")
        self._place = address.netloc.rpartition("@")[2] or address.path

    async def attend(self, complaint: Callable[[], str | None] = lambda: None) -> None:
        """Every second, post the `complaint` if there is one, and read what is there."""
        while self._redis is not None:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    if text := complaint():
                        await self._redis.set(COMPLAINT, text, ex=ANSWER_SECONDS)
                    found = await self._redis.get(COMPLAINT)
                self.complaint, self.trouble = str(found) if found else None, None
            except (RedisError, OSError) as error:
                cause = str(error).rstrip(".") or "it does not answer"
                self.trouble = (
                    f"cannot use Redis at {self._place}: {cause}. "
                    "Start Redis, or correct ROMCERT_REDIS_URL."
                )
            await asyncio.sleep(1)
