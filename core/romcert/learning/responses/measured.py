"""A linear solver's step responses, and what follows from them by superposition."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from romcert.arrays import EPS, Floats, Indices, Matrix, Vector
from romcert.learning import noise
from romcert.model.certificates.summed import activities
from romcert.scratch import Table, spans

DOUBTS = 6.0
"""Standard deviations of rounding noise by which a fitted response may be off, in its Euclidean
norm. A fit keeps about √m of them, for the m terms that it has, and m seldom passes 30."""
BLOCK = 2**19
"""Values of the responses that are worked on at once: 4 MB, which stay in the processor's cache."""
NARROWEST = 32
"""Entries in a block, however long the runs are. With fewer, each row costs too much."""

Entries = slice | Indices


@dataclass(frozen=True, eq=False)
class Recording:
    """(K, p) and (K + 1, entries). Outputs follow the state, as further entries."""

    inputs: Matrix
    values: Table
    """It may go on beyond the inputs."""

    def of(self, entries: Entries) -> Matrix:
        return self.values[: len(self.inputs) + 1, entries]


@dataclass(frozen=True, eq=False)
class Run(Recording):
    """One that is in memory."""

    values: Matrix


class Miss(NamedTuple):
    """How far each entry of a run is from the superposition, at its worst step."""

    unexplained: Vector
    """Beyond what rounding explains."""
    beyond_any_rounding: Vector
    """All of it, if that is more than all its roundings could add up to. Under tiny inputs this
    is the sharper test, and finds steps that the solver drops."""


