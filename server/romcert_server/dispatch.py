"""Which waiting jobs go on the queue, and what the others are told."""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count

from docket import Docket

from romcert.wire.api import JobRecord, StorageFull
from romcert_server import logs
from romcert_server.attempt.messages import Greeting
from romcert_server.queue import ANSWER_SECONDS, SPARE, TASK, USUAL, Noticeboard, open_docket
from romcert_server.store.jobs import Jobs, Turn

ABSENT = 5
"""Rounds, of a second each, after which a runner that has not greeted is gone."""
REMIND = 2
"""Rounds after which a ticket is offered again. The queue may have lost it, or a stuck runner
may hold it."""
COPIES = 64
"""Of one ticket on the queue, at most."""
SETTLED = 3
"""Rounds for which a reason must hold to be shown. Runners need one or two to find a restarted
coordinator."""
NO_RUNNER = (
    "No runner is there to take it. Start `romcert runner` with this coordinator's ROMCERT_URL, "
    "ROMCERT_TOKEN and ROMCERT_REDIS_URL."
)
NOT_TAKEN = (
    "A runner has a free slot, but does not get the job. Check that it has the coordinator's "
    "ROMCERT_REDIS_URL, and that Redis takes writes."
)
BUSY = "It waits for a free slot. For more at once, raise ROMCERT_SLOTS or start more runners."


def next_turns(
    waiting: Sequence[Turn], running: Sequence[Turn], slots: int, served: Mapping[str | None, int]
) -> dict[str, list[str]]:
    """The tickets to offer, each with its queues.

    The solver with the fewest running jobs goes first, and then the one `served` longest ago. If
    one has every slot, a job of another gets a spare one: stopping a job would waste its calls.
    """
    holders = Counter(turn.solver for turn in running)
    places, ranks = holders.copy(), {}
    for turn in waiting:
        ranks[turn] = places[turn.solver], served.get(turn.solver, -1)
        places[turn.solver] += 1
    ranked = sorted(waiting, key=ranks.__getitem__)
    if slots > len(running):
        return {turn.ticket: [USUAL] for turn in ranked[: slots - len(running)]}
    if slots and len(holders) == 1 and ranked and ranked[0].solver not in holders:
        return {ranked[0].ticket: [SPARE, USUAL]}  # the holder may be in the spare slot itself
    return {}


class Dispatcher:
    """It counts rounds, not seconds: a pause of the coordinator is no runner's fault."""

    def __init__(self, jobs: Jobs, redis_url: str | None) -> None:
        self._jobs, self._redis_url, self._board = jobs, redis_url, Noticeboard(redis_url)
        self._round, self._clock, self._news = 0, count(), asyncio.Event()
        self._runners: dict[str, tuple[Greeting, int]] = {}
        self._served: dict[str | None, int] = {}
        self._running: set[str] = set()
        self._due: dict[str, int] = {}
        """The round since which each ticket is on offer."""

    async def run(self) -> None:
        await asyncio.gather(self._board.attend(), self._offer(), self._explain())

    def greet(self, runner: Greeting) -> None:
        if runner.name not in self._runners:
            self._news.set()
        self._runners[runner.name] = runner, self._round

    def note(self, job: JobRecord) -> None:
        """A change to a job."""
        if job.state != "running":
            self._running.discard(job.id)
        elif job.id in self._running:
            return
        else:
            self._running.add(job.id)
            self._served[job.solver] = next(self._clock)
        self._news.set()

    @property
    def _present(self) -> list[Greeting]:
        return [runner for runner, _ in self._runners.values()]

    @property
    def _slots(self) -> int:
        return sum(runner.slots for runner in self._present if not runner.trouble)

    async def _offer(self) -> None:
        while True:
            try:
                async with (
                    open_docket(USUAL, self._redis_url) as usual,
                    open_docket(SPARE, self._redis_url) as spare,
                ):
                    await self._offer_on({USUAL: usual, SPARE: spare})
            except Exception as error:
                logs.event("queue unreachable", logging.WARNING, cause=type(error).__name__)
                await asyncio.sleep(1)

    async def _offer_on(self, queues: Mapping[str, Docket]) -> None:
        offered: set[tuple[str, str, int]] = set()
        while True:
            self._news.clear()
            waiting, running = await asyncio.to_thread(self._jobs.turns)
            turns = next_turns(waiting, running, self._slots, self._served)
            self._due = {ticket: self._due.get(ticket, self._round) for ticket in turns}
            offers = [
                (queue, ticket, (self._round - self._due[ticket]) // REMIND % COPIES)
                for ticket in turns
                for queue in turns[ticket]
            ]
            for queue, ticket, copy in (each for each in offers if each not in offered):
                async with asyncio.timeout(ANSWER_SECONDS):
                    await queues[queue].add(TASK, key=f"{ticket}-{copy}")(ticket)
            offered = set(offers)
            await self._news.wait()

    async def _explain(self) -> None:
        reason, since = BUSY, 0
        while True:
            await asyncio.sleep(1)
            self._round += 1
            self._runners = {
                name: seen for name, seen in self._runners.items() if self._round - seen[1] < ABSENT
            }
            self._news.set()
            if (now := self._reason()) != reason:
                reason, since = now, self._round
            if self._round - since >= SETTLED - 1:
                spared = {ticket for ticket in self._due if not self._is_overlooked(ticket)}
                with suppress(StorageFull):
                    await asyncio.to_thread(self._jobs.explain_waiting, reason, spared)

    def _is_overlooked(self, ticket: str) -> bool:
        return self._round - self._due[ticket] > 2 * REMIND

    def _reason(self) -> str:
        if self._board.trouble:
            return f"The coordinator {self._board.trouble}"
        troubles = [self._board.complaint, *(runner.trouble for runner in self._present)]
        trouble = next(filter(None, troubles), "")
        if not self._slots:
            return trouble or NO_RUNNER
        return (
            f"{NOT_TAKEN if any(map(self._is_overlooked, self._due)) else BUSY} {trouble}".strip()
        )
