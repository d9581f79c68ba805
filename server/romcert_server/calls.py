"""What the pool is asked, and the pieces of it that go into single requests."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import SolverError, SolverUnreachable
from romcert.wire.info import SolverInfo
from romcert_server.remote import RemoteWorker

BATCH_BYTES = 8 * 2**20
BATCH_SECONDS = 0.5
"""What a lost batch may cost, and how long a cancelled job may go on."""
RETRIES = 2
"""Of a learning query that the solver fails, in case a licence or a disk was briefly missing."""
LOST_CALLS = 8
"""A query that takes its worker down this often is the cause."""


@dataclass(frozen=True, eq=False)
class Call:
    """`on_answers` gets each batch as it arrives, also if a later one fails."""

    method: str
    states: Floats
    inputs: Matrix
    parameters: Parameters
    retries: int = 0
    on_answers: Callable[[slice, Matrix], None] = lambda *_: None

    @property
    def is_run(self) -> bool:
        """Each row starts from the answer before, and the first from `states`."""
        return self.method in ("rollout", "chain")


@dataclass(eq=False)
class Piece:
    call: Call
    answers: Matrix
    """Those of the whole call."""
    start: int
    stop: int
    lost: int = 0
    failed: int = 0

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def cut(self, info: SolverInfo, seconds_per_row: float | None, slots: int) -> "list[Piece]":
        """Shorten it to one request for this worker. Return the rest, if that can go at once."""
        call, stop = self.call, self.stop
        count = min(stop - self.start, info.max_batch or stop)
        if call.method != "rollout":  # cutting that restarts it, so only the worker's limit does
            share = -(-(stop - self.start) // slots)
            if call.is_run:
                share = count if info.chain else 1
            in_time = BATCH_SECONDS / seconds_per_row if seconds_per_row else 1
            count = max(1, int(min(count, share, in_time, BATCH_BYTES / (8 * info.state_size))))
        self.stop = self.start + count
        return [] if call.is_run else self._up_to(stop)

    def sequel(self) -> "list[Piece]":
        """The rest of a run, once this piece is answered."""
        return self._up_to(len(self.answers)) if self.call.is_run else []

    def ask(self, worker: RemoteWorker, info: SolverInfo) -> float:
        """Fill in its rows of the answers, and return the seconds that each took."""
        call, method, started = self.call, self.call.method, time.perf_counter()
        if not call.is_run:
            states = call.states[self.rows]
        else:
            states = self.answers[self.start - 1] if self.start else call.states
        if method == "chain" and not info.chain:
            method, states = "step", states[None]
        inputs = call.inputs[self.rows]
        self.answers[self.rows] = worker.call(method, info, states, inputs, call.parameters)
        return (time.perf_counter() - started) / len(inputs)

    def setback(self, error: SolverError | SolverUnreachable) -> Exception | None:
        """Count a failure. Return the error that ends the call, if there have been too many."""
        self.lost += isinstance(error, SolverUnreachable)
        self.failed += isinstance(error, SolverError)
        if self.lost >= LOST_CALLS:
            return SolverUnreachable(f"The same query was lost {self.lost} times. {error}")
        return error if self.failed > self.call.retries else None

    def _up_to(self, stop: int) -> "list[Piece]":
        return [Piece(self.call, self.answers, self.stop, stop)] if self.stop < stop else []
