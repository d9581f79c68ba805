"""What a job tells its caller, and what it remembers if it is interrupted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.scratch import MEMORY, Scratch, Table
from romcert.solver import Solver

KEY_BYTES = 16
"""Of the digest under which an answer is kept."""


@dataclass(frozen=True)
class Progress:
    """How far a job is, as the `progress` function of `learn` gets it."""

    stage: str
    """What the job is doing, in words."""
    steps: int
    """The solver steps spent so far."""
    planned: int | None = None
    """The expected total. None until there is a plan."""


OnProgress = Callable[[Progress], None]
"""Called after every batch of queries. An exception from it stops the job."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some steps of a run. With no `state`, it is the run of a solver from its own start."""

    state: Vector | None
    inputs: Matrix
    parameters: Parameters
    scratch: Scratch = MEMORY
    """Where its states go, if the solver takes its steps without a restart."""


class Journal(Protocol):
    """The durable memory of a job. Learning is deterministic, so a resume is a replay."""

    def solver(self, test: int | None) -> Solver:
        """The job's solver, keeping each answer and reusing it for a bit-identical query.

        With `test=None`, answers are shared by all jobs on a solver of the same `version`, if it
        has one. Otherwise this is the job's `test`-th test of the solver: no answer is reused but
        those that an earlier attempt of this same job got in this same test.
        """

    def runs(self, stretches: Sequence[Stretch], test: int | None) -> list[Table]:
        """The states after each step of each. They may run at once, and are kept as above.

        Of a stretch from the solver's own start, that start comes first: K + 1 rows.
        """

    def recall(self, key: str) -> Floats | None:
        """What an earlier attempt of this job kept under `key`."""

    def keep(self, key: str, array: Floats) -> None:
        """Keep an array that later queries depend on, no later than the answers that follow it.

        Another machine's arithmetic would compute it with other last bits, and so miss every
        answer already paid for. The caller may change `array` after the call.
        """


def pinned(journal: Journal | None, key: str, array: Floats) -> Floats:
    """`array`, or what an interrupted attempt computed in its place and based queries on."""
    if journal is None:
        return array
    if (kept := journal.recall(key)) is not None and kept.shape[1:] == array.shape[1:]:
        return kept
    journal.keep(key, array)
    return array
