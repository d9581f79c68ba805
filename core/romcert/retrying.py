"""Tell a query that the solver rejects from a call that failed by chance, or in an outage.

Learning takes a `SolverError` for a limit of the solver, so only a rejection may raise one.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.checking import CheckedSolver, Function
from romcert.errors import SolverError, SolverUnreachable
from romcert.scratch import MEMORY, Scratch, Table
from romcert.solver import WHOLE, Answering, Method, Solver, info_of
from romcert.wire.info import SolverInfo

ROUNDS = 2
"""Of two tries each. If 5% of calls fail, 1 first failure in 8,000 looks like a rejection."""
FLAKY_ROUNDS = 6
"""Once a second try has helped. Even if 20% of calls fail, 4 queries in 10⁹ look rejected."""
FIRST_ROUNDS = 7
"""With pauses, three seconds. A solver that has never answered is most likely broken."""
PATIENCE = 60.0
"""Seconds of outage to wait out: time for a licence server to restart."""
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 4.0
"""Seconds. A hiccup costs little, and the end of a long outage is noticed soon."""

T = TypeVar("T")
Ask = Callable[[], object]
_log = logging.getLogger("romcert")


def pause(failures: int) -> float:
    """The seconds to wait after so many failures in a row."""
    return min(FIRST_PAUSE * 2.0 ** min(failures - 1, 32), LONGEST_PAUSE)


class Retries:
    """The policy, for one solver. `control` asks a query that the solver has answered before.

    A query that keeps failing while the control succeeds is rejected: `SolverError`, with no
    pause. If the control fails too, it is an outage: `SolverUnreachable`, for the caller to wait
    out. Without a control the two cannot be told apart, and the query gets a few seconds.
    """

    def __init__(self) -> None:
        self._rounds = ROUNDS

    def whole(self, ask: Callable[[], T], control: Ask | None) -> T:
        """The answer to a query that cannot be divided."""
        failed = 0
        while True:
            try:
                answer = self._twice(ask)
            except SolverError:
                failed += 1
                self._rule_out_outage(control)
                if failed >= (FIRST_ROUNDS if control is None else self._rounds):
                    raise
                if control is None:
                    time.sleep(pause(failed))
            else:
                self._rounds = FLAKY_ROUNDS if failed else self._rounds
                return answer

    def rows(self, ask: Callable[[slice], object], rows: slice, control: Ask | None) -> None:
        """Get these rows answered, in order.

        A batch that fails is halved: if rows fail by chance, a long one would never get through.
        """
        if rows.stop - rows.start <= 1:
            self.whole(partial(ask, rows), control)
            return
        with suppress(SolverError):
            ask(rows)
            return
        middle = (rows.start + rows.stop) // 2
        self.rows(ask, slice(rows.start, middle), control)
        self.rows(ask, slice(middle, rows.stop), control)

    def _twice(self, ask: Callable[[], T]) -> T:
        """Twice in a row, or a solver that fails every second call would fail only the query."""
        with suppress(SolverError):
            return ask()
        answer = ask()
        self._rounds = FLAKY_ROUNDS
        return answer

    def _rule_out_outage(self, control: Ask | None) -> None:
        try:
            if control is not None:
                self._twice(control)
        except SolverError as outage:
            raise SolverUnreachable(
                f"The solver now fails a query that it has answered before. {outage}"
            ) from outage


class GuardedSolver(Answering):
    """A user's solver, with its answers checked, its failures retried and its outages waited out.

    After `patience` seconds of outage, it raises `SolverUnreachable`.
    """

    def __init__(self, solver: Solver, patience: float = PATIENCE) -> None:
        self.info: SolverInfo = info_of(solver)
        self._solver = CheckedSolver.of(solver)
        self.batched = self._solver.batched
        self._retries, self._patience = Retries(), patience
        self._control: Ask | None = None

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in WHOLE:
            return self.record(method, states, inputs, values, MEMORY)[:]
        call = partial(self._solver.answer, method)
        answers = np.empty((len(states), self.info.state_size))

        def ask(rows: slice) -> None:
            answers[rows] = call(states[rows], inputs[rows], values)
            self._note(call, states[rows][:1], inputs[rows][:1], values)

        # A function that takes one row at a time gets them so, and a failure loses no other.
        width = max(1, len(states)) if self.batched else 1
        for start in range(0, len(states), width):
            self._patiently(self._retries.rows, ask, slice(start, start + width))
        return answers

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        ask = partial(self._solver.record, method, state, inputs, values, scratch)
        run: Table = self._patiently(self._retries.whole, ask)
        self._note(partial(self._solver.answer, method), state, inputs[:1], values)
        return run

    def _note(self, call: Function, states: Floats, inputs: Matrix, values: Parameters) -> None:
        if self._control is None:
            self._control = partial(call, states.copy(), inputs.copy(), dict(values))

    def _patiently(self, policy: Callable[..., T], *query: object) -> T:
        failures, deadline = 0, math.inf
        while True:
            try:
                return policy(*query, self._control)
            except SolverUnreachable as outage:
                if (failures := failures + 1) == 1:
                    deadline = time.monotonic() + self._patience
                    _log.warning("Waiting up to %g s. %s", self._patience, outage)
                if time.monotonic() >= deadline:
                    raise
            time.sleep(pause(failures))
