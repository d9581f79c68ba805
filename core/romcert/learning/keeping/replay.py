"""A journal that answers from what it has kept, and keeps what it has to ask for."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.files import npy
from romcert.journal import KEY_BYTES, Stretch
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.rechecks import Rechecks
from romcert.learning.keeping.witnesses import Query, Witness
from romcert.scratch import MEMORY, Scratch, Table, band_rows
from romcert.solver import NO_ROW, OWN_START, WHOLE, Answering, Method, answer_rows
from romcert.wire.info import SolverInfo

LARGEST_ENTRY = 2**29
"""Bytes. SQLite holds no value above 10⁹, so a larger array is not kept."""
ALONE = "stands alone"
"""The key of the mark that a job shares no answers."""


class _Gone(Exception):
    """A band of a kept run is missing."""


class ReplayJournal(ABC):
    """`payers` holds the key of each entry that the job may use, and the job that paid for it.

    Jobs share only learning queries, and only of a solver that has a version. Every other answer
    has its job in its key.
    """

    def __init__(self, job: str, info: SolverInfo, payers: Mapping[bytes, bytes]) -> None:
        self.info, self.rechecks = info, Rechecks(self._repeats)
        self._job, self._payer = job, payers
        self._sharing = bool(info.version) and self.recall(ALONE) is None

    @abstractmethod
    def _ask(self, calls: list[Call], test: int | None) -> list[Table]:
        """The solver's answers to each."""

    @abstractmethod
    def _repeats(self, witness: Witness) -> bool:
        """Whether the solver still gives this answer."""

    @abstractmethod
    def _load(self, keys: list[bytes]) -> Mapping[bytes, npy.Buffer]:
        """Those of the entries that are still there."""

    @abstractmethod
    def _store(self, key: bytes, value: bytes, private: bool) -> None:
        """No other job may use a private entry."""

    @abstractmethod
    def _count(self, paid: int, reused: int) -> None:
        """It hears of every batch of steps, once their answers are stored."""

    def stand_alone(self) -> None:
        """Share nothing, in this attempt and in any later one: the version has proved wrong."""
        self._sharing = False
        self.keep(ALONE, np.ones(1))

    def solver(self, test: int | None) -> "KeptSolver":
        return KeptSolver(self, self.info, test)

    def recall(self, key: str) -> Floats | None:
        return self._fetch([digest := self._key(f"{self._job} pin {key}")]).get(digest)

    def keep(self, key: str, array: Floats) -> None:
        self._post(self._key(f"{self._job} pin {key}"), array, private=True)

    def rows(
        self, method: str, states: Matrix, inputs: Matrix, values: Parameters, test: int | None
    ) -> Matrix:
        label = self._label(method, values, test)
        keys = [self._key(label, *row) for row in zip(states, inputs, strict=True)]
        known = self._fetch(keys)
        hits = [row for row, key in enumerate(keys) if key in known]
        for row in hits:
            self._note(
                keys[row],
                Witness.of_row(method, states[row], inputs[row], values, known[keys[row]]),
            )
        self._count(0, len(hits))
        missing = [row for row, key in enumerate(keys) if key not in known]

        def arrived(rows: slice, answers: Table) -> None:
            for row, answer in zip(missing[rows], answers[:], strict=True):
                self._post(keys[row], answer, private=self._is_private(test))
            self._count(len(answers), 0)

        asked = (states[missing], inputs[missing]) if hits else (states, inputs)
        fresh = self._gather([Call(method, *asked, values, arrived)], test)[0][:]
        if not hits:
            return fresh
        answers = np.empty((len(keys), fresh.shape[1]))
        answers[missing], answers[hits] = fresh, [known[keys[row]] for row in hits]
        return answers

    def runs(self, stretches: Sequence[Stretch], test: int | None) -> list[Table]:
        rollout = self.info.rollout
        resumed = [
            (self._whole if rollout or each.state is None else self._chain)(each, test)
            for each in stretches
        ]
        calls = [call for _, call in resumed]
        wanted, asked = (sum(len(each.inputs) for each in group) for group in (stretches, calls))
        self._count(0, wanted - asked)
        fresh = self._gather(calls, test)
        return [_joined([known, rest]) for (known, _), rest in zip(resumed, fresh, strict=True)]

    def solves(self, sets: Sequence[Parameters], test: int | None) -> Matrix:
        keys = [self._key(self._label("solve", values, test)) for values in sets]
        known, calls = self._fetch(keys), {}

        def arrived(key: bytes, _: slice, answers: Table) -> None:
            self._post(key, answers[0], private=self._is_private(test))
            self._count(1, 0)

        for key, values in zip(keys, sets, strict=True):
            if key in known:
                self._note(key, Witness.of_row("solve", NO_ROW[0], NO_ROW[0], values, known[key]))
            else:
                calls[key] = Call("solve", NO_ROW, NO_ROW, values, partial(arrived, key))
        self._count(0, len(keys) - len(calls))
        known |= zip(
            calls, (each[:] for each in self._gather([*calls.values()], test)), strict=True
        )
        return np.vstack([known[key] for key in keys])

    def _whole(self, run: Stretch, test: int | None) -> tuple[Table, Call]:
        """The states that are kept, and the call for the rest. It is kept only whole."""
        method = "run" if run.state is None else "rollout"
        state, values, steps = _start(run), run.parameters, len(run.inputs)
        key = self._key(self._label(f"{method} of {steps}", values, test), state, run.inputs)
        if (known := self._fetch_run(key, answer_rows(method, steps), run.scratch)) is not None:
            self._note_run(key, (method, state, run.inputs, values), known)
            return known, Call(method, state, run.inputs[:0], values, scratch=MEMORY)
        parts: list[Table] = []

        def arrived(rows: slice, answers: Table) -> None:
            parts.append(answers)
            if rows.stop >= steps:
                self._post_run(key, _joined(parts), private=self._is_private(test))
            self._count(len(run.inputs[rows]), 0)

        return NO_ROW[:0], Call(method, state, run.inputs, values, arrived, run.scratch)

    def _chain(self, run: Stretch, test: int | None) -> tuple[Table, Call]:
        """The same for a solver without a rollout. Each step is kept as if asked on its own."""
        label, state, known = self._label("step", run.parameters, test), _start(run), []
        for given in run.inputs:
            key = self._key(label, state, given)
            if (answer := self._fetch([key]).get(key)) is None:
                break
            self._note(key, Witness.of_row("step", state, given, run.parameters, answer))
            known.append(state := answer)
        inputs = run.inputs[len(known) :]

        def arrived(rows: slice, answers: Table) -> None:
            nonlocal state
            for given, answer in zip(inputs[rows], answers[:], strict=True):
                self._post(self._key(label, state, given), answer, private=self._is_private(test))
                state = answer
            self._count(len(answers), 0)

        return np.array(known), Call("chain", state, inputs, run.parameters, arrived)

    def _gather(self, calls: list[Call], test: int | None) -> list[Table]:
        if any(call.rows for call in calls):
            self.rechecks.of_new_payers()
        return self._ask(calls, test)

    def _note(self, key: bytes, reused: Witness) -> None:
        self.rechecks.note(self._payer[key], reused)

    def _note_run(self, key: bytes, query: Query, answers: Table) -> None:
        self._note(key, Witness.of_run(*query, answers))

    def _is_private(self, test: int | None) -> bool:
        return test is not None or not self._sharing

    def _label(self, method: str, values: Parameters, test: int | None) -> str:
        scope = f"{self._job} test {test}" if self._is_private(test) else ""
        return f"{scope} {method} {sorted((name, float(value)) for name, value in values.items())}"

    def _key(self, label: str, *arrays: Floats) -> bytes:
        solver = self.info.version or self.info.fingerprint, self.info.state_size, self.info.dt
        digest = hashlib.sha256(repr((*solver, label)).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array, "<f8").reshape(-1).data)
        return digest.digest()[:KEY_BYTES]

    def _fetch(self, keys: list[bytes]) -> dict[bytes, Floats]:
        wanted = [key for key in keys if key in self._payer]
        found = self._load(wanted) if wanted else {}
        return {key: np.array(npy.decode(each, 1)[0], np.float64) for key, each in found.items()}

    def _post(self, key: bytes, array: Floats, *, private: bool) -> None:
        if array.nbytes <= LARGEST_ENTRY:
            self._store(key, b"".join(npy.encode(array)), private)

    def _fetch_run(self, key: bytes, rows: int, scratch: Scratch) -> Table | None:
        def kept(key: bytes, done: int = 0) -> Iterator[Matrix]:
            while done < rows:
                if (band := self._fetch([key]).get(key)) is None:
                    raise _Gone
                yield band
                key = self._next_key(key, done := done + len(band), band)

        if key in self._payer:
            with suppress(_Gone):
                return scratch.filled(rows, self.info.state_size, kept(key))
        return None

    def _post_run(self, key: bytes, answers: Table, *, private: bool) -> None:
        """In bands, so that no entry is larger than memory, a proxy or a database allows."""
        for rows in band_rows(*answers.shape):
            self._post(key, band := answers[rows], private=private)
            key = self._next_key(key, rows.stop, band)

    def _next_key(self, key: bytes, row: int, band: Matrix) -> bytes:
        """It holds the state before, so that bands of two different answers never join."""
        return self._key(f"{key.hex()} from {row}", band[-1])


def _joined(parts: list[Table]) -> Table:
    parts = [each for each in parts if len(each)] or parts[-1:]
    return parts[0] if len(parts) == 1 else np.vstack([each[:] for each in parts])


def _start(run: Stretch) -> Vector:
    return OWN_START if run.state is None else run.state


@dataclass(frozen=True)
class KeptSolver(Answering):
    journal: ReplayJournal
    info: SolverInfo
    test: int | None

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in WHOLE:
            return self.record(method, states, inputs, values, MEMORY)[:]
        return self.journal.rows(method, states, inputs, values, self.test)

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        stretch = Stretch(None if method == "run" else state, inputs, values, scratch)
        return self.journal.runs([stretch], self.test)[0]

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        return self.journal.solves(sets, self.test)
