"""The random shapes of a mixed family. Each maps a run's progress, from 0 to 1, into [0, 1]."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.random import Generator

from romcert.arrays import Vector

Name = Literal["levels", "pulses", "ramps", "sines"]
MOST_CYCLES = 12
"""In one run. A horizon is seldom longer than a dozen of the events that it is chosen for."""


def levels(progress: Vector, rng: Generator) -> Vector:
    """Held values, with jumps at random times."""
    jumps = np.sort(rng.random(int(_cycles(rng))))
    return np.asarray(_values(len(jumps) + 1, rng)[np.searchsorted(jumps, progress)])


def pulses(progress: Vector, rng: Generator) -> Vector:
    """A duty cycle between a value in the lower half and one in the upper."""
    on = (_cycles(rng) * progress + rng.random()) % 1 < rng.uniform(0.1, 0.9)
    low, high = np.maximum(rng.uniform(-0.5, 0.5, 2), 0)
    return np.asarray(np.where(on, 1 - high, low))


def ramps(progress: Vector, rng: Generator) -> Vector:
    """Straight lines between values at random times."""
    corners = np.hstack([0, np.sort(rng.random(int(1.5 * _cycles(rng)))), 1])
    return np.asarray(np.interp(progress, corners, _values(len(corners), rng)))


def sines(progress: Vector, rng: Generator) -> Vector:
    """One wave, with the extremes of `pulses`."""
    wave = (1 + np.sin(2 * np.pi * (_cycles(rng) * progress + rng.random()))) / 2
    low, high = np.maximum(rng.uniform(-0.5, 0.5, 2), 0)
    return np.asarray(low + (1 - high - low) * wave)


SHAPES: dict[Name, Callable[[Vector, Generator], Vector]] = {
    "levels": levels,
    "pulses": pulses,
    "ramps": ramps,
    "sines": sines,
}


def loaded(shares: Vector, rng: Generator) -> Vector:
    """One signal in five keeps to a part of the range, which the others only pass through."""
    if rng.random() < 0.8:
        return shares
    width = rng.uniform(0.1, 0.7)
    return np.asarray((1 - width) * _values(1, rng) + width * shares)


def _cycles(rng: Generator) -> float:
    """From half a cycle on. Slow signals drive a state farthest, so they are the more likely."""
    return float(rng.uniform(0.5**0.5, MOST_CYCLES**0.5) ** 2)


def _values(count: int, rng: Generator) -> Vector:
    """One in three is an end of the range, as off and full load are common."""
    return np.clip(rng.uniform(-0.25, 1.25, count), 0, 1)
