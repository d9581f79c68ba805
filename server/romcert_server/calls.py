"""What the pool is asked, and the pieces of it that go into single requests."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from romcert.arrays import Matrix, Vector
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.witnesses import Witness
from romcert.retrying import Retries
from romcert.scratch import ScratchFile, Table
from romcert_server.replicas import Caller, Replica

BATCH_BYTES = 8 * 2**20
"""Enough to hide the cost of a request, and little for a worker to hold."""
BATCH_SECONDS = 0.5
"""What a lost batch may cost, and how long a cancelled job may go on."""


@dataclass(eq=False)
class Piece:
    call: Call
    answers: Matrix | ScratchFile
    """Those of the whole call."""
    start: int
    stop: int
    lost: int = 0
    outlasted_proxy: bool = False

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def cut(self, replica: Replica, slots: int) -> "list[Piece]":
        """Shorten it to one request for this worker. Return the rest, if that can go at once."""
        call, stop, info = self.call, self.stop, replica.info
        assert info is not None
        if call.method == "run":  # nothing could continue a part of it
            return []
        count = min(stop - self.start, info.max_batch or stop)
        if call.method != "rollout":  # cutting that restarts it, so only the worker's limit does
            share = -(-(stop - self.start) // slots)
            if call.is_run:
                share = count if info.chain else 1
            in_time = BATCH_SECONDS / replica.seconds_per_row if replica.seconds_per_row else 1
            in_size = min(replica.most_rows, BATCH_BYTES / (8 * info.state_size))
            count = max(1, int(min(count, share, in_time, in_size)))
        self.stop = self.start + count
        return [] if call.is_run else self._up_to(stop)

    def sequel(self) -> "list[Piece]":
        """The rest of a run, once this piece is answered."""
        return self._up_to(len(self.answers)) if self.call.is_run else []

    def ask(self, caller: Caller, retries: Retries) -> list[Table]:
        """Its answers, in parts. It changes nothing, since two replicas may be asked at once."""
        request = partial(self._request, caller, parts := list[Table]())
        if self.call.is_whole:
            retries.whole(partial(request, self.rows), caller.control)
        else:
            retries.rows(request, self.rows, caller.control)
        return parts

    def fill(self, parts: list[Table]) -> Table:
        """Returns its own answers. If they are all, they are adopted, and need no copy."""
        if len(parts[0]) == len(self.answers):
            self.answers = cast(Matrix | ScratchFile, parts[0])
            return self.answers
        row = self.start
        for part in parts:
            self.answers[row : (row := row + len(part))] = part[:]
        return self.answers[self.rows]

    def witness(self, answers: Table) -> Witness:
        """Once it is answered: its beginning if it is a whole run, or else its last row."""
        call, row = self.call, self.stop - 1
        if call.is_whole:
            query = self._state(self.start), call.inputs[self.rows], call.parameters
            return Witness.of_run(call.method, *query, answers)
        query = self._state(row), call.inputs[row], call.parameters
        return Witness.of_row("step" if call.is_run else call.method, *query, self.answers[row])

    def _request(self, caller: Caller, parts: list[Table], rows: slice) -> None:
        call, method = self.call, self.call.method
        if not call.is_run:
            states = call.states[rows]
        else:
            states = parts[-1][-1] if parts else self._state(rows.start)
        if method == "chain" and not caller.info.chain:
            method, states = "step", states[None]
        parts.append(
            caller.ask(replace(call, method=method, states=states, inputs=call.inputs[rows]))
        )

    def _state(self, row: int) -> Vector:
        """The state that this row starts from."""
        if self.call.is_run and not row:
            return self.call.states
        state: Vector = self.answers[row - 1] if self.call.is_run else self.call.states[row]
        return state

    def _up_to(self, stop: int) -> "list[Piece]":
        return [Piece(self.call, self.answers, self.stop, stop)] if self.stop < stop else []