class Measured(ABC):
    """Step responses that need not fit in memory. Every entry is looked at, a block at a time."""

    base_input: Vector
    swings: Vector
    """The height of each input's step."""
    free: Table
    """The run under the base input."""
    rounding: Vector
    """The most by which the number format moves each entry."""

    @property
    @abstractmethod
    def lag(self) -> int:
        """The number of start-up steps."""

    @property
    @abstractmethod
    def first_steps(self) -> Matrix:
        """(p, entries): what a step of each input adds at once, after the start-up."""

    @abstractmethod
    def of(self, entries: Entries) -> "Responses":
        """Those of some entries, in memory. Indices in rising order are read fastest."""

    @property
    def horizon(self) -> int:
        return len(self.free) - 1

    @property
    def deviation(self) -> Vector:
        """Of the noise in a response, which is the difference of two rounded runs."""
        return np.asarray((2 / 3) ** 0.5 * self.rounding)

    @cached_property
    def blocks(self) -> list[slice]:
        rows = len(self.free) * (1 + (1 + self.lag) * len(self.swings))
        return spans(len(self.rounding), max(BLOCK // rows, NARROWEST))

    def parts(self) -> Iterator[tuple[slice, "Responses"]]:
        return ((entries, self.of(entries)) for entries in self.blocks)

    def by_entry(self, measure: Callable[["Responses"], Floats]) -> Floats:
        """What `measure` finds for the entries of each part, along its last axis."""
        return np.concatenate([measure(part) for _, part in self.parts()], axis=-1)

    @cached_property
    def motion(self) -> Vector:
        """Of each entry, in any one response."""
        return self.by_entry(lambda part: np.max([*map(largest, part.channels)], axis=0))

    @cached_property
    def carried(self) -> Vector:
        """What each entry's rounding can add up to, if the solver steps on from rounded states.

        Such a solver drops every change below its last digit, for as long as it remembers. The
        slowest entry shows how long that is. One that hardly moves may itself be stuck.
        """

        def lags(part: Responses) -> Vector:
            return np.asarray(
                np.max([np.abs(x - x[-1]).sum(axis=0) for x in part.channels], axis=0)
            )

        clear = self.motion > self.horizon * self.rounding
        # A ramp lags by half its length.
        memory = 2 * (self.by_entry(lags)[clear] / self.motion[clear]).max(initial=0)
        return np.asarray(self.rounding * np.where(clear, min(memory, self.horizon), self.horizon))

    def activity(self, inputs: Matrix) -> Vector:
        return activities(inputs, self.base_input, np.abs(self.swings))

    def misses(self, runs: Sequence[Recording]) -> list[Miss]:
        """Each run is compared once, and all new ones in the same pass over the entries."""
        if new := [run for run in runs if run not in self._misses]:
            found = np.empty((len(new), 2, len(self.rounding)))
            for entries, part in self.parts():
                found[:, :, entries] = [part.miss(run.inputs, run.of(entries)) for run in new]
            self._misses.update(zip(new, (Miss(*each) for each in found), strict=True))
        return [self._misses[run] for run in runs]

    @cached_property
    def _misses(self) -> dict[Recording, Miss]:
        return {}


@dataclass(frozen=True, eq=False)
class Responses(Measured):
    """Those that are in memory."""

    base_input: Vector
    swings: Vector
    free: Matrix
    steps: tuple[Floats, ...]
    """Entry j, (p, K + 1 − j, entries), is what a step of each input adds if it comes in step j.
    The last also serves for all later steps."""
    rounding: Vector

    @property
    def lag(self) -> int:
        return len(self.steps) - 1

    @property
    def first_steps(self) -> Matrix:
        return self.steps[-1][:, 1]

    def of(self, entries: Entries) -> "Responses":
        free, steps = self.free[:, entries], tuple(each[..., entries] for each in self.steps)
        return replace(self, free=free, steps=steps, rounding=self.rounding[entries])

    @cached_property
    def channels(self) -> list[Matrix]:
        """The drift, as the response to a step of 1, and then every other response."""
        return [self.free - self.free[0], *(each for block in self.steps for each in block)]

    def superposed(self, inputs: Matrix) -> Matrix:
        """The run that a linear solver makes."""
        if len(self.blocks) > 1:
            return self.by_entry(lambda part: part.superposed(inputs))
        count, last, changes = len(inputs), self.lag, self._changes(inputs)
        total = self.free[: count + 1].copy()
        # Only changes after those of the start-up need a convolution.
        direct = last if changes[last + 1 :].any() else last + 1
        for step, block in enumerate(self.steps[: min(direct, count)]):
            total[step:] += np.tensordot(changes[step], block[:, : count + 1 - step], 1)
        if direct == last:
            total[last:] += self._convolved(changes[last:])[: count + 1 - last]
        return total

    def miss(self, inputs: Matrix, values: Matrix) -> Miss:
        gaps = self.superposed(inputs)
        gaps -= values
        whole = np.abs(gaps, out=gaps).max(axis=0)
        gaps -= np.outer(DOUBTS * self.activity(inputs), self.deviation)
        roundings = 2 * (1 + np.abs(self._changes(inputs)).sum()) * self.rounding
        return Miss(gaps.max(axis=0, initial=0), np.where(whole > roundings, whole, 0.0))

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

    def _changes(self, inputs: Matrix) -> Matrix:
        return np.asarray(np.diff(inputs, axis=0, prepend=self.base_input[None]) / self.swings)

    def _convolved(self, changes: Matrix) -> Matrix:
        """SciPy's `fftconvolve` would transform the responses anew for each run and each input."""
        size, spectra = self._spectra
        signals = fft.rfft(changes, size, axis=0)
        return np.asarray(fft.irfft((signals[:, None] @ spectra)[:, 0], size, axis=0))

    @cached_property
    def _spectra(self) -> tuple[int, NDArray[np.complex128]]:
        """Their length in time, and (frequencies, p, entries)."""
        size = fft.next_fast_len(2 * (self.horizon - self.lag), real=True)
        return size, np.asarray(fft.rfft(self.steps[-1], size, axis=1)).swapaxes(0, 1)


def largest(values: Matrix) -> Vector:
    """The size of each column, with no copy."""
    return np.asarray(np.maximum(values.max(axis=0), -values.min(axis=0)))


def rounding_of(runs: Sequence[Table], size: int | None = None) -> Vector:
    """Half a unit in the last place that the solver gives, for each of the first `size` entries."""
    size = size or runs[0].shape[1]
    blocks = spans(size, max(BLOCK // len(runs[0]), NARROWEST))
    peaks = np.max([np.hstack([largest(run[:, each]) for each in blocks]) for run in runs], axis=0)
    some = slice(0, size, max(1, size // noise.SAMPLED))
    sample = np.vstack([run[1 :: -(-len(run) // 12), some] for run in runs])
    quantum, name = noise.quantum(sample)
    if name.endswith("digits"):  # the unit is the same throughout a decade
        return np.asarray(quantum * 10 ** np.floor(np.log10(peaks + 1e-300)))
    # Round-off in a step is carried through the run, so it counts many times.
    least = 64 * EPS * peaks + noise.last_decimal(sample) / 2
    return np.asarray(np.maximum(quantum * peaks, least))
