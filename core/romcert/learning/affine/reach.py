"""Where the states within a certificate's scope can lie, and so where to test the solver."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.affine.krylov import Krylov
from romcert.linalg import lengths
from romcert.model.operators import Operators
from romcert.model.outputs import row_chunks

WORK = 3e9
"""Operations to spend on each extreme of the entries. Beyond them, steps are skipped."""
RINGING = 0.3
"""A mode rings if it keeps this share of its size over a period."""
RESONANCES = 4


@dataclass(frozen=True, eq=False)
class Reach:
    """States in Krylov coordinates, then values for each entry, all from the reference."""

    peaks: Matrix
    """The farthest state of the training, then of each other run."""
    resonances: Matrix
    """Of each ringing mode at its fullest, two states a quarter period apart."""
    trained: Matrix
    """The lowest and the highest in the training runs."""
    idle: Vector
    """The extreme under the base input."""
    forced: Vector
    """The most that any signal within the inputs' swing can add: resonance too."""
    shares: Vector
    """The most that the inputs make it, for each unit of the state's norm."""

    def extent(self, swings: float, radius: float) -> Vector:
        """An estimate of the extreme under inputs within so many swings, and within `radius`."""
        return np.minimum(self.idle + swings * self.forced, radius * self.shares)


@dataclass(frozen=True, eq=False)
class Surveyor:
    """Takes runs of `operators`, in the coordinates of `basis`, to the solver's own entries."""

    krylov: Krylov
    basis: Matrix
    operators: Operators

    def reach(
        self, training: list[Matrix], others: list[Matrix], idle: list[Matrix], steps: list[Matrix]
    ) -> Reach:
        """`steps` holds the response to a step of each input alone."""
        peaks = [max(map(_peak, training), key=np.linalg.norm), *map(_peak, others)]
        forced, shares = np.zeros((2, self.krylov.job.size))
        for response in steps:
            # An entry goes farthest if the input's sign follows that of its impulse response.
            times = np.geomspace(1, len(response), self._affordable(len(steps))).astype(int)
            increments = np.diff(response[np.unique(times) - 1], axis=0)
            state, share = np.zeros((2, len(forced)))
            sizes = zip(lengths(increments), lengths(increments.cumsum(axis=0)), strict=True)
            for increment, (small, whole) in zip(self._entries(increments), sizes, strict=True):
                state += increment
                forced += np.abs(increment)
                for entries, size in (increment, small), (state, whole):
                    np.maximum(share, np.abs(entries) / (size or np.inf), out=share)
            shares = np.hypot(shares, share)  # several inputs can focus on one entry
        idling = np.abs(self._extremes(idle)).max(axis=0)
        farthest = np.array(peaks) @ self.basis.T
        resonant = np.reshape([*self._resonances()], (-1, self.operators.rank)) @ self.basis.T
        return Reach(farthest, resonant, self._extremes(training), idling, forced, shares)

    def _resonances(self) -> Iterator[Vector]:
        """Drive each of the strongest ringing modes by square waves in phase with it."""
        job, rich = self.krylov.job, self.operators
        values, vectors = np.linalg.eig(rich.linear)
        angles, sizes = np.angle(values), np.minimum(np.abs(values), 1)
        drives = np.linalg.lstsq(vectors, rich.input * job.input_swing)[0]
        strengths = np.abs(drives).sum(axis=1) / np.maximum(1 - sizes, 1 / job.horizon)
        periods = 2 * np.pi / np.maximum(angles, 1e-300)
        ringing = (periods < job.horizon) & (sizes**periods > RINGING) & (strengths > 0)
        for mode in sorted(np.flatnonzero(ringing), key=lambda i: -strengths[i])[:RESONANCES]:
            phases = angles[mode] * np.arange(job.horizon)[:, None] - np.angle(drives[mode])
            inputs = job.input_swing * np.where(np.cos(phases) < 0, -1, 1)
            run = rich.simulate(np.zeros(rich.rank), inputs)
            yield from run[[-1, -1 - max(1, round(periods[mode] / 4))]]

    def _extremes(self, runs: list[Matrix]) -> Matrix:
        low, high = extremes = np.zeros((2, self.krylov.job.size))
        for run in (each for each in runs if each.any()):
            stride = -(-len(run) // self._affordable(len(runs)))
            samples = np.vstack([run[::stride], run[np.abs(run[:, :4]).argmax(axis=0)], _peak(run)])
            for entries in self._entries(samples):
                np.minimum(low, entries, out=low)
                np.maximum(high, entries, out=high)
        return extremes

    def _affordable(self, runs: int) -> int:
        """States of each run."""
        count = WORK / (runs * len(self.basis) * self.krylov.job.size or 1)
        return int(np.clip(count, 4, 20 * self.krylov.job.horizon))

    def _entries(self, states: Matrix) -> Iterator[Vector]:
        job = self.krylov.job
        for rows in row_chunks(states @ self.basis.T, job.size):
            yield from job.whitening.unwhiten(self.krylov.basis.combine(rows))


def _peak(run: Matrix) -> Vector:
    return np.asarray(run[lengths(run).argmax()])
