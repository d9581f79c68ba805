"""Replicas of one solver, behind the `Solver` interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import InvalidInput, SolverChanged, SolverError
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.witnesses import Query, Witness
from romcert.retrying import PATIENCE
from romcert.scratch import MEMORY, Scratch, Table
from romcert.solver import NO_ROW, Answering, Method
from romcert_server.calls import Piece
from romcert_server.gathering import Gathering
from romcert_server.remote import RemoteWorker
from romcert_server.roster import OTHER_ANSWER, Roster, differs


class Pool(Answering):
    """One caller at a time. `on_wait` hears why the pool is waiting, and None when it is not.

    It waits `patience` seconds while no replica answers, and `first_patience` for one to be there.
    That one must have the `expected` identity.
    """

    def __init__(
        self,
        workers: Sequence[RemoteWorker],
        patience: float = PATIENCE,
        first_patience: float = 0.0,
        on_wait: Callable[[str | None], None] = lambda _: None,
        expected: dict[str, Any] | None = None,
    ) -> None:
        self.roster, self._patience = Roster(workers, patience, on_wait), patience
        try:
            first = self.roster.first_contact(first_patience, expected or {})
        except BaseException:
            self.roster.close()
            raise
        self.info = first.model_copy(
            update={"concurrency": min(1024, first.concurrency * len(workers))}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.roster.close()

    @property
    def check_steps(self) -> int:
        return self.roster.check_steps

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        return self.gather(Call(method, states, inputs, values, scratch=MEMORY))[0][:]

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        return self.gather(Call(method, state, inputs, values, scratch=scratch))[0]

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        calls = (Call("solve", NO_ROW, NO_ROW, values) for values in sets)
        return np.vstack([each[:] for each in self.gather(*calls)])

    def gather(self, *calls: Call) -> list[Table]:
        """The answers to each call. The calls share the replicas."""
        for call in calls:
            if (call.method if call.method in ("run", "solve") else "step") != self.info.methods[0]:
                raise InvalidInput(self.info.lacks(call.method))
        size = self.info.state_size
        pieces = [
            Piece(call, call.room(size).empty(call.rows, size), 0, call.rows) for call in calls
        ]
        Gathering(self.roster, [each for each in pieces if each.stop]).run(
            self.info, self._patience
        )
        return [each.answers for each in pieces]

    def repeats(self, witness: Witness) -> bool:
        """Whether the solver still gives this answer."""

        def ask(query: Query) -> Table:
            self.roster.check_steps += len((call := Call(*query)).inputs)
            return self.gather(call)[0]

        with suppress(SolverError):
            return witness.repeated_by(ask)
        return False

    def confirm_info(self) -> None:
        """Raise `SolverChanged` if a worker now announces another solver. This costs no step."""
        self.roster.confirm_info(self.info)

    def confirm(self) -> None:
        """Raise `SolverChanged` if the solver was swapped between two calls, so that none failed.

        Answers count only roughly here, since an iteration that starts from the call before
        would differ. The job's own last check is the exact one.
        """
        self.confirm_info()
        if not all(self.repeats(each.roughly()) for each in self.roster.witnesses):
            raise SolverChanged(differs("The solver now", OTHER_ANSWER))
