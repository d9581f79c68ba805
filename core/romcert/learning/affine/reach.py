"""Where the runs in a certificate's scope can go, and so where to test the solver."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.learning.affine.compression import SLACK, compress
from romcert.learning.affine.draft import DraftRun
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.powers import FEWEST_TIMES, responses_at, spaced_times
from romcert.linalg import lengths
from romcert.model.dynamics.polynomial import Operators
from romcert.scratch import spans

WORK = 2e10
"""Operations to spend on the extremes, about a second. Beyond them, steps are sampled."""
BAND, ROWS = 512, 256
"""Entries, and rows of them, that are worked on at once: 1 MB, which stays in the cache."""
FINEST = 1e-8
"""Of the response: what a sketch may leave out of all that the queries show. A valve that moves by
millimetres beside a field of pressures is about so small a part of it."""


@dataclass(frozen=True, eq=False)
class Sketch:
    """A rough model in the Krylov space, good enough to tell where runs go."""

    krylov: Krylov
    evidence: Evidence
    basis: Matrix
    operators: Operators

    @classmethod
    def of(cls, explorer: Explorer, basis: Matrix | None = None) -> "Sketch":
        """A draft's `basis` serves if it already leaks as little as a sketch's would."""
        allowed = min(FINEST / explorer.problem.horizon, explorer.allowed_leak)
        finer = explorer.allowed_leak > max(allowed, SLACK * explorer.leak)
        if basis is None or finer or len(basis) < explorer.krylov.queried:
            basis = compress(explorer, 1, allowed)[0]
        evidence = explorer.krylov.evidence()
        return cls(explorer.krylov, evidence, basis, evidence.project(basis)[0])

    def run(self, run: DraftRun) -> Matrix:
        return run.states(self.evidence, self.basis, self.operators)

    def changes(self, coordinates: Matrix) -> Matrix:
        """In the solver's own entries, from the reference."""
        return self.krylov.changes(coordinates @ self.basis.T)

    def reach(self, input_range: Matrix, starts: set[int]) -> Matrix:
        """The lowest and highest change of each entry under any input in range.

        An entry goes farthest if each input's sign follows that of its impulse response. So its
        range is the run under the middle input, ± the sum of those responses' magnitudes.
        """
        problem, rich = self.krylov.problem, self.operators
        middle, half = input_range.mean(axis=0), np.diff(input_range, axis=0)[0] / 2
        held, times = np.tile(middle, (problem.horizon, 1)), self._times(len(half) + len(starts))
        centres = np.stack([self.run(DraftRun(held, start))[times] for start in starts], axis=1)
        impulses = responses_at(rich.linear, rich.input * half, times)
        impulses *= np.diff(times, append=times[-1])[:, None, None]
        return self._by_entry(partial(_extremes, centres, impulses))

    def hardest(self, input_range: Matrix, entry: int, side: int) -> DraftRun:
        """The run from the reference that ends with this entry at its lowest (0) or highest (1)."""
        problem, rich, middle = self.krylov.problem, self.operators, input_range.mean(axis=0)
        gauge = problem.whitening.functionals((2 * side - 1) * np.eye(1, problem.size, entry))
        gauge = self.krylov.basis.coordinates(gauge)[0, : len(self.basis)] @ self.basis
        held = np.tile(middle, (problem.horizon, 1))
        adjoint = Operators.affine(rich.linear.T, rich.input[:, :0], 0 * rich.constant)
        pushes = adjoint.simulate(gauge, held[1:, :0]) @ rich.input * (input_range[1] - middle)
        heights = self.run(DraftRun(held))[1:] @ gauge + np.abs(pushes).sum(axis=1).cumsum()
        upward = pushes[heights.argmax() :: -1] > 0
        return DraftRun(np.where(upward, input_range[1], input_range[0]))

    def extent(self, runs: list[DraftRun]) -> Matrix:
        """The same along these runs alone."""
        states = np.vstack([self.run(run)[self._times(len(runs))] for run in runs])[:, None]
        return self._by_entry(partial(_extremes, states, states[:, :0]))

    def _times(self, runs: int) -> Indices:
        problem = self.krylov.problem
        affordable = max(FEWEST_TIMES, int(WORK / (runs * len(self.basis) * problem.size)))
        return spaced_times(problem.horizon, affordable)

    def _by_entry(self, measure: Callable[[Matrix], Matrix]) -> Matrix:
        shapes = self.krylov.changes(self.basis.T)
        return np.hstack([measure(shapes[:, band]) for band in spans(shapes.shape[1], BAND)])

    def near_rest(self, inputs: Matrix, distances: Vector) -> Iterator[tuple[Matrix, Vector]]:
        """For each input: changes at these distances from its steady state, on the slowest way.

        An iteration stops within its tolerance of that state, which the sketch may miss by more.
        """
        rich = self.evidence.project(np.eye(len(self.basis)))[0]
        base = self.krylov.problem.base_input
        settle = np.linalg.pinv(np.eye(rich.rank) - rich.linear)
        slowest = settle @ settle.sum(axis=1, keepdims=True)
        offsets = np.outer(distances, slowest / (lengths(slowest.T) + 1e-300))
        for held in inputs:
            steady = settle @ (rich.constant + rich.input @ (held - base))
            yield self.krylov.changes(steady - offsets), held


def _extremes(centres: Floats, impulses: Floats, shapes: Matrix) -> Matrix:
    """Of each entry: any of the centres at a time, ± the magnitudes of all impulses before it."""
    low, high = extremes = np.zeros((2, width := shapes.shape[1]))
    swept = np.zeros(width)

    def entries(coordinates: Floats) -> Floats:
        rows = coordinates.reshape(-1, len(shapes)) @ shapes
        return rows.reshape(*coordinates.shape[:2], width)

    for times in spans(len(centres), 1 + ROWS // (centres.shape[1] + impulses.shape[1])):
        middles, pushes = entries(centres[times]), np.abs(entries(impulses[times])).sum(axis=1)
        spreads = np.vstack([swept, pushes]).cumsum(axis=0)
        np.minimum(low, (middles.min(axis=1) - spreads[:-1]).min(axis=0), out=low)
        np.maximum(high, (middles.max(axis=1) + spreads[:-1]).max(axis=0), out=high)
        swept = spreads[-1]
    return extremes
