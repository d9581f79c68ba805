"""A worker as one of several: whether it is up, and whether it is the same solver as the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Parameters
from romcert.errors import RomcertError
from romcert.learning.diagnosis import JITTER
from romcert.learning.noise import quantum
from romcert.wire.info import SolverInfo
from romcert_server.remote import RemoteWorker

LONGEST_BACKOFF = 4.0
JITTER_SAMPLES = 8
"""At most. A few may be small by chance, and a false alarm drops all stored answers."""


class SolverChanged(RomcertError):
    """Replicas disagree, or the solver is no longer the one that gave the earlier answers."""


@dataclass(frozen=True, eq=False)
class Canary:
    """One query and its answer, which a replica must repeat before it is trusted."""

    method: str
    states: Matrix
    inputs: Matrix
    parameters: Parameters
    answers: Matrix


def repeats(ask: Callable[[], Matrix], known: Matrix, slack: float = 2) -> bool:
    """Whether `ask` gives the `known` answers, up to its last printed digit or its own jitter."""
    size, now = np.linalg.norm(known), ask()
    defect = np.linalg.norm(now - known)
    if defect <= slack * max(quantum(known)[0], 5e-13) * size:
        return True
    jitters = (np.linalg.norm(ask() - now) for _ in range(JITTER_SAMPLES))
    return bool(defect <= JITTER * size) and any(defect <= 10 * each for each in jitters)


@dataclass(eq=False)
class Replica:
    worker: RemoteWorker
    info: SolverInfo | None = None
    """None until it is admitted, and again after it has failed."""
    busy: int = 0
    failures: int = 0
    retry_at: float = 0.0
    seconds_per_row: float | None = None

    def failed(self) -> None:
        self.info, self.failures = None, self.failures + 1
        self.retry_at = time.monotonic() + min(0.05 * 2 ** min(self.failures, 10), LONGEST_BACKOFF)
