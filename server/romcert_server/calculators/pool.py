"""The coordinator's calculators, and the budgets of memory and time that they keep to."""

import asyncio
import os
import pickle
import secrets
import shutil
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from romcert.errors import LimitExceeded
from romcert.processes import RESTING_BLAS
from romcert.wire.guard import INTERNAL_ERROR
from romcert.wire.problem import Problem
from romcert_server.calculators import memory
from romcert_server.calculators.parcels import IN_MEMORY, LENGTH, Order, Result, framed
from romcert_server.settings import Settings

Lane = Literal["predictions", "documents", "submissions"]
"""A request waits only for others of its own lane."""
WORTH_WAITING = 0.25
"""Seconds to wait for a busy calculator before another is started, which takes two."""
GRACE = 1.0
"""Seconds for which abandoned work may go on, since a new calculator would cost more."""
QUIET = 600.0
"""Seconds without a request, after which all but one give their memory back."""
GLANCE = 0.02
"""Seconds between two looks at their memory. A process can take some 50 MB meanwhile."""


class Calculator:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._watched: psutil.Process | None = None
        self.busy = False
        self.fate: str | None = None
        """Why it was ended, for the caller whose work it had."""

    @property
    def started(self) -> bool:
        return self._watched is not None

    @property
    def alive(self) -> bool:
        return self.fate is None and self._process.returncode is None

    @property
    def memory(self) -> int:
        return memory.taken(self._watched) if self._watched and self.alive else 0

    async def start(self) -> None:
        with suppress(EOFError, psutil.NoSuchProcess):
            self._watched = psutil.Process(await self._receive())

    async def ask(self, order: Order) -> Result | Problem:
        assert self._process.stdin is not None
        self._process.stdin.write(framed(order))
        try:
            outcome: Result | Problem = await self._receive()
        except EOFError:
            code = await self._process.wait()
            cause = f"The request's process ended with code {code}, perhaps out of memory."
            return Problem.of(LimitExceeded(self.fate or cause), 413)
        return outcome

    def end(self, fate: str = "The coordinator is stopping.") -> None:
        """With any compiler that it has started."""
        if not self.alive:
            return
        self.fate, family = fate, list[psutil.Process]()
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(self._process.pid).children(recursive=True)
        for kill in (self._process.kill, *(each.kill for each in family)):
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                kill()

    async def _receive(self) -> Any:
        assert self._process.stdout is not None
        read = self._process.stdout.readexactly
        return pickle.loads(await read(*LENGTH.unpack(await read(LENGTH.size))))


class Calculators:
    """One is kept ready, and more are started when requests overlap."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.request_seconds
        # The other half is for the coordinator itself, and for its own runner.
        self._memory = settings.request_memory or memory.allowed() // 2
        # One for each core and gigabyte, but two at least: one long prediction holds up no other.
        side_by_side = max(2, min(os.cpu_count() or 1, self._memory // 2**30, 8))
        widths: dict[Lane, int] = {"predictions": side_by_side, "documents": 2, "submissions": 1}
        self._lanes = {lane: asyncio.Semaphore(width) for lane, width in widths.items()}
        self._lives, self._all = set[asyncio.Task[None]](), set[Calculator]()
        self._idle = asyncio.LifoQueue[Calculator]()
        self._orders, self._ordered = 0, asyncio.Event()
        self._folder = settings.data.absolute() / "transfers"
        shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):  # on a full disk, small requests must still work
            self._folder.mkdir(mode=0o700)

    def scratch_path(self) -> Path:
        """For a file that its caller removes."""
        return self._folder / secrets.token_hex(8)

    async def run(self) -> None:
        """Until cancelled."""
        self._start()
        try:
            while True:
                await self._rest()
                await asyncio.sleep(GLANCE)
                self._keep_to_memory()
                if not self._orders:
                    self._ordered.clear()
        finally:
            for life in self._lives:
                life.cancel()
            await asyncio.gather(*self._lives, return_exceptions=True)

    async def compute(self, lane: Lane, order: Order) -> Result:
        """Cancelling this stops the work."""
        async with self._lanes[lane]:
            self._orders += 1
            self._ordered.set()
            try:
                outcome = await self._supervise(await self._take(), order)
            finally:
                self._orders -= 1
        if isinstance(outcome, Result):
            return outcome
        if outcome == INTERNAL_ERROR:
            raise RuntimeError("A calculator failed, and has logged why.")
        raise outcome.error()

    async def _rest(self) -> None:
        """Until there is an order."""
        with suppress(TimeoutError):
            async with asyncio.timeout(QUIET):
                await self._ordered.wait()
                return
        for spare in [each for each in self._all if each.alive and not each.busy][1:]:
            spare.end()
        await self._ordered.wait()

    async def _take(self) -> Calculator:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(WORTH_WAITING if self._lives else 0):
                    calculator = await self._idle.get()
                # One that could not start fails a request, which would otherwise wait for ever.
                if calculator.alive or not calculator.started:
                    return calculator
            if len(self._lives) < self._orders:
                self._start()

    async def _supervise(self, calculator: Calculator, order: Order) -> Result | Problem:
        calculator.busy, answer = True, asyncio.create_task(calculator.ask(order))
        try:
            await asyncio.wait([answer], timeout=self._seconds)
        except asyncio.CancelledError:
            await asyncio.wait([answer], timeout=GRACE)
            raise
        finally:
            calculator.busy = False
            if not answer.done():
                calculator.end(
                    f"The request took more than {self._seconds:g} s (ROMCERT_REQUEST_SECONDS). "
                    "Ask for less, or download the model and use it on your own machine."
                )
            elif calculator.alive and calculator.started:
                self._idle.put_nowait(calculator)
        return await answer

    def _keep_to_memory(self) -> None:
        """Idle ones go first, with the models that they have kept, and then the largest."""
        taken = {each: each.memory for each in self._all}
        while sum(taken.values()) > self._memory:
            chosen = max(taken, key=lambda each: (not each.busy, taken[each]))
            if size := taken.pop(chosen):
                chosen.end(
                    f"The request had taken {size / 1e6:,.0f} MB and wanted more. All requests "
                    f"together may take {self._memory / 1e6:,.0f} MB (ROMCERT_REQUEST_MEMORY)."
                )

    def _start(self) -> None:
        self._lives.add(life := asyncio.create_task(self._live(self.scratch_path())))
        life.add_done_callback(self._lives.discard)

    async def _live(self, scratch: Path) -> None:
        """Its temporary files go with it, however it ends."""
        with suppress(OSError):
            scratch.mkdir(parents=True)
        command = sys.executable, "-P", "-m", __package__
        env = {**RESTING_BLAS, **os.environ, "TMPDIR": str(scratch)}
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, env=env, limit=IN_MEMORY
        )
        self._all.add(calculator := Calculator(process))
        try:
            await calculator.start()
            self._idle.put_nowait(calculator)
            await process.wait()
        finally:
            self._all.discard(calculator)
            calculator.end()
            await process.wait()
            shutil.rmtree(scratch, ignore_errors=True)
