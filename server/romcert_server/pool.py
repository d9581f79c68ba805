"""Replicas of one solver, behind the `Solver` interface."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import InvalidInput, SolverChanged, SolverError, SolverUnreachable
from romcert.retrying import PATIENCE, Ask, Retries
from romcert.solver import NO_ROW, Answering, Method
from romcert.wire.info import SolverInfo
from romcert_server.calls import LOST_CALLS, Call, Piece
from romcert_server.remote import RemoteWorker, disagreement
from romcert_server.replicas import Replica, WrongWorker
from romcert_server.witnesses import Query, Witness, Witnesses

OTHER_ANSWER = "answer to the same query"
ONE_SOLVER = "Replicas must agree, and a solver must not change during a job."


@dataclass(eq=False)
class _Work:
    waiting: deque[Piece]
    running: dict[Future[float], tuple[Replica, Piece]] = field(default_factory=dict)
    errors: list[Exception] = field(default_factory=list)


class Pool(Answering):
    """One caller at a time. `on_wait` hears why the pool is waiting, and None when it is not.

    It waits `patience` seconds while no replica answers, and `first_patience` for one to be there.
    """

    def __init__(
        self,
        workers: Sequence[RemoteWorker],
        patience: float = PATIENCE,
        first_patience: float = 0.0,
        on_wait: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        self.check_steps = 0
        """Steps spent on asking answered queries again."""
        self.control: Witness | None = None
        """The first answered query. A replica that fails it is down."""
        self.interrupted = False
        """A worker was lost with a query in its hands."""
        self._replicas = [Replica(worker) for worker in workers]
        self._patience, self._on_wait = patience, on_wait
        self._threads = ThreadPoolExecutor(4096)
        self._admissions: dict[Future[SolverInfo], Replica] = {}
        self._retries, self._witnesses = Retries(), Witnesses()
        self._comparable, self._trouble = False, ""
        first = self._first_contact(first_patience)
        self.info = first.model_copy(
            update={"concurrency": min(1024, first.concurrency * len(workers))}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for replica in self._replicas:
            replica.worker.close()

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        return self.gather(Call(method, states, inputs, values))[0]

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        return np.vstack(self.gather(*(Call("solve", NO_ROW, NO_ROW, values) for values in sets)))

    def gather(self, *calls: Call) -> list[Matrix]:
        """The answers to each call. The calls share the replicas."""
        for call in calls:
            if (call.method if call.method in ("run", "solve") else "step") != self.info.methods[0]:
                raise InvalidInput(self.info.lacks(call.method))
        answers = [np.empty((call.rows, self.info.state_size)) for call in calls]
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
            # The caller may go on after a rejection, so that must not hide anything worse.
            raise min(work.errors, key=lambda error: isinstance(error, SolverError))
        return answers

    def repeats(self, witness: Witness) -> bool:
        """Whether the solver still gives this answer."""

        def ask(query: Query) -> Matrix:
            self.check_steps += len((call := Call(*query)).inputs)
            return self.gather(call)[0]

        with suppress(SolverError):
            return witness.repeated_by(ask)
        return False

    def confirm_info(self) -> None:
        """Raise `SolverChanged` if a worker now announces another solver. This costs no step."""
        for worker in [each.worker for each in self._replicas if each.info]:
            with suppress(SolverUnreachable, SolverError):
                if difference := disagreement(self.info, worker.connect()):
                    raise SolverChanged(_differs(f"The worker at {worker.url}", difference))

    def confirm(self) -> None:
        """Raise `SolverChanged` if the solver was swapped between two calls, so that none failed.

        Answers count only roughly here, since an iteration that starts from the call before
        would differ. The job's own last check is the exact one.
        """
        self.confirm_info()
        if not all(self.repeats(each.roughly()) for each in self._witnesses):
            raise SolverChanged(_differs("The solver now", OTHER_ANSWER))

    def _first_contact(self, patience: float) -> SolverInfo:
        deadline = time.monotonic() + patience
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
        """Further replicas wait for an answer away from the first state, to be compared by."""
        for replica in self._replicas:
            serving = any(each.info for each in self._replicas) or self._admissions
            due = replica.info is None and not replica.busy and replica.retry_at <= time.monotonic()
            if due and (self._comparable or not serving):
                replica.busy += 1
                admission = self._threads.submit(self._examine, replica.worker, [*self._witnesses])
                self._admissions[admission] = replica

    def _examine(self, worker: RemoteWorker, witnesses: list[Witness]) -> SolverInfo:
        info = worker.connect()
        if difference := disagreement(self.info, info) or self._lapse(worker, info, witnesses):
            raise WrongWorker(_differs(f"The worker at {worker.url}", difference))
        return info

    def _lapse(self, worker: RemoteWorker, info: SolverInfo, witnesses: list[Witness]) -> str:
        """What it does not repeat. While its solver is down, this raises."""
        control = self._control(worker, info)
        if control and not witnesses:
            control()

        def ask(query: Query) -> Matrix:
            return self._retries.whole(partial(self._ask, worker, info, query), control)

        try:
            return "" if all(each.repeated_by(ask) for each in witnesses) else OTHER_ANSWER
        except SolverError:
            return "refusal of an answered query"

    def _control(self, worker: RemoteWorker, info: SolverInfo) -> Ask | None:
        if self.control is None:
            return None
        return partial(self._ask, worker, info, self.control.query)

    def _ask(self, worker: RemoteWorker, info: SolverInfo, query: Query) -> Matrix:
        method, states, inputs, values = query
        self.check_steps += len(inputs)
        return worker.call(method, info, states, inputs, values)

    def _dispatch(self, work: _Work) -> None:
        up = [(replica, replica.info) for replica in self._replicas if replica.info]
        slots = sum(info.concurrency for _, info in up)
        for replica, info in up:
            while work.waiting and replica.busy < info.concurrency:
                piece = work.waiting.popleft()
                work.waiting.extendleft(piece.cut(info, replica.seconds_per_row, slots))
                replica.busy += 1
                how = replica.worker, info, self._retries, self._control(replica.worker, info)
                work.running[self._threads.submit(piece.ask, *how)] = replica, piece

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
        except SolverError as rejection:
            work.errors.append(rejection)
            return
        except SolverUnreachable as error:
            self._lose(replica, error)
            self.interrupted = True
            piece.lost += 1
            if piece.lost >= LOST_CALLS:
                lost = f"The same query was lost {piece.lost} times. {error}"
                work.errors.append(SolverUnreachable(lost))
            work.waiting.appendleft(piece)
            return
        self._note(piece.witness())
        replica.failures = 0
        if not piece.call.is_whole:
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
        except WrongWorker as error:
            work.errors.append(error)

    def _lose(self, replica: Replica, error: Exception) -> None:
        replica.failed()
        self._trouble = str(error)

    def _note(self, witness: Witness) -> None:
        self.control = self.control or witness.copy()
        self._comparable = self._comparable or witness.adds_to(self.control)
        self._witnesses.note(witness)


def _differs(subject: str, item: str) -> str:
    return f"{subject} differs in its {item} from the solver that this job began with. {ONE_SOLVER}"
