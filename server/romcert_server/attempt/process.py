"""The process that runs attempts, as its runner sees it."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress

import psutil

from romcert.processes import RESTING_BLAS
from romcert_server.attempt.messages import DONE


class AttemptProcess:
    def __init__(self, process: Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._echoes = 0

    @classmethod
    async def spawn(cls) -> "AttemptProcess":
        env = {**RESTING_BLAS, **os.environ}
        command = sys.executable, "-P", "-m", "romcert_server.attempt"
        return cls(await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=env))

    @property
    def ended(self) -> bool:
        return self._process.returncode is not None

    async def carry_out(self, order: dict[str, object]) -> bool:
        """Return whether it is ready for another order."""
        self._input.write(json.dumps(order).encode() + b"\n")
        async for line in self._output:
            if line.strip() == DONE:
                return True
            self._echoes += 1
        return False

    async def until_frozen(self, seconds: float, on_life: Callable[[], None]) -> None:
        """Return once it has neither echoed a line nor computed for so long.

        Linear algebra may keep it from echoing. A pause of this process does not count.
        """
        pause, still, last = min(seconds / 8, 0.5), 0.0, None
        while still < seconds:
            signs = self._echoes, self._cpu_seconds()
            if signs != last:
                on_life()
                self._input.write(b"\n")
                still, last = 0.0, signs
            await asyncio.sleep(pause)
            still += pause

    async def end(self) -> int:
        with suppress(ProcessLookupError):
            self._process.kill()
        with suppress(TimeoutError):  # one that waits for a lost disk cannot even die
            return await asyncio.wait_for(self._process.wait(), 5)
        return -1

    def _cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            own = psutil.Process(self._process.pid)
            # On Windows, a virtual environment's Python is only a launcher.
            family = [own, *own.children()] if os.name == "nt" else [own]
            return sum(sum(each.cpu_times()[:2]) for each in family)
        return 0.0
