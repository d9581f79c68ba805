"""A Python solver in a child process.

A thread that hangs cannot be stopped, and one that holds the interpreter's lock would silence the
whole worker. A process can be killed and started again.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from subprocess import PIPE, TimeoutExpired
from typing import Any

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import SolverUnreachable
from romcert.scratch import MEMORY, NoRoom, Scratch, ScratchFile, Table, released_on_failure
from romcert.solver import WHOLE, Answering, Solver, answer_rows
from romcert.wire.info import SolverInfo
from romcert.wire.problem import Problem
from romcert_solvers import host
from romcert_solvers.adapters.base import Adapter
from romcert_solvers.adapters.function import PythonFunction
from romcert_solvers.adapters.launching import POLL_SECONDS, Launched, ending
from romcert_solvers.adapters.umbridge import UmBridge
from romcert_solvers.cancellation import report_queued, stop_if_abandoned
from romcert_solvers.host import Message
from romcert_solvers.loading import open_solver, read_adapter

GRACE = 2.0
"""Seconds for a cancelled call to end by itself. If the solver took longer to load, it gets that
long, since killing it would cost no less."""


def open_served(target: str, options: dict[str, Any], resources: ExitStack) -> Solver:
    """`open_solver`, for a worker. The other kinds can stop their calls, or cannot hang."""
    adapter, folder = read_adapter(target, options)
    if not isinstance(adapter, PythonFunction | UmBridge):
        return open_solver(target, options, resources)
    return HostedSolver(adapter, folder, resources)


class HostedSolver(Answering):
    def __init__(self, adapter: Adapter, folder: Path, resources: ExitStack) -> None:
        self._order, self._lock = pickle.dumps((adapter, folder)), threading.Lock()
        began, self._host = time.monotonic(), _Host(self._order)
        resources.callback(lambda: self._host.close())
        self._description = self._host.description()
        self._grace = max(GRACE, time.monotonic() - began)
        self.info = SolverInfo.model_validate_json(self._description)

    def answer(self, method: str, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in WHOLE:
            return self.record(method, states, inputs, values, MEMORY)[:]
        return self._ask(method, states, inputs, values, _Reply())[0]

    def record(
        self, method: str, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        run = scratch.empty(answer_rows(method, len(inputs)), self.info.state_size)
        with released_on_failure(run):
            self._ask(method, state, inputs, values, _Reply(run))
        return run

    def _ask(
        self, method: str, states: Floats, inputs: Matrix, values: Parameters, reply: "_Reply"
    ) -> list[Floats]:
        with self._live_host() as process:
            process.ask({"method": method, "values": dict(values)}, [states, inputs], reply)
            try:
                return process.outcome(reply)[1]
            finally:
                deadline = time.monotonic() + self._grace
                while not (process.retired or wait([reply], POLL_SECONDS).done):
                    process.retired |= time.monotonic() > deadline

    @contextmanager
    def _live_host(self) -> Iterator["_Host"]:
        """One that has hung takes no more calls, and is killed once nobody waits for it."""
        with self._lock:
            if self._host.retired or self._host.poll() is not None:
                self._host.retired = True
                self._dispose(self._host)
                self._host = _Host(self._order)
            process = self._host
            process.users += 1
        try:
            self._confirm(process)
            yield process
        finally:
            with self._lock:
                process.users -= 1
                self._dispose(process)

    def _confirm(self, process: "_Host") -> None:
        report_queued("It is loading its solver again.")
        description = process.description()
        report_queued(None)
        if description != self._description:
            process.retired = True
            raise SolverUnreachable("Its solver was edited since it started. Restart the worker.")

    def _dispose(self, process: "_Host") -> None:
        if process.retired and not process.users:
            process.end()


class _Reply(Future[Message]):
    """The states of a whole run go to `run` as they come, so that no pipe or queue fills up."""

    def __init__(self, run: Matrix | ScratchFile | None = None) -> None:
        super().__init__()
        self._run, self._problem = run, dict[str, Any]()

    def take(self, head: dict[str, Any], arrays: list[Floats]) -> None:
        if "row" not in head:
            self._run = None
            self.set_result((head | self._problem, arrays))
        elif self._run is not None:
            try:
                self._run[head["row"] : head["row"] + len(arrays[0])] = arrays[0]
            except NoRoom as lack:
                self._run, self._problem = None, host.failure(SolverUnreachable(str(lack)))
            except ValueError:  # its caller has left, and closed the file
                self._run = None


class _Host(Launched):
    def __init__(self, order: bytes) -> None:
        command = sys.executable, "-P", "-m", host.__name__
        super().__init__(command, Path.cwd(), os.environ, stdin=PIPE, stdout=PIPE)
        self.retired, self.users, self._ended = False, 0, False
        self._loaded, self._numbers = _Reply(), count(1)
        self._expected = {0: self._loaded}
        # Only this thread may block on a full pipe, so that callers can still leave.
        self._outbox = SimpleQueue[Message | None]()
        threading.Thread(target=self._write, args=[order], daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    def description(self) -> str:
        return str(self.outcome(self._loaded)[0]["info"])

    def ask(self, head: dict[str, Any], arrays: list[Floats], reply: _Reply) -> None:
        self._expected[number := next(self._numbers)] = reply
        self._outbox.put((head | {"number": number}, arrays))

    def outcome(self, reply: Future[Message]) -> Message:
        while not wait([reply], POLL_SECONDS).done:
            stop_if_abandoned()
            if self.poll() is not None and not wait([reply], POLL_SECONDS).done:
                self.retired = True
                raise SolverUnreachable(f"The solver's process {ending(self.returncode)}.")
        head, arrays = reply.result()
        if "problem" in head:
            raise Problem(**head["problem"]).error()
        return head, arrays

    def close(self) -> None:
        """Let the solver clean up, if it is idle."""
        self.retired = True
        self._outbox.put(None)
        with suppress(TimeoutExpired):
            self.wait(0 if self._expected else GRACE)
        self.end()

    def end(self) -> None:
        self._outbox.put(None)
        if not self._ended:  # by now, its number may be another process's
            self._ended = True
            super().end()

    def _write(self, order: bytes) -> None:
        assert self.stdin is not None
        with suppress(OSError), self.stdin:
            self.stdin.write(order)
            self.stdin.flush()
            while message := self._outbox.get():
                host.send(self.stdin, *message)

    def _read(self) -> None:
        assert self.stdout is not None
        with self.stdout:
            for head, arrays in host.received(self.stdout):
                find = self._expected.__getitem__ if "row" in head else self._expected.pop
                find(head["number"]).take(head, arrays)
