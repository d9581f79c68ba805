"""Ways to leave stored data out of a fit, so that they can judge it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.learning.polynomial import recordings
from romcert.learning.polynomial.frames import Modes, find_modes, separate_bases
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.snapshots.layout import SAY_WHICH
from romcert.learning.snapshots.stretches import Series, Stretch
from romcert.linalg import triangle

FOLDS = 3
"""Each costs a fit of every candidate. With fewer runs, one left out takes half the data along."""
FEWEST_STEPS = 4
"""A shorter run has nothing to spare."""


@dataclass(frozen=True, eq=False)
class Fold:
    kept: list[Stretch]
    left_out: list[Stretch]
    turn: Matrix
    """Its columns are the modes of what is kept, in the coordinates of those of all data."""


@dataclass(frozen=True, eq=False)
class Study:
    """The stored runs on one set of modes."""

    modes: Modes
    runs: list[Series]

    @classmethod
    def of(cls, problem: PolynomialProblem) -> "Study":
        modes = find_modes(problem, stored := recordings.stored(problem))
        pairs = zip(problem.snapshots, stored, strict=True)
        return cls(modes, [Series.of(run, recording, modes) for run, recording in pairs])

    @cached_property
    def motion(self) -> float:
        """Errors are shares of this."""
        return max(run.motion for run in self.runs) or 1.0

    @property
    def by_runs(self) -> bool:
        return len(self.runs) >= FOLDS

    @cached_property
    def whole(self) -> Fold:
        """It keeps everything, and is judged by the same."""
        runs = [Stretch(run, 0, run.steps) for run in self.runs]
        return Fold(runs, runs, np.eye(len(self.modes.rows)))

    @cached_property
    def folds(self) -> list[Fold]:
        return [self._fold(kept, left_out) for kept, left_out in self._splits()]

    def projection_error(self, rank: int) -> float:
        """The largest, as a share of the motion."""
        return float(np.sqrt(max(run.missed[:, rank].max() for run in self.runs)) / self.motion)

    def _splits(self) -> Iterator[tuple[list[Stretch], list[Stretch]]]:
        runs = self.whole.kept
        if self.by_runs:
            for fold in range(FOLDS):
                yield [run for i, run in enumerate(runs) if i % FOLDS != fold], runs[fold::FOLDS]
            return
        short = [each for each in runs if each.last < FEWEST_STEPS]
        thirds = [_thirds(run) for run in self.runs if run.steps >= FEWEST_STEPS]
        for out in (2, 1):
            kept = [part for parts in thirds for i, part in enumerate(parts) if i != out]
            yield kept + short, [parts[out] for parts in thirds]

    def _fold(self, kept: list[Stretch], left_out: list[Stretch]) -> Fold:
        problem = self.modes.problem
        if problem.sizing.basis is not None or separate_bases(problem):
            return Fold(kept, left_out, self.whole.turn)
        states = np.vstack([each.run.coordinates[each.rows] for each in kept])
        turn = np.linalg.svd(triangle(states))[2].T
        turned = {run: run.turned(turn) for run in self.runs}
        moved = ([replace(s, run=turned[s.run]) for s in side] for side in (kept, left_out))
        return Fold(next(moved), next(moved), turn)


def require_enough(problem: PolynomialProblem) -> None:
    shapes = [run.states.shape for run in problem.snapshots]
    if len(shapes) < FOLDS and max(shapes)[0] <= FEWEST_STEPS:
        raise InvalidInput(
            f"The longest stored run has shape {max(shapes)}: too few steps to test a model on. "
            f"Give {FEWEST_STEPS + 1} states, or {FOLDS} runs. Is it transposed? {SAY_WHICH}"
        )


def _thirds(run: Series) -> list[Stretch]:
    """By the distance covered, since a run that has settled tests nothing.

    The first stretch is never left out: fast transients show only there.
    """
    reached = int(np.searchsorted(run.path, 2 / 3 * run.path[-1]))
    # A jump in the first few steps must still leave steps to fit to.
    cut = min(max(reached, run.steps // 4, 3), run.steps - 1)
    half = (cut + 1) // 2
    return [Stretch(run, 0, half), Stretch(run, half, cut), Stretch(run, cut, run.steps)]
