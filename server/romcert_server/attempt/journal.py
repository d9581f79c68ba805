"""A job's durable memory: answers and pinned arrays, kept by the coordinator."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.files import npy
from romcert.journal import Stretch
from romcert.solver import Answering, Method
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
        self._job, self._pool, self._link, self._courier = job, pool, link, courier
        self._on_steps = on_steps
        self._payer: dict[bytes, bytes] = dict(
            entries.LISTING.iter_unpack(link.call("GET", "answers"))
        )
        self._sharing = bool(pool.info.version) and self.recall(ALONE) is None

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
                keys[row], Witness(method, states[row], inputs[row], values, known[keys[row]])
            )
        self._on_steps(0, len(hits))
        missing = [row for row, key in enumerate(keys) if key not in known]

        def arrived(rows: slice, answers: Matrix) -> None:
            for row, answer in zip(missing[rows], answers, strict=True):
                self._post(keys[row], answer, private=self._is_private(test))
            self._on_steps(len(answers), 0)
            self._courier.keep_up()

        asked = (states[missing], inputs[missing]) if hits else (states, inputs)
        (fresh,) = self._gather(Call(method, *asked, values, arrived))
        if not hits:
            return fresh
        answers = np.empty((len(keys), fresh.shape[1]))
        answers[missing], answers[hits] = fresh, [known[keys[row]] for row in hits]
        return answers

    def runs(self, stretches: Sequence[Stretch], test: int | None) -> list[Matrix]:
        resume = self._rollout if self._pool.info.rollout else self._chain
        resumed = [resume(each, test) for each in stretches]
        self._on_steps(0, sum(len(known) for known, _ in resumed))
        fresh = self._gather(*(call for _, call in resumed))
        return [
            np.vstack([*known, rest]) if len(known) else rest
            for (known, _), rest in zip(resumed, fresh, strict=True)
        ]

    def _rollout(self, run: Stretch, test: int | None) -> tuple[list[Vector], Call]:
        """The states that are kept, and the call for the rest. A rollout is kept only whole."""
        label = self._label(f"rollout of {len(run.inputs)}", run.parameters, test)
        key = self._key(label, run.state, run.inputs)
        known, parts = list(self._fetch([key]).get(key, ())), list[Matrix]()
        if known:
            *_, before, last = run.state, *known
            self._note(key, Witness("step", before, run.inputs[-1], run.parameters, last, False))

        def arrived(rows: slice, answers: Matrix) -> None:
            parts.append(answers)
            self._on_steps(len(answers), 0)
            if rows.stop == len(run.inputs):
                self._post(key, np.vstack(parts), private=self._is_private(test))
                self._courier.keep_up()

        inputs = run.inputs[len(known) :]
        return known, Call("rollout", run.state, inputs, run.parameters, arrived)

    def _chain(self, run: Stretch, test: int | None) -> tuple[list[Vector], Call]:
        """The same for a solver without a rollout. Each step is kept as if asked on its own."""
        label, state, known = self._label("step", run.parameters, test), run.state, []
        for given in run.inputs:
            key = self._key(label, state, given)
            if (answer := self._fetch([key]).get(key)) is None:
                break
            self._note(key, Witness("step", state, given, run.parameters, answer))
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

    def _gather(self, *calls: Call) -> list[Matrix]:
        if any(len(call.inputs) for call in calls):
            self.rechecks.of_new_payers()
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


@dataclass(frozen=True)
class KeptSolver(Answering):
    journal: RemoteJournal
    info: SolverInfo
    test: int | None

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method == "rollout":
            return self.journal.runs([Stretch(states, inputs, values)], self.test)[0]
        return self.journal.rows(method, states, inputs, values, self.test)
