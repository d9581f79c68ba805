"""Answered queries that are asked again, to notice another solver behind the same address."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.learning.diagnosis import REPEAT_TOLERANCE
from romcert.learning.noise import SAMPLED, quantum
from romcert.scratch import Table, bands
from romcert.solver import answer_rows

JITTER_SAMPLES = 8
"""At most. A few may be small by chance, and a false alarm costs the job."""
ROUND_OFF = 1e-12
"""Of an answer's size: what a sum in another order changes, on another machine."""
ROUGHLY = 100 * REPEAT_TOLERANCE
"""Of an answer's size. Well above what the checks allow to an iteration that starts elsewhere."""
SHORT_RUN = 4
"""Steps, from the first that moves. A multistep scheme shows itself only after its start-up."""

Query = tuple[str, Floats, Matrix, Parameters]
"""The method, and its states, inputs and parameters."""


@dataclass(frozen=True, eq=False)
class Witness:
    """A query of one row, or a run with the first states in which it moves.

    A run is asked again as a shorter run. A restarted step would differ from it if the solver
    keeps a history.
    """

    method: str
    states: Floats
    inputs: Matrix
    parameters: Parameters
    answers: Matrix
    activity: float
    """Zero at rest, where every version of a solver gives the same answer."""
    steps: int = 1
    """What it costs to ask for `answers`."""
    exact: bool = True

    @classmethod
    def of_row(
        cls, method: str, state: Vector, given: Vector, values: Parameters, answer: Vector
    ) -> "Witness":
        if method == "solve":
            return cls(method, state[None], given[None], values, answer[None], np.ptp(answer))
        spread = np.ptp(state) if len(state) > 1 else abs(state[0])
        activity = float(spread) if (answer != state).any() else 0.0
        return cls(method, state[None], given[None], values, answer[None], activity)

    @classmethod
    def of_run(
        cls, method: str, state: Vector, inputs: Matrix, values: Parameters, answers: Table
    ) -> "Witness":
        start = answers[0] if method == "run" else state
        moved = (moves for band in bands(answers) for moves in (band != start).any(axis=1))
        resting = next((k - (method == "run") for k, moves in enumerate(moved) if moves), 0)
        steps = min(len(inputs), resting + SHORT_RUN)
        stop = answer_rows(method, steps)
        latest = answers[max(stop - SHORT_RUN - 1, 0) : stop]
        return cls(
            method, state, inputs, values, latest, float(np.abs(latest - start).max()), steps
        )

    @property
    def query(self) -> Query:
        return self.method, self.states, self.inputs[: self.steps], self.parameters

    def adds_to(self, first: "Witness") -> bool:
        """Whether it shows more of the solver than the state in which a job finds it."""
        if self.method == "solve":
            return self.parameters != first.parameters
        if self.method in ("rollout", "run"):
            return self.activity > 0
        return not np.array_equal(self.states.ravel(), first.states.ravel())

    def copy(self) -> "Witness":
        states, inputs, answers = self.states.copy(), self.inputs.copy(), self.answers.copy()
        values = dict(self.parameters)
        return replace(self, states=states, inputs=inputs, parameters=values, answers=answers)

    def roughly(self) -> "Witness":
        return replace(self, exact=False)

    def repeated_by(self, ask: Callable[[Query], Table]) -> bool:
        """If a short run differs, the whole one decides: adaptive steps depend on a run's end."""
        stop = answer_rows(self.method, self.steps)

        def repeated(query: Query) -> bool:
            # An iteration that starts elsewhere may end some printed digits away.
            slack = {} if self.exact else {"digits": 20.0, "share": ROUGHLY}
            return repeats(
                lambda: ask(query)[stop - len(self.answers) : stop], self.answers, **slack
            )

        whole = self.method, self.states, self.inputs, self.parameters
        return repeated(self.query) or (self.steps < len(self.inputs) and repeated(whole))


def repeats(
    ask: Callable[[], Table], known: Table, digits: float = 2, share: float = ROUND_OFF
) -> bool:
    """Whether `ask` gives the `known` answers.

    They may differ by so many rounding errors of their last printed digit, by this share of their
    size, or by the solver's own jitter.
    """
    size, now = math.hypot(*map(np.linalg.norm, bands(known))), ask()
    defect, sample = _distance(now, known), known[:, :: max(1, known.shape[1] // SAMPLED)]
    if defect <= max(digits * quantum(sample)[0], share) * size:
        return True
    jitters = (_distance(ask(), now) for _ in range(JITTER_SAMPLES))
    return bool(defect <= REPEAT_TOLERANCE * size) and any(defect <= 10 * each for each in jitters)


def _distance(one: Table, other: Table) -> float:
    pairs = zip(bands(one), bands(other), strict=True)
    return math.hypot(*(np.linalg.norm(ours - theirs) for ours, theirs in pairs))


class Witnesses:
    """The most telling of all that it is shown. An edit that hides, hides at an extreme."""

    def __init__(self) -> None:
        self._best: dict[str, tuple[tuple[float, ...], Witness]] = {}

    def __iter__(self) -> Iterator[Witness]:
        return iter(dict.fromkeys(witness for _, witness in self._best.values()))

    def note(self, witness: Witness) -> None:
        cheap, activity = -witness.steps, witness.activity
        load = float(np.abs(witness.inputs[: witness.steps]).sum())
        liveliness = activity > 0, cheap, activity
        merits: dict[str, tuple[float, ...]] = {
            "liveliest state": liveliness,
            "largest input": (load > 0, cheap, load, activity),
        }
        for name, value in witness.parameters.items():
            merits[f"lowest {name}"] = (-value, *liveliness)
            merits[f"highest {name}"] = (value, *liveliness)
        kept = None
        for role, merit in merits.items():
            if role not in self._best or merit > self._best[role][0]:
                kept = kept or witness.copy()
                self._best[role] = merit, kept
