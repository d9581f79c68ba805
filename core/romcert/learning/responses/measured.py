"""A linear solver's step responses, and what follows from them by superposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.learning import noise
from romcert.model.certificates.summed import activities

DOUBTS = 6.0
"""Standard deviations of rounding noise by which a fitted response may be off, in its Euclidean
norm. A fit keeps about √m of them, for the m terms that it has, and m seldom passes 30."""


@dataclass(frozen=True, eq=False)
class Run:
    """(K, p) and (K + 1, entries). Outputs follow the state, as further entries."""

    inputs: Matrix
    values: Matrix


@dataclass(frozen=True, eq=False)
class Responses:
    base_input: Vector
    swings: Vector
    """The height of each input's step."""
    free: Matrix
    """The run under the base input."""
    steps: tuple[Floats, ...]
    """Entry j, (p, K + 1 − j, entries), is what a step of each input adds if it comes in step j.
    The last also serves for all later steps."""
    rounding: Vector
    """The most by which the number format moves each entry."""

    @property
    def horizon(self) -> int:
        return len(self.free) - 1

    @property
    def lag(self) -> int:
        """The number of start-up steps."""
        return len(self.steps) - 1

    @cached_property
    def channels(self) -> list[Matrix]:
        """The drift, as the response to a step of 1, and then every other response."""
        return [self.free - self.free[0], *(each for block in self.steps for each in block)]

    @cached_property
    def motion(self) -> Vector:
        """Of each entry, in any one response."""
        return np.asarray(np.max([np.abs(each).max(axis=0) for each in self.channels], axis=0))

    @property
    def deviation(self) -> Vector:
        """Of the noise in a response, which is the difference of two rounded runs."""
        return np.asarray((2 / 3) ** 0.5 * self.rounding)

    @cached_property
    def carried(self) -> Vector:
        """What each entry's rounding can add up to, if the solver steps on from rounded states.

        Such a solver drops every change below its last digit, for as long as it remembers. The
        slowest entry shows how long that is. One that hardly moves may itself be stuck.
        """
        clear = self.motion > self.horizon * self.rounding
        lags = [np.abs(each - each[-1]).sum(axis=0)[clear] for each in self.channels]
        memory = 2 * (lags / self.motion[clear]).max(initial=0)  # a ramp lags by half its length
        return np.asarray(self.rounding * np.where(clear, min(memory, self.horizon), self.horizon))

    def activity(self, inputs: Matrix) -> Vector:
        return activities(inputs, self.base_input, np.abs(self.swings))

    def superposed(self, inputs: Matrix) -> Matrix:
        """The run that a linear solver makes."""
        count, last = len(inputs), self.lag
        changes = np.diff(inputs, axis=0, prepend=self.base_input[None]) / self.swings
        total = self.free[: count + 1].copy()
        for step, block in enumerate(self.steps[: min(last, count)]):
            total[step:] += np.tensordot(changes[step], block[:, : count + 1 - step], 1)
        for later, response in zip(changes[last:].T, self.steps[last], strict=True):
            if later.any():
                total[last:] += _convolved(later, response)[: count + 1 - last]
        return total

    def unexplained(self, run: Run) -> Matrix:
        """How far each value of a run is from the superposition, beyond what rounding explains."""
        explained = DOUBTS * np.outer(self.activity(run.inputs), self.deviation)
        return np.asarray(
            np.maximum(np.abs(run.values - self.superposed(run.inputs)) - explained, 0)
        )

    def beyond_any_rounding(self, run: Run) -> Vector:
        """Each entry's largest miss, if it is more than all its roundings could add up to.

        Under tiny inputs this is the sharper test, and finds steps that the solver drops.
        """
        changes = np.diff(run.inputs, axis=0, prepend=self.base_input[None]) / self.swings
        missed = np.abs(run.values - self.superposed(run.inputs)).max(axis=0)
        return np.where(missed > 2 * (1 + np.abs(changes).sum()) * self.rounding, missed, 0.0)

    def reach(self, box: Matrix) -> tuple[Floats, Floats]:
        """The middle input's run, and by how much any input in `box` can differ from it."""
        halves = np.diff(box, axis=0)[0] / 2 / np.abs(self.swings)
        middle = self.superposed(np.tile(box.mean(axis=0), (self.horizon, 1)))
        spread = np.zeros(middle.shape)
        for half, response in zip(halves, self.steps[-1], strict=True):
            # Rounding noise would add up to a reach that no input has.
            impulse = np.maximum(np.abs(np.diff(response, axis=0)) - 4 * self.rounding, 0)
            swept = np.maximum(impulse.cumsum(axis=0), np.abs(response[1:]))
            spread[1 : len(response)] += half * swept
            spread[len(response) :] += half * swept[-1]
        return middle, spread


def rounding_of(states: list[Matrix]) -> Vector:
    """Half a unit in the last place that the solver gives, for each entry."""
    largest = np.max([np.abs(each).max(axis=0) for each in states], axis=0)
    sample = np.vstack([each[1:][:: -(-len(each) // 12)] for each in states])
    quantum, name = noise.quantum(sample)
    if name.endswith("digits"):  # the unit is the same throughout a decade
        return np.asarray(quantum * 10 ** np.floor(np.log10(largest + 1e-300)))
    # Round-off in a step is carried through the run, so it counts many times.
    least = 64 * EPS * largest + noise.last_decimal(sample) / 2
    return np.asarray(np.maximum(quantum * largest, least))


def _convolved(signal: Vector, response: Matrix) -> Matrix:
    """SciPy's `fftconvolve` is the same, but loading it would cost each job half a second."""
    size = fft.next_fast_len(len(signal) + len(response) - 1, real=True)
    spectrum = fft.rfft(signal, size)[:, None] * fft.rfft(response, size, axis=0)
    return np.asarray(fft.irfft(spectrum, size, axis=0))
