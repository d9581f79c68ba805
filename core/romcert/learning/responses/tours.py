"""Shape the few runs of a slow solver so that they take many gauges far at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft

from romcert.arrays import Floats, Indices, Matrix
from romcert.learning.responses import signals
from romcert.learning.responses.frontier import Frontier

STRETCHES = 200
"""The most times at which a designed input changes. It keeps a search near ten milliseconds."""
STARTS = (1, 1, 2, 2, 2, 3, 3, 4, 4, 6, 8, 8)
"""The numbers of random corners that the searches begin with. More searches gain little."""
ASCENTS = 4
"""A search has nearly always settled after so many improvements."""


class Tour(NamedTuple):
    inputs: Matrix
    heights: Matrix
    """How far it takes each gauge down and up from its start, times the gauge's weight."""


class Tours:
    """Each kind of run is designed for what the heights that were `reached` leave to gain.

    That gain is convex in the inputs. So a search cannot lose by moving each input all the way in
    the direction that helps. Inputs are shares of their range here, from −½ to ½.
    """

    def __init__(self, frontier: Frontier, box: Matrix, rng: Generator) -> None:
        self._frontier, self._box, self._rng = frontier, box, rng
        self._watched, responses = frontier.sample()
        self._steps, self._stride = responses.horizon, -(-responses.horizon // STRETCHES)
        self._count = -(-self._steps // self._stride)
        times = np.minimum(np.arange(self._count + 1) * self._stride, self._steps - responses.lag)
        self._weights = weights = frontier.weights[self._watched]
        widths = (box[1] - box[0]) / responses.swings
        pulses = np.diff(responses.steps[-1][:, times], axis=1) * weights * widths[:, None, None]
        self._size = fft.next_fast_len(2 * self._count, real=True)
        self._spectra = fft.rfft(pulses.astype("f4").transpose(1, 0, 2), self._size, axis=0)
        middle = responses.superposed(np.tile(box.mean(axis=0), (self._steps, 1)))
        self._start = np.array([-middle[0], middle[0]])
        self._middle = ((middle[times[1:]] - middle[0]) * weights).astype("f4")

    def together(self, *kinds: Callable[[Matrix], Tour]) -> list[Matrix]:
        """One run of each kind. Each is designed once more when the others are known."""
        before = (self._frontier.visited[:, self._watched] - self._start) * self._weights
        tours = dict[int, Tour]()
        for index, design in 2 * list(enumerate(kinds)):
            earlier = [tours.pop(index)] if index in tours else []
            reached = np.max([before, *(each.heights for each in tours.values())], axis=0)
            choices = [design(reached), *earlier]
            gains = [np.maximum(each.heights, reached).sum() for each in choices]
            tours[index] = choices[int(np.argmax(gains))]
        return [tour.inputs for tour in tours.values()]

    def corners(self, reached: Matrix) -> Tour:
        """Jumps between the ends of the range. They meet no band, and so tell one from noise."""

        def towards(slopes: Floats, shares: Floats) -> Floats:
            faint = np.abs(slopes) <= 1e-4 * np.abs(slopes).max()  # the round-off of singles
            return np.where(faint, shares, np.sign(slopes) / 2)

        shares, heights = self._best(reached, self._starts(), towards)
        return Tour(np.where(self._at_every_step(shares) > 0, self._box[1], self._box[0]), heights)

    def levels(self, reached: Matrix) -> Tour:
        """Evenly spaced levels of each input, for dead and skipped bands.

        A quarter come first and in random order, since an iteration errs most after a jump.
        """
        levels, noisy = signals.levels(self._box, self._steps, self._rng), self._steps // 4
        skipped = noisy // self._stride
        even = np.linspace(-0.5, 0.5, self._count - skipped)

        def towards(slopes: Floats, shares: Floats) -> Floats:
            return np.concatenate([0 * shares[:skipped], even[_ranks(slopes[skipped:])]])

        starts = self._starts()
        starts = towards(starts + self._rng.random(starts.shape) / 2, starts)
        shares, heights = self._best(reached, starts, towards)
        ranks = _ranks(self._at_every_step(shares)[noisy:])
        levels[noisy:] = np.take_along_axis(np.sort(levels[noisy:], axis=0), ranks, axis=0)
        return Tour(levels, heights)

    def ramp(self, reached: Matrix) -> Tour:
        ends = self._rng.choice([-0.5, 0.5], (len(STARTS), self._box.shape[1]))
        shares, heights = self._best(reached, np.linspace(-ends, ends, self._count))
        return Tour(signals.ramp(self._box, self._steps, shares[-1]), heights)

    def _at_every_step(self, stretches: Matrix) -> Matrix:
        return np.repeat(stretches, self._stride, axis=0)[: self._steps]

    def _starts(self) -> Floats:
        """(stretch, search, input)."""
        corners = self._rng.choice([-0.5, 0.5], (max(STARTS), len(STARTS), self._box.shape[1]))
        turns = np.outer(np.arange(self._count), STARTS) // self._count
        return np.asarray(corners[turns, np.arange(len(STARTS))])

    def _best(
        self,
        reached: Matrix,
        shares: Floats,
        towards: Callable[[Floats, Floats], Floats] | None = None,
    ) -> Tour:
        for left in reversed(range(1 + ASCENTS * bool(towards))):
            gauges = self._middle[:, None] + self._through(self._spectra, shares)
            heights = np.stack([-gauges.min(axis=0), gauges.max(axis=0)], axis=1)
            if left and towards:
                pulls, (search, gauge) = np.zeros_like(gauges), np.indices(gauges.shape[1:])
                pulls[gauges.argmin(axis=0), search, gauge] -= heights[:, 0] > reached[0]
                pulls[gauges.argmax(axis=0), search, gauge] += heights[:, 1] > reached[1]
                shares = towards(self._through(self._spectra.conj().mT, pulls), shares)
        best = np.maximum(heights, reached).sum(axis=(1, 2)).argmax()
        return Tour(shares[:, best], heights[best])

    def _through(self, spectra: Floats, series: Floats) -> Floats:
        spectrum = fft.rfft(series.astype("f4"), self._size, axis=0) @ spectra
        return np.asarray(fft.irfft(spectrum, self._size, axis=0)[: self._count])


def _ranks(values: Floats) -> Indices:
    return values.argsort(axis=0, kind="stable").argsort(axis=0)
