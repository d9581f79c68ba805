"""A job's durable memory: answers and pinned arrays, kept by the coordinator."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.files import npy
from romcert.journal import Stretch
from romcert.solver import NO_ROW, OWN_START, Answering, Method
from romcert.wire.info import SolverInfo
from romcert_server import entries
from romcert_server.attempt.courier import Courier
from romcert_server.attempt.link import Link
from romcert_server.attempt.rechecks import Rechecks
from romcert_server.calls import Call
from romcert_server.entries import Entry
from romcert_server.pool import Pool
from romcert_server.witnesses import Witness

LARGEST_ENTRY = 2**29
ALONE = "stands alone"


class RemoteJournal:
    """`on_steps(paid, reused)` hears of every batch of answers.

    Jobs share only learning queries, and only of a solver that has a version. Every other answer
    has its job in its key.
    """

    def __init__(
        self,
        job: str,
        pool: Pool,
        link: Link,
        courier: Courier,
        on_steps: Callable[[int, int], None],
    ) -> None:
        self.rechecks = Rechecks(pool)
        self._just_ran_tests = False
        self._job, self._pool, self._link, self._courier = job, pool, link, courier
        self._on_steps = on_steps
        self._payer: dict[bytes, bytes] = dict(
            entries.LISTING.iter_unpack(link.call("GET", "answers"))
        )
        self._sharing = bool(pool.info.version) and self.recall(ALONE) is None

    @property
    def freshly_tested(self) -> bool:
        """The last calls were test runs or solves, and every answer came over one unbroken contact.

        Those have compared the earlier answers with the solver as it is now.
        """
        return self._just_ran_tests and not (
            self.rechecks.any_reused or self._pool.roster.interrupted
        )

    def stand_alone(self) -> None:
        """Share nothing, in this attempt and in any later one: the version has proved wrong."""
        self._sharing = False
        self.keep(ALONE, np.ones(1))

    def solver(self, test: int | None) -> "KeptSolver":
        return KeptSolver(self, self._pool.info, test)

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
        self._on_steps(0, len(hits))
        missing = [row for row, key in enumerate(keys) if key not in known]

        def arrived(rows: slice, answers: Matrix) -> None:
            for row, answer in zip(missing[rows], answers, strict=True):
                self._post(keys[row], answer, private=self._is_private(test))
            self._on_steps(len(answers), 0)
            self._courier.keep_up()

        asked = (states[missing], inputs[missing]) if hits else (states, inputs)
        (fresh,) = self._gather([Call(method, *asked, values, arrived)], test)
        if not hits:
            return fresh
        answers = np.empty((len(keys), fresh.shape[1]))
        answers[missing], answers[hits] = fresh, [known[keys[row]] for row in hits]
        return answers

    def runs(self, stretches: Sequence[Stretch], test: int | None) -> list[Matrix]:
        rollout = self._pool.info.rollout
        resumed = [
            (self._whole if rollout or each.state is None else self._chain)(each, test)
            for each in stretches
        ]
        calls = [call for _, call in resumed]
        wanted, asked = (sum(len(each.inputs) for each in group) for group in (stretches, calls))
        self._on_steps(0, wanted - asked)
        fresh = self._gather(calls, test)
        return [
            np.vstack([*known, rest]) if len(known) else rest
            for (known, _), rest in zip(resumed, fresh, strict=True)
        ]

    def solves(self, sets: Sequence[Parameters], test: int | None) -> Matrix:
        keys = [self._key(self._label("solve", values, test)) for values in sets]
        known, calls = self._fetch(keys), {}

        def arrived(key: bytes, _: slice, answers: Matrix) -> None:
            self._post(key, answers[0], private=self._is_private(test))
            self._on_steps(1, 0)
            self._courier.keep_up()

        for key, values in zip(keys, sets, strict=True):
            if key in known:
                self._note(key, Witness.of_row("solve", NO_ROW[0], NO_ROW[0], values, known[key]))
            else:
                calls[key] = Call("solve", NO_ROW, NO_ROW, values, partial(arrived, key))
        self._on_steps(0, len(keys) - len(calls))
        known |= zip(calls, self._gather([*calls.values()], test), strict=True)
        return np.vstack([known[key] for key in keys])

    def _whole(self, run: Stretch, test: int | None) -> tuple[list[Vector], Call]:
        """The states that are kept, and the call for the rest. It is kept only whole."""
        method, state, values = (
            "run" if run.state is None else "rollout",
            _start(run),
            run.parameters,
        )
        key = self._key(
            self._label(f"{method} of {len(run.inputs)}", values, test), state, run.inputs
        )
        if (known := self._fetch([key]).get(key)) is not None:
            self._note(key, Witness.of_run(method, state, run.inputs, values, known))
            return list(known), Call(method, state, run.inputs[:0], values)
        parts: list[Matrix] = []

        def arrived(rows: slice, answers: Matrix) -> None:
            parts.append(answers)
            self._on_steps(len(run.inputs[rows]), 0)
            if rows.stop >= len(run.inputs):
                self._post(key, np.vstack(parts), private=self._is_private(test))
                self._courier.keep_up()

        return [], Call(method, state, run.inputs, values, arrived)

    def _chain(self, run: Stretch, test: int | None) -> tuple[list[Vector], Call]:
        """The same for a solver without a rollout. Each step is kept as if asked on its own."""
        label, state, known = self._label("step", run.parameters, test), _start(run), []
        for given in run.inputs:
            key = self._key(label, state, given)
            if (answer := self._fetch([key]).get(key)) is None:
                break
            self._note(key, Witness.of_row("step", state, given, run.parameters, answer))
            known.append(state := answer)
        inputs = run.inputs[len(known) :]

        def arrived(rows: slice, answers: Matrix) -> None:
            nonlocal state
            for given, answer in zip(inputs[rows], answers, strict=True):
                self._post(self._key(label, state, given), answer, private=self._is_private(test))
                state = answer
            self._on_steps(len(answers), 0)
            self._courier.keep_up()

        return known, Call("chain", state, inputs, run.parameters, arrived)

    def _gather(self, calls: list[Call], test: int | None) -> list[Matrix]:
        if any(call.rows for call in calls):
            self.rechecks.of_new_payers()
            whole = self._pool.info.steady or all(call.is_whole for call in calls)
            self._just_ran_tests = test is not None and whole
        self._courier.keep_up()
        return self._pool.gather(*calls)

    def _note(self, key: bytes, reused: Witness) -> None:
        self.rechecks.note(self._payer[key], reused)

    def _is_private(self, test: int | None) -> bool:
        return test is not None or not self._sharing

    def _label(self, method: str, values: Parameters, test: int | None) -> str:
        scope = f"{self._job} test {test}" if self._is_private(test) else ""
        return f"{scope} {method} {sorted((name, float(value)) for name, value in values.items())}"

    def _key(self, label: str, *arrays: Floats) -> bytes:
        info = self._pool.info
        solver = info.version or info.fingerprint, info.state_size, info.dt
        digest = hashlib.sha256(repr((*solver, label)).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array, "<f8").reshape(-1).data)
        return digest.digest()[: entries.KEY_BYTES]

    def _fetch(self, keys: list[bytes]) -> dict[bytes, Floats]:
        if not (wanted := [key for key in keys if key in self._payer]):
            return {}
        found = entries.unpack(self._link.call("POST", "answers/fetch", [b"".join(wanted)]))
        return {entry.key: np.array(npy.decode(entry.value, 1)[0], np.float64) for entry in found}

    def _post(self, key: bytes, array: Floats, *, private: bool) -> None:
        if array.nbytes <= LARGEST_ENTRY:
            self._courier.post(Entry(key, private, b"".join(npy.encode(array))))


def _start(run: Stretch) -> Vector:
    return OWN_START if run.state is None else run.state


@dataclass(frozen=True)
class KeptSolver(Answering):
    journal: RemoteJournal
    info: SolverInfo
    test: int | None

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in ("rollout", "run"):
            stretch = Stretch(None if method == "run" else states, inputs, values)
            return self.journal.runs([stretch], self.test)[0]
        return self.journal.rows(method, states, inputs, values, self.test)

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        return self.journal.solves(sets, self.test)
