"""Which replicas may have work: those that are up, and have shown that they are the same solver."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from romcert.errors import SolverChanged, SolverError, SolverUnreachable
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.witnesses import Query, Witness, Witnesses
from romcert.retrying import Retries
from romcert.scratch import Table
from romcert.wire.info import SolverInfo
from romcert_server.remote import CONNECT_SECONDS, RemoteWorker, disagreement, identity
from romcert_server.replicas import Caller, Replica, WrongWorker
from romcert_server.watch import OVERDUE_SECONDS, Pace, Watch

T = TypeVar("T")
OTHER_ANSWER = "answer to the same query"
ONE_SOLVER = "Replicas must agree, and a solver must not change during a job."
LOOK_SECONDS = 0.5
"""Between two looks at the calls that are under way."""


@dataclass(eq=False)
class Task(Generic[T]):
    """What a thread is asking of a replica."""

    replica: Replica
    watch: Watch
    future: Future[T]
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def notice(self) -> str | None:
        return self.watch.notice(self.replica.worker.url)

    def end(self) -> None:
        self.watch.hang_up()
        self.replica.busy.discard(self.watch)


class Roster:
    def __init__(
        self,
        workers: Sequence[RemoteWorker],
        patience: float,
        on_wait: Callable[[str | None], None],
    ) -> None:
        self.replicas = [Replica(worker) for worker in workers]
        self.retries, self.witnesses = Retries(), Witnesses()
        self.check_steps = 0
        """Steps spent on asking answered queries again."""
        self.control: Witness | None = None
        """The first answered query. A replica that fails it is down."""
        self.admissions: dict[Task[SolverInfo], bool] = {}
        """Under way, and whether each has a telling answer to compare."""
        self.interrupted = False
        """A worker was lost with a query in its hands."""
        self.trouble, self.on_wait = "", on_wait
        self._threads, self.pace = ThreadPoolExecutor(4096), Pace(patience)
        self._comparable = False

    @property
    def up(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.info]

    @property
    def absence(self) -> str | None:
        """Why a replica is left out while others work."""
        trouble = next((each.trouble for each in self.replicas if each.trouble), None)
        return f"{trouble} The other replicas take its work." if trouble and self.up else None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for replica in self.replicas:
            for watch in replica.busy:
                watch.hang_up()
            replica.worker.close()

    def start(self, replica: Replica, work: Callable[[Watch], T]) -> Task[T]:
        replica.busy.add(watch := Watch(self.pace))
        return Task(replica, watch, self._threads.submit(work, watch))

    def caller(self, worker: RemoteWorker, info: SolverInfo, watch: Watch) -> Caller:
        def ask(call: Call) -> Table:
            query = call.states, call.inputs, call.parameters
            return worker.call(call.method, info, *query, watch, call.room(info.state_size))

        control = partial(self._ask_again, ask, self.control.query) if self.control else None
        return Caller(info, ask, control)

    def note(self, witness: Witness) -> None:
        self.control = self.control or witness.copy()
        self._comparable = self._comparable or witness.adds_to(self.control)
        self.witnesses.note(witness)

    def lose(self, replica: Replica, trouble: str) -> None:
        replica.failed(trouble)
        self.trouble = trouble
        if (up := self.up) and all(each.stand_in for each in up):
            up[0].stand_in = False

    def first_contact(self, patience: float, expected: dict[str, Any]) -> SolverInfo:
        """Of the first replica that answers. It must have the `expected` identity."""
        deadline = time.monotonic() + patience
        while True:
            errors: list[Exception] = []
            for replica in self.replicas:
                try:
                    info = self._describe(replica, hurry=replica is not self.replicas[-1])
                except (SolverUnreachable, SolverError) as error:
                    self.lose(replica, str(error))
                    errors.append(error)
                else:
                    self._recognise(replica, info, expected)
                    replica.info, replica.trouble = info, ""
                    return info
            if time.monotonic() >= deadline or all(isinstance(e, SolverError) for e in errors):
                raise errors[-1]
            self.on_wait(waiting(self.trouble))
            time.sleep(LOOK_SECONDS)

    def confirm_info(self, known: SolverInfo) -> None:
        for replica in self.up:
            with suppress(SolverUnreachable, SolverError):
                if difference := disagreement(known, self._describe(replica)):
                    raise SolverChanged(differs(f"The worker at {replica.worker.url}", difference))

    def admit_due(self, known: SolverInfo) -> None:
        """Further replicas wait for an answer away from the first state, to be compared by."""
        for replica in self.replicas:
            due = replica.info is None and not replica.busy and replica.retry_at <= time.monotonic()
            if due and (self._comparable or all(each.hangs for each in self._serving())):
                examine = partial(self._examine, replica.worker, known, [*self.witnesses])
                self.admissions[self.start(replica, examine)] = self._comparable

    def examined(self, task: Task[SolverInfo]) -> None:
        """Raises `WrongWorker`."""
        replica, compared = task.replica, self.admissions.pop(task)
        task.end()
        try:
            info = task.future.result()
        except (SolverUnreachable, SolverError) as error:
            self.lose(replica, str(error))
        else:
            replica.stand_in = not compared and bool(self.up)
            replica.info, replica.trouble, self.trouble = info, "", ""

    def _serving(self) -> Iterator[Replica]:
        yield from self.up
        yield from (task.replica for task in self.admissions)

    def _describe(self, replica: Replica, *, hurry: bool = False) -> SolverInfo:
        connect = replica.worker.connect
        task = self.start(replica, partial(connect, OVERDUE_SECONDS if hurry else CONNECT_SECONDS))
        while not wait([task.future], LOOK_SECONDS).done:
            if notice := task.notice:
                self.on_wait(notice)
        task.end()
        info = task.future.result()
        self.on_wait(None)
        return info

    def _recognise(self, replica: Replica, info: SolverInfo, expected: dict[str, Any]) -> None:
        found = identity(info)
        for key, value in expected.items():
            # Replicas may differ in their names, and a solver is known by that of the first.
            if found[key] != value and (key != "name" or replica is self.replicas[0]):
                raise WrongWorker(
                    f"The worker at {replica.worker.url} is not the solver that was added there: "
                    f"it has the {key} {found[key]!r}, not {value!r}. Start that solver again, or "
                    "add this one and submit a new job."
                )

    def _examine(
        self, worker: RemoteWorker, known: SolverInfo, witnesses: list[Witness], watch: Watch
    ) -> SolverInfo:
        info = worker.connect(watch=watch)
        caller = self.caller(worker, info, watch)
        if difference := disagreement(known, info) or self._lapse(caller, witnesses):
            raise WrongWorker(differs(f"The worker at {worker.url}", difference))
        return info

    def _lapse(self, caller: Caller, witnesses: list[Witness]) -> str:
        """What it does not repeat. While its solver is down, this raises."""
        if caller.control and not witnesses:
            caller.control()

        def ask(query: Query) -> Table:
            return self.retries.whole(partial(self._ask_again, caller.ask, query), caller.control)

        try:
            return "" if all(each.repeated_by(ask) for each in witnesses) else OTHER_ANSWER
        except SolverError:
            return "refusal of an answered query"

    def _ask_again(self, ask: Callable[[Call], Table], query: Query) -> Table:
        self.check_steps += len(query[2])
        return ask(Call(*query))


def waiting(trouble: str) -> str:
    return f"Waiting. {trouble} The job goes on once the worker is back."


def differs(subject: str, item: str) -> str:
    return f"{subject} differs in its {item} from the solver that this job began with. {ONE_SOLVER}"
