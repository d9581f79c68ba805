"""Replicas of one solver, behind the `Solver` interface."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Matrix, Parameters, Vector
from romcert.errors import SolverError, SolverUnreachable
from romcert.wire.info import SolverInfo
from romcert_server.calls import Call, Piece
from romcert_server.remote import RemoteWorker, disagreement
from romcert_server.replicas import Canary, Replica, SolverChanged, repeats

FIRST_CONTACT = 20.0
"""Seconds to wait for a solver that has not answered yet."""


@dataclass(eq=False)
class _Work:
    waiting: deque[Piece]
    running: dict[Future[float], tuple[Replica, Piece]] = field(default_factory=dict)
    errors: list[Exception] = field(default_factory=list)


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
        return self.gather(Call("step", states, inputs, parameters))[0]

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        return self.gather(Call("rhs", states, inputs, parameters))[0]

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self.gather(Call("rollout", state, inputs, parameters))[0]

    def gather(self, *calls: Call) -> list[Matrix]:
        """The answers to each call. The calls share the replicas."""
        answers = [np.empty((len(call.inputs), self.info.state_size)) for call in calls]
        pieces = (
            Piece(call, rows, 0, len(rows)) for call, rows in zip(calls, answers, strict=True)
        )
        work, last_alive = _Work(deque(each for each in pieces if each.stop)), time.monotonic()
        while work.running or (work.waiting and not work.errors):
            patient = bool(work.running) or time.monotonic() - last_alive <= self._patience
            if not work.errors:
                if patient:
                    self._admit_due()
                self._dispatch(work)
            working = bool(work.running)
            if not (working or patient or self._admissions):
                raise SolverUnreachable(self._trouble)
            self._on_wait(None if working or not self._trouble else f"Waiting. {self._trouble}")
            self._collect(work)
            last_alive = time.monotonic() if working else last_alive
        if work.errors:
            raise work.errors[0]
        for call, rows in zip(calls, answers, strict=True):
            self._note(call, rows)
        return answers

    def still_answers(self) -> bool:
        """Whether the solver answers a query that it answered earlier in this job."""
        if (canary := self._canary) is None:
            return False
        self.check_steps += 1
        with suppress(SolverError):
            self.gather(Call(canary.method, canary.states, canary.inputs, canary.parameters))
            return True
        return False

    def _first_contact(self) -> SolverInfo:
        deadline = time.monotonic() + min(self._patience, FIRST_CONTACT)
        while True:
            for replica in self._replicas:
                try:
                    replica.info = replica.worker.connect()
                except SolverUnreachable as error:
                    self._lose(replica, error)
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

        def ask(query: Canary) -> Matrix:
            self.check_steps += 1
            return worker.call(query.method, info, query.states, query.inputs, query.parameters)

        difference = disagreement(self.info, info)
        if not difference and canary and not repeats(lambda: ask(canary), canary.answers):
            difference = "answer to the same query"
        if difference is not None:
            raise SolverChanged(
                f"The worker at {worker.url} differs in its {difference} from the solver that this "
                "job began with. Replicas must agree, and a solver must not change during a job."
            )
        return info

    def _dispatch(self, work: _Work) -> None:
        up = [(replica, replica.info) for replica in self._replicas if replica.info]
        slots = sum(info.concurrency for _, info in up)
        for replica, info in up:
            while work.waiting and replica.busy < info.concurrency:
                piece = work.waiting.popleft()
                work.waiting.extendleft(piece.cut(info, replica.seconds_per_row, slots))
                replica.busy += 1
                work.running[self._threads.submit(piece.ask, replica.worker, info)] = replica, piece

    def _collect(self, work: _Work) -> None:
        pending: list[Future[Any]] = [*work.running, *self._admissions]
        if not pending:
            time.sleep(0.05)
        for future in wait(pending, 0.5, FIRST_COMPLETED).done:
            if future in work.running:
                self._answered(future, work)
            else:
                self._examined(future, work)

    def _answered(self, future: Future[float], work: _Work) -> None:
        replica, piece = work.running.pop(future)
        replica.busy -= 1
        try:
            seconds = future.result()
        except (SolverUnreachable, SolverError) as error:
            if isinstance(error, SolverUnreachable):
                self._lose(replica, error)
            if fatal := piece.setback(error):
                work.errors.append(fatal)
            work.waiting.appendleft(piece)
            return
        replica.failures = 0
        if piece.call.method != "rollout":
            replica.seconds_per_row = seconds
        work.waiting.extendleft(piece.sequel())
        piece.call.on_answers(piece.rows, piece.answers[piece.rows])

    def _examined(self, future: Future[SolverInfo], work: _Work) -> None:
        replica = self._admissions.pop(future)
        replica.busy -= 1
        try:
            replica.info, self._trouble = future.result(), ""
        except (SolverUnreachable, SolverError) as error:
            self._lose(replica, error)
        except SolverChanged as error:
            work.errors.append(error)

    def _lose(self, replica: Replica, error: Exception) -> None:
        replica.failed()
        self._trouble = str(error)

    def _note(self, call: Call, answers: Matrix) -> None:
        if self._calls < 2 and not call.is_run and len(answers):
            states, inputs = call.states[-1:].copy(), call.inputs[-1:].copy()
            values = dict(call.parameters)
            self._canary = Canary(call.method, states, inputs, values, answers[-1:].copy())
            self._calls += 1
