"""Answered queries that are asked again, to notice another solver behind the same address."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.learning.diagnosis import REPEAT_TOLERANCE
from romcert.learning.noise import quantum

JITTER_SAMPLES = 8
"""At most. A few may be small by chance, and a false alarm costs the job."""
ROUND_OFF = 1e-12
"""Of an answer's size: what a sum in another order changes, on another machine."""
ROUGHLY = 100 * REPEAT_TOLERANCE
"""Of an answer's size. Well above what the checks allow to an iteration that starts elsewhere."""


@dataclass(frozen=True, eq=False)
class Witness:
    """One `step` or `rhs` query. A step of a rollout is not `exact`: asked, it restarts."""

    method: str
    state: Vector
    given: Vector
    parameters: Parameters
    answer: Vector
    exact: bool = True

    @property
    def query(self) -> tuple[Matrix, Matrix, Parameters]:
        return self.state[None], self.given[None], self.parameters

    @property
    def activity(self) -> float:
        """Zero at rest, where every version of a solver gives the same answer."""
        spread = np.ptp(self.state) if len(self.state) > 1 else abs(self.state[0])
        return float(spread) if (self.answer != self.state).any() else 0.0

    def copy(self) -> "Witness":
        arrays = self.state.copy(), self.given.copy()
        return Witness(self.method, *arrays, dict(self.parameters), self.answer.copy(), self.exact)

    def roughly(self) -> "Witness":
        return replace(self, exact=False)

    def repeated_by(self, ask: Callable[[], Matrix]) -> bool:
        if self.exact:
            return repeats(ask, self.answer[None])
        # A restart from printed digits differs by some of them from the run that printed them.
        return repeats(ask, self.answer[None], digits=20, share=ROUGHLY)


def repeats(
    ask: Callable[[], Matrix], known: Matrix, digits: float = 2, share: float = ROUND_OFF
) -> bool:
    """Whether `ask` gives the `known` answers.

    They may differ by so many rounding errors of their last printed digit, by this share of their
    size, or by the solver's own jitter.
    """
    size, now = np.linalg.norm(known), ask()
    defect = np.linalg.norm(now - known)
    if defect <= max(digits * quantum(known)[0], share) * size:
        return True
    jitters = (np.linalg.norm(ask() - now) for _ in range(JITTER_SAMPLES))
    return bool(defect <= REPEAT_TOLERANCE * size) and any(defect <= 10 * each for each in jitters)


class Witnesses:
    """The most telling of all that it is shown. An edit that hides, hides at an extreme."""

    def __init__(self) -> None:
        self._best: dict[str, tuple[tuple[float, ...], Witness]] = {}

    def __iter__(self) -> Iterator[Witness]:
        return iter(dict.fromkeys(witness for _, witness in self._best.values()))

    def note(self, witness: Witness) -> None:
        exact, activity = witness.exact, witness.activity
        merits = {
            "liveliest state": (exact, activity),
            "largest input": (exact, float(np.abs(witness.given).sum()), activity),
        }
        for name, value in witness.parameters.items():
            merits[f"lowest {name}"] = (-value, exact, activity)
            merits[f"highest {name}"] = (value, exact, activity)
        kept = None
        for role, merit in merits.items():
            if role not in self._best or merit > self._best[role][0]:
                kept = kept or witness.copy()
                self._best[role] = merit, kept
