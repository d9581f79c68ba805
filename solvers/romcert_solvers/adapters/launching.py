"""Start outside programs, and end them together with all that they started."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from romcert.errors import SolverError
from romcert_solvers.cancellation import stop_if_abandoned
from romcert_solvers.guardian import MARK, guardian, kill_marked

LOG = "romcert.log"
"""In a call's folder: both output streams of its program."""
TAIL_LINES = 12
POLL_SECONDS = 0.1
"""Between two looks at the clock, and at whether the caller is still there."""


class Launched(subprocess.Popen[bytes]):
    """A program in a session of its own, with no shell, and without romcert's own secrets.

    None in `env` takes a variable away. If this process dies, the guardian ends the program.
    """

    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str | None], **streams: Any
    ) -> None:
        self._mark, self._watched = guardian.new_mark(), ExitStack()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("ROMCERT_")}
        merged = {**inherited, "PWD": str(folder), **env, MARK: self._mark}
        given = {name: value for name, value in merged.items() if value is not None}
        try:
            super().__init__(command, cwd=folder, env=given, start_new_session=True, **streams)
        except (OSError, ValueError) as error:
            advice = _how_to_find(command[0], folder) if type(error) is FileNotFoundError else ""
            raise SolverError(f"Cannot start {command[0]!r}: {error}.{advice}") from None
        self._watched.enter_context(guardian.duty("session", str(self.pid)))

    def finish(self, timeout: float) -> int:
        """Wait for its exit code."""
        # Popen.wait with a timeout sleeps in growing steps, which would add to every call.
        waiter = threading.Thread(target=self.wait)
        deadline = time.monotonic() + timeout
        waiter.start()
        try:
            while waiter.is_alive():
                stop_if_abandoned()
                if time.monotonic() > deadline:
                    raise overdue(timeout)
                waiter.join(POLL_SECONDS)
        finally:
            self.end()
        return self.returncode

    def end(self) -> None:
        """Kill its group and, if it is cut short, all its other descendants.

        A daemon that a finished program leaves, such as a licence client, may serve other calls.
        It ends with the worker.
        """
        with self._watched:
            if self.poll() is None:
                kill_marked(self._mark, [self.pid])
                self.kill()
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
            self.wait()


def overdue(timeout: float) -> SolverError:
    return SolverError(f"The program ran past its timeout of {timeout:g} s.")


def ending(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed: {signal.strsignal(-code)}"


def tail(log: str) -> str:
    lines = [line[:300] for line in log[-20_000:].splitlines() if line.strip()][-TAIL_LINES:]
    return "\n    ".join(["Its log ends:", *lines]) if lines else "Its log is empty."


def _how_to_find(program: str, folder: Path) -> str:
    if (folder / program).is_file():
        if "/" not in program:
            return f" For the one in the call's folder, write './{program}'."
        return " It exists, so the interpreter that its first line names may not."
    if " " in program:
        return " No shell reads it: make each argument an item of the list `command`."
    if "/" in program and not Path(program).is_absolute():
        return " Give its full path or, if each call has a folder of its own, list it in `files`."
    return " Put it on the PATH, or give its full path in the worker file."
