"""Replicas of one solver, behind the `Solver` interface."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.errors import SolverError, SolverUnreachable
from romcert.wire.info import SolverInfo
from romcert_server.remote import RemoteWorker, disagreement
from romcert_server.replicas import Canary, Replica, SolverChanged, same_answers

BATCH_BYTES = 8 * 2**20
BATCH_SECONDS = 0.5
"""What a lost batch may cost, and how long a cancelled job may go on."""
FIRST_CONTACT = 20.0
"""Seconds to wait for a solver that has not answered yet."""
LOST_CALLS = 8
"""A query that takes its worker down this often is the cause."""

OnAnswers = Callable[[slice, Matrix], None]


@dataclass
class _Piece:
    rows: range
    lost: int = 0
    failed: int = 0


@dataclass(frozen=True, eq=False)
class _Call:
    method: str
    states: Floats
    inputs: Matrix
    parameters: Parameters
    answers: Matrix
    retries: int
    on_answers: OnAnswers
    waiting: deque[_Piece]


class Pool:
    """One caller at a time. `on_wait` hears why the pool is waiting, and None when it is not."""

    def __init__(
        self,
        workers: Sequence[RemoteWorker],
        patience: float = 0.0,
        on_wait: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        self.check_steps = 0
        """Steps spent on comparing replicas."""
        self._replicas = [Replica(worker) for worker in workers]
        self._patience, self._on_wait = patience, on_wait
        self._threads = ThreadPoolExecutor(4096)
        self._admissions: dict[Future[SolverInfo], Replica] = {}
        self._canary: Canary | None = None
        self._calls, self._trouble = 0, ""
        first = self._first_contact()
        self.info = first.model_copy(
            update={"concurrency": min(1024, first.concurrency * len(workers))}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for replica in self._replicas:
            replica.worker.close()

    def step(
        self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self.gather("step", states, inputs, parameters)

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        return self.gather("rhs", states, inputs, parameters)

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self.gather("rollout", state, inputs, parameters)

    def gather(
        self,
        method: str,
        states: Floats,
        inputs: Matrix,
        parameters: Parameters,
        *,
        retries: int = 0,
        on_answers: OnAnswers = lambda *_: None,
    ) -> Matrix:
        """All answers. `on_answers` gets each batch as it arrives, also if a later one fails."""
        answers, waiting = (
            np.empty((len(inputs), self.info.state_size)),
            deque([_Piece(range(len(inputs)))]),
        )
        call = _Call(method, states, inputs, parameters, answers, retries, on_answers, waiting)
        running: dict[Future[float], tuple[Replica, _Piece]] = {}
        errors, last_alive = list[Exception](), time.monotonic()
        while running or (waiting and len(inputs) and not errors):
            patient = bool(running) or time.monotonic() - last_alive <= self._patience
            if not errors:
                if patient:
                    self._admit_due()
                self._dispatch(call, running)
            if not (running or patient or self._admissions):
                raise SolverUnreachable(self._trouble)
            self._on_wait(None if running or not self._trouble else f"Waiting. {self._trouble}")
            working = bool(running)
            self._collect(call, running, errors)
            last_alive = time.monotonic() if working else last_alive
        if errors:
            raise errors[0]
        self._note(call)
        return answers

    def _first_contact(self) -> SolverInfo:
        deadline = time.monotonic() + min(self._patience, FIRST_CONTACT)
        while True:
            for replica in self._replicas:
                try:
                    replica.info = replica.worker.connect()
                except SolverUnreachable as error:
                    replica.failed()
                    self._trouble = str(error)
                else:
                    return replica.info
            if time.monotonic() >= deadline:
                raise SolverUnreachable(self._trouble)
            self._on_wait(f"Waiting. {self._trouble}")
            time.sleep(0.5)

    def _admit_due(self) -> None:
        """Further replicas wait for the second call, whose query is a general one to compare by."""
        for replica in self._replicas:
            serving = any(each.info for each in self._replicas) or self._admissions
            due = replica.info is None and not replica.busy and replica.retry_at <= time.monotonic()
            if due and (self._calls >= 2 or not serving):
                replica.busy += 1
                self._admissions[self._threads.submit(self._examine, replica.worker)] = replica

    def _examine(self, worker: RemoteWorker) -> SolverInfo:
        info, canary = worker.connect(), self._canary
        difference = disagreement(self.info, info)
        if difference is None and canary is not None:
            self.check_steps += 1
            again = worker.call(
                canary.method, info, canary.states, canary.inputs, canary.parameters
            )
            difference = None if same_answers(canary.answers, again) else "answer to the same query"
        if difference is not None:
            raise SolverChanged(
                f"The worker at {worker.url} differs in its {difference} from the solver that this "
                "job began with. Replicas must agree, and a solver must not change during a job."
            )
        return info

    def _dispatch(self, call: _Call, running: dict[Future[float], tuple[Replica, _Piece]]) -> None:
        up = [(replica, replica.info) for replica in self._replicas if replica.info]
        slots = sum(info.concurrency for _, info in up)
        for replica, info in up:
            while call.waiting and replica.busy < info.concurrency:
                if call.method == "rollout" and running:
                    return
                piece = call.waiting.popleft()
                count = self._batch(call, replica, info, math.ceil(len(piece.rows) / slots))
                if piece.rows[count:]:
                    call.waiting.appendleft(_Piece(piece.rows[count:]))
                piece.rows, replica.busy = piece.rows[:count], replica.busy + 1
                running[self._threads.submit(_ask, replica.worker, info, call, piece.rows)] = (
                    replica,
                    piece,
                )

    def _batch(self, call: _Call, replica: Replica, info: SolverInfo, share: int) -> int:
        most = info.max_batch or len(call.inputs)
        if call.method == "rollout":  # cutting a run restarts it, so only the worker's limit does
            return most
        in_time = BATCH_SECONDS / (replica.seconds_per_row or math.inf)
        return max(1, int(min(most, share, in_time, BATCH_BYTES / (8 * info.state_size))))

    def _collect(
        self,
        call: _Call,
        running: dict[Future[float], tuple[Replica, _Piece]],
        errors: list[Exception],
    ) -> None:
        pending: list[Future[Any]] = [*running, *self._admissions]
        if not pending:
            time.sleep(0.05)
        for future in wait(pending, 0.5, FIRST_COMPLETED).done:
            replica, piece = (
                running.pop(future) if future in running else (self._admissions.pop(future), None)
            )
            replica.busy -= 1
            try:
                result = future.result()
            except SolverUnreachable as error:
                replica.failed()
                self._trouble = str(error)
                errors += _requeue(call, piece, error)
            except SolverError as error:
                errors += _requeue(call, piece, error) if piece else [SolverChanged(str(error))]
            except SolverChanged as error:
                errors.append(error)
            else:
                if piece is None:
                    replica.info, self._trouble = result, ""
                    continue
                rows = slice(piece.rows.start, piece.rows.stop)
                replica.failures = 0
                if call.method != "rollout":
                    replica.seconds_per_row = result / len(piece.rows)
                call.on_answers(rows, call.answers[rows])

    def _note(self, call: _Call) -> None:
        if self._calls < 2 and call.method != "rollout" and len(call.inputs):
            states, inputs = call.states[-1:].copy(), call.inputs[-1:].copy()
            self._canary = Canary(
                call.method, states, inputs, dict(call.parameters), call.answers[-1:].copy()
            )
            self._calls += 1


def _ask(worker: RemoteWorker, info: SolverInfo, call: _Call, wanted: range) -> float:
    """Fill in these rows of the answers, and return the seconds that it took."""
    rows, started = slice(wanted.start, wanted.stop), time.perf_counter()
    if call.method == "rollout":
        states = call.answers[rows.start - 1] if rows.start else call.states
    else:
        states = call.states[rows]
    call.answers[rows] = worker.call(call.method, info, states, call.inputs[rows], call.parameters)
    return time.perf_counter() - started


def _requeue(call: _Call, piece: _Piece | None, error: Exception) -> list[Exception]:
    """Put a failed piece back, or return the error that ends the call."""
    if piece is None:
        return []
    piece.lost += isinstance(error, SolverUnreachable)
    piece.failed += isinstance(error, SolverError)
    if piece.lost >= LOST_CALLS:
        return [SolverUnreachable(f"The same query was lost {piece.lost} times. {error}")]
    if piece.failed > call.retries:
        return [error]
    call.waiting.appendleft(piece)
    return []
