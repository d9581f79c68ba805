"""A process that outlives the worker by a moment, and ends what the worker left behind.

No handler runs on SIGKILL, but the system closes a dead process's pipes. So the worker tells its
guardian through a pipe what there is to end, and the guardian acts when that pipe closes.
"""

import atexit
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

MARK = "ROMCERT_STARTED_BY"
"""A variable that all descendants inherit, also those that leave their parent and its session."""
COMMAND_SECONDS = 120
"""A scheduler's commands wait about a minute for a controller that is restarting."""

Kind = Literal["session", "command", "folder"]


class Guardian:
    """The worker's end of the pipe. The process starts when it is first needed."""

    def __init__(self) -> None:
        self._mark = os.urandom(8).hex()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """For a program that is about to start. From now on, the guardian would find it."""
        self._tell(b"")
        return self._mark + os.urandom(8).hex()

    @contextmanager
    def duty(self, kind: Kind, *words: str) -> Iterator[None]:
        """If this process dies meanwhile: kill this session, run this command, or remove this."""
        line = json.dumps([kind, *words]).encode() + b"\n"
        self._tell(b"+" + line)
        try:
            yield
        finally:
            self._tell(b"-" + line)

    def _tell(self, line: bytes) -> None:
        with self._lock, suppress(BrokenPipeError, ValueError):  # it was killed, or dismissed
            self._process = self._process or self._start()
            assert self._process.stdin is not None
            self._process.stdin.write(line)

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, self._mark],
            bufsize=0,
            env=os.environ | {MARK: ""},  # or the guardian of whatever started us would kill it
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # a signal to the worker's group must miss it
        )
        assert process.stdin is not None
        atexit.register(process.wait)
        atexit.register(process.stdin.close)
        if sys.platform != "win32":  # a fork of the worker would hold the pipe open
            os.register_at_fork(after_in_child=process.stdin.close)
        return process


guardian = Guardian()


def kill_marked(mark: str, sessions: Collection[int]) -> None:
    """Kill the processes whose mark starts so, and those of these sessions, which may have none."""
    import psutil

    def is_ours(process: psutil.Process) -> bool:
        in_session = sys.platform != "win32" and os.getsid(process.pid) in sessions
        return in_session or process.environ().get(MARK, "").startswith(mark)

    killed: set[int] = set()
    while True:  # one may fork just before it is killed
        count = len(killed)
        for pid in set(psutil.pids()) - killed - {0, os.getpid()}:
            with suppress(psutil.Error, OSError):
                if is_ours(process := psutil.Process(pid)):
                    process.kill()
                    killed.add(pid)
        if len(killed) == count:
            return


def _guard(mark: str) -> None:
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    lines: set[bytes] = set()
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            (lines.add if line.startswith(b"+") else lines.discard)(line[1:])
    duties = [json.loads(line) for line in lines]

    def of(wanted: Kind) -> list[list[str]]:
        return [words for kind, *words in duties if kind == wanted]

    # Programs first, since one of them may be submitting a job or writing into a folder.
    kill_marked(mark, [int(session) for (session,) in of("session")])
    for command in of("command"):
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, timeout=COMMAND_SECONDS, check=False)
    for (folder,) in of("folder"):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _guard(sys.argv[1])
