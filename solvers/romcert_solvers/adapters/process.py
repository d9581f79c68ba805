"""A program that starts once, and answers each line on its input with a line on its output."""

import os
import queue
import selectors
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import Field, PositiveFloat

from romcert.arrays import Vector
from romcert.errors import InvalidInput, SolverError
from romcert.function_solvers import FunctionSolver
from romcert.solver import Solver
from romcert_solvers.adapters import fortran_text
from romcert_solvers.adapters.base import Adapter
from romcert_solvers.adapters.launching import POLL_SECONDS, TAIL_LINES, Launched, ending, tail
from romcert_solvers.cancellation import stop_if_abandoned


class Resident(Adapter):
    """What a persistent program and a shared library have in common."""

    state_size: int = Field(ge=1)
    input_size: int = Field(ge=0)
    dt: PositiveFloat
    env: dict[str, str] = {}
    timeout: PositiveFloat = 3600

    def serve(
        self, command: list[str], folder: Path, resources: ExitStack, sources: list[Path]
    ) -> Solver:
        order = sorted(self.parameters)
        idle: queue.LifoQueue[Conversation] = queue.LifoQueue()
        for _ in range(self.concurrency):
            idle.put(each := Conversation(command, folder, self.env, self.timeout))
            resources.callback(each.stop)

        def step(x: Vector, u: Vector, /, **parameters: float) -> Vector:
            values = [*x.tolist(), *u.tolist(), *(parameters[name] for name in order)]
            conversation = idle.get()
            try:
                return conversation.ask(values, len(x))
            finally:
                idle.put(conversation)

        return FunctionSolver(step, **self.described(folder, self.state_size, sources))


class Process(Resident):
    command: list[str] = Field(min_length=1)

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        # A long word is a script itself, and too long to look up as a file name.
        named = (folder / word for word in self.command if len(word) < 200)
        return self.serve(self.command, folder, resources, list(filter(Path.is_file, named)))


class Crashed(SolverError):
    """The program ended without an answer."""


class Conversation:
    """One copy of the program. After any failure it is replaced, so no late answer is mistaken."""

    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float
    ) -> None:
        self._command, self._folder, self._env, self._timeout = command, folder, env, timeout
        self._process: Launched | None = None
        self._log: deque[str] = deque(maxlen=TAIL_LINES)

    def ask(self, values: list[float], size: int) -> Vector:
        line = " ".join(map(repr, values)).encode() + b"\n"
        if self._process is not None:
            with suppress(Crashed):  # it may have died of old age, or of an earlier query
                return self._attempt(line, size)
        return self._attempt(line, size)

    def stop(self) -> None:
        if (process := self._process) is not None:
            self._process = None
            process.end()
            with suppress(OSError), process:
                pass

    def _attempt(self, line: bytes, size: int) -> Vector:
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            self._process = Launched(self._command, self._folder, self._env, **pipes)
            self._log.clear()
        try:
            answer = fortran_text.numbers(self._exchange(self._process, line, 2**20 + 64 * size))
            if len(answer) != size:
                raise SolverError(
                    f"The program answered {len(answer)} values for a state of {size}."
                )
        except SolverError as error:
            self.stop()
            log = tail("\n".join(self._log))
            raise type(error)(f"{error} {log}") from None
        return answer

    def _exchange(self, process: Launched, line: bytes, longest: int) -> str:
        """Write and read at once, since either pipe can fill up while the other waits."""
        if sys.platform == "win32":
            raise InvalidInput("A `process` or `library` worker needs Linux or macOS.")
        stdin, stdout, stderr = (
            each.fileno() for each in (process.stdin, process.stdout, process.stderr) if each
        )
        os.set_blocking(stdin, False)
        unsent, unread, deadline = memoryview(line), bytearray(), time.monotonic() + self._timeout
        with selectors.DefaultSelector() as pipes:
            pipes.register(stdin, selectors.EVENT_WRITE)
            pipes.register(stdout, selectors.EVENT_READ)
            pipes.register(stderr, selectors.EVENT_READ)
            while stdout in pipes.get_map() or (
                stderr in pipes.get_map() and pipes.select(POLL_SECONDS)
            ):
                stop_if_abandoned()
                if time.monotonic() > deadline or len(unread) > longest:
                    raise SolverError(
                        f"The program gave no answer within its timeout of {self._timeout:g} s. "
                        "It must print a line that starts with '=', and flush its output."
                    )
                for key, _ in pipes.select(POLL_SECONDS):
                    if key.fd == stdin:
                        unsent = _send(stdin, unsent)
                        more = bool(unsent)
                    else:
                        piece = os.read(key.fd, 2**20)
                        more = bool(piece)
                        if key.fd == stderr:
                            self._log.extend(piece.decode(errors="replace").splitlines())
                        elif (answer := self._take(unread, piece)) is not None:
                            return answer
                    if not more:
                        pipes.unregister(key.fd)
        self._log.append(unread.decode(errors="replace"))
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        raise Crashed(f"The program {ending(process.returncode or 0)} without an answer.")

    def _take(self, unread: bytearray, piece: bytes) -> str | None:
        """The answer, if `piece` completes it. Other whole lines go to the log."""
        unread += piece
        if b"\n" not in piece:
            return None
        *lines, rest = unread.decode("latin-1").split("\n")
        unread[:] = rest.encode("latin-1")
        answers = [line.lstrip()[1:] for line in lines if _is_answer(line)]
        self._log.extend(line for line in lines if not _is_answer(line))
        return answers[0] if answers else None


def _is_answer(line: str) -> bool:
    """A banner of equals signs is not one."""
    return line.lstrip().startswith("=") and fortran_text.starts_with_number(line.lstrip()[1:])


def _send(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:
        return unsent[:0]
