"""Ask a few stored answers again, to notice a solver that has changed."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import SolverError
from romcert_server.calls import RETRIES, Call
from romcert_server.pool import Pool
from romcert_server.replicas import repeats

PER_SOURCE = 2


class StaleAnswers(Exception):
    """A stored answer is not what the solver says now."""


@dataclass(frozen=True, eq=False)
class Reused:
    method: str
    state: Vector
    given: Vector
    parameters: Parameters
    answer: Vector
    slack: float = 2

    @property
    def activity(self) -> float:
        """Zero at rest, where every version of a solver gives the same answer."""
        return float(np.ptp(self.state) if len(self.state) > 1 else abs(self.state[0])) * bool(
            (self.answer != self.state).any()
        )


class Rechecks:
    """Reuse comes first. The most telling answers are asked again before anything new is paid."""

    def __init__(self, pool: Pool) -> None:
        self.steps = 0
        self._pool, self._settled = pool, Counter[bytes]()
        self._liveliest: dict[bytes, Reused] = {}
        self._driven: dict[bytes, Reused] = {}

    def wants(self, source: bytes) -> bool:
        return self._settled[source] < PER_SOURCE

    def note(self, source: bytes, reused: Reused) -> None:
        """`source` is the job that paid for the answer, or stands for this job's own tests."""
        if source not in self._liveliest or reused.activity >= self._liveliest[source].activity:
            self._liveliest[source] = reused
        if reused.given.any():
            self._driven[source] = reused

    def settle(self) -> None:
        """Raises `StaleAnswers`, and then all that was built on them must be dropped."""
        while self._liveliest:
            source, liveliest = self._liveliest.popitem()
            for reused in {liveliest, self._driven.pop(source, liveliest)}:
                if not repeats(partial(self._ask, reused), reused.answer[None], reused.slack):
                    raise StaleAnswers
            self._settled[source] += PER_SOURCE if liveliest.activity else 1

    def _ask(self, reused: Reused) -> Matrix:
        self.steps += 1
        query = reused.state[None], reused.given[None], reused.parameters
        try:
            return self._pool.gather(Call(reused.method, *query, RETRIES))[0]
        except SolverError:
            # If it fails every query, a licence may be missing, and the answers are still good.
            if self._pool.still_answers():
                raise StaleAnswers from None
            raise
