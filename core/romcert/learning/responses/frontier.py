"""Design inputs that take a solver where no run has taken it yet, and where limits could hide."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.learning.faint import in_one_unit, in_own_units
from romcert.learning.responses.bands import Bands
from romcert.learning.responses.measured import Measured, Responses
from romcert.learning.responses.watched import evenly
from romcert.scratch import Table

PAIRED = 48
"""The most entries to compare in all pairs."""
NEAR = 0.001
"""The share of a range within which its end counts as reached."""
SAMPLED = (64, 192)
"""The entries and differences that stand for all, when a run is designed."""
COMMONER = 5
"""How many times more a limit on an entry counts than a contact. End stops, cut-outs, vents and
melting all watch entries."""


class Frontier:
    """How far the runs so far have taken each gauge, and how far inputs in range could.

    A gauge is one of the `entries`, as an end stop watches, or a difference of two, as a contact
    does. `strays` has the most that noise can add to the range of each entry of the state.
    """

    def __init__(self, measured: Measured, box: Matrix, entries: Indices, strays: Vector) -> None:
        self._entries, some = entries, entries[evenly(len(entries), PAIRED)]
        neighbours = np.array([self._entries[1:] - 1, self._entries[1:]])
        self._pairs = np.unique(
            np.hstack([some[np.array(np.triu_indices(len(some), 1))], neighbours]), axis=1
        )
        self._watched = np.union1d(self._entries, self._pairs)
        self._entries, self._pairs = map(self._watched.searchsorted, (self._entries, self._pairs))
        responses = measured.of(self._watched)
        rounding = np.append(
            responses.rounding[self._entries], responses.rounding[self._pairs].sum(axis=0)
        )
        steps = tuple(map(self._gauges, responses.steps))
        self._responses = replace(
            responses, free=self._gauges(responses.free), steps=steps, rounding=rounding
        )
        self._box = box
        middle, spread = self._responses.reach(box)
        self._heights = np.array([spread - middle, spread + middle])
        self._ends = self._heights.max(axis=1)
        widths = self._ends.sum(axis=0)
        # Runs are designed for the wide ranges, but a faint one does not count as reached.
        shared, owns = in_one_unit(widths), np.zeros(len(self._watched))
        owns[self._entries] = in_own_units(widths[: len(entries)], strays[entries])
        # A difference is faint only beside its own two entries.
        least = np.append(owns[self._entries], owns[self._pairs].max(axis=0))
        self._widths = least.clip(widths, shared)
        self._kinds = 1 * (np.arange(len(widths)) >= len(self._entries))
        moving = np.bincount(self._kinds, widths / shared, 2).clip(1)
        self._worth = ([COMMONER, 1] / moving)[self._kinds] / shared
        self._visited, self._tried = (
            np.full(self._ends.shape, -np.inf),
            np.zeros(self._ends.shape, bool),
        )
        low, high = self._heights[:, :, : len(self._entries)]
        self._bands = Bands(-low, high, (widths / shared)[: len(self._entries)])
        for run in (responses.free, *(responses.free + each for each in responses.steps[0])):
            self._note(self._gauges(run))

    @property
    def gaps(self) -> tuple[float, float]:
        """The largest share of its range that no run has reached: of an entry, and of a pair."""
        entries, pairs = np.split(self._gaps().clip(0, 1), [len(self._entries)], axis=1)
        return float(entries.max()), float(pairs.max(initial=0))

    @property
    def visited(self) -> Matrix:
        """The lowest value of each gauge, negated, and the highest."""
        return self._visited

    @property
    def weights(self) -> Vector:
        """The worth of each gauge in a `sample`, where it stands for those left out."""
        stands_for = (np.bincount(self._kinds, minlength=2) / SAMPLED).clip(1)
        return np.asarray(self._worth * stands_for[self._kinds])

    def gain(self, inputs: Matrix) -> float:
        """The chance that this run would be the first to close a contact, placed at random.

        That for a limit on an entry is added, as many times as those are `COMMONER`.
        """
        heights = _heights(self._responses.superposed(inputs))
        farther = (heights - self._visited).clip(0, self._gaps().clip(0) * self._widths)
        return float(farther.sum(axis=0) @ self._worth)

    def sample(self) -> tuple[Indices, Responses]:
        kinds = np.split(np.arange(len(self._kinds)), [len(self._entries)])
        some = np.concatenate(
            [
                each[np.linspace(0, len(each) - 1, min(most, len(each)), dtype=int)]
                for each, most in zip(kinds, SAMPLED, strict=True)
            ]
        )
        return some, self._responses.of(some)

    def expect(self, inputs: Matrix) -> None:
        """Count the run under these inputs as made."""
        self._note(self._responses.superposed(inputs))

    def visit(self, values: Table) -> None:
        self._note(self._gauges(values[:, self._watched]))

    def extremes(self, gap: float = NEAR, *, pairs: bool) -> Iterator[Matrix]:
        """Runs that take one gauge after another to an end that is still so far away."""
        horizon = self._responses.horizon
        while target := self._farthest(gap, pairs, self._tried):
            signal, passed = np.tile(self._box.mean(axis=0), (horizon, 1)), self._tried.copy()
            self._tried[target], done = True, 0
            # A run has time for several, if the solver is quick. Each takes at least a tenth.
            while target and done < horizon:
                passed[target], heights = True, self._heights[target[0], :, target[1]]
                needed = int(
                    np.argmax(heights >= heights.max() - NEAR / 2 * self._widths[target[1]])
                )
                peak = min(horizon, done + max(needed, bool(done) * horizon // 10, 1))
                signal[done:], done = self._hardest(*target, peak)[done:], peak
                self.expect(signal[:done])
                target = self._farthest(NEAR, True, passed)
            yield signal

    def between(self) -> Iterator[Matrix]:
        """Runs that take an entry into the widest stretch that all others have jumped over."""
        while target := self._bands.take_widest():
            entry, level = target
            below, above = self._heights[:, :, entry] + [[level], [-level]]
            room = np.minimum(below, above)
            # With room to spare, early is better: a run's last state acts on no step.
            step = int(np.argmax(room >= room.max() / 2))
            low, high = (self._hardest(side, entry, step) for side in (0, 1))
            signal = (low + (high - low) * below[step] / (below + above)[step]).clip(*self._box)
            self.expect(signal)
            yield signal

    def _gauges(self, values: Floats) -> Floats:
        first, second = (values.take(each, axis=-1) for each in self._pairs)  # faster than indexing
        return np.concatenate([values.take(self._entries, axis=-1), first - second], axis=-1)

    def _note(self, gauges: Matrix) -> None:
        self._visited = np.maximum(self._visited, _heights(gauges))
        self._bands.note(gauges[:, : len(self._entries)])

    def _gaps(self) -> Matrix:
        # The reach is known only to the rounding of the responses that add up to it.
        doubt = 4 * len(self._responses.swings) * self._responses.rounding
        return np.asarray((self._ends - self._visited - doubt) / self._widths)

    def _farthest(
        self, gap: float, pairs: bool, but: np.typing.NDArray[np.bool]
    ) -> tuple[int, int] | None:
        """The side and the gauge. Entries come first, since limits on them are the most common."""
        gaps = np.where(but, 0, self._gaps())
        for some in (gaps[:, : len(self._entries)], gaps)[: 1 + pairs]:
            if some.max() > gap:
                return divmod(int(some.argmax()), int(some.shape[1]))
        return None

    def _hardest(self, side: int, gauge: int, peak: int) -> Matrix:
        """Each input follows the sign of its impulse response. After the peak, it is reversed."""
        responses = self._responses
        pushes = (
            (2 * side - 1) * np.sign(responses.swings) * np.diff(responses.steps[-1][:, :, gauge]).T
        )
        # A push that drowns in the rounding goes with those around it.
        blurred = uniform_filter1d(pushes, max(1, len(pushes) // 8), axis=0, mode="nearest")
        high = np.where(np.abs(pushes) > 4 * responses.rounding[gauge], pushes, blurred) > 0
        steps = np.arange(responses.horizon)
        high = high[(peak - 1 - steps).clip(0, len(high) - 1)] != (steps[:, None] >= peak)
        return np.asarray(np.where(high, self._box[1], self._box[0]))


def _heights(gauges: Matrix) -> Matrix:
    return np.array([-gauges.min(axis=0), gauges.max(axis=0)])
