"""One value for each of the solver's steps, from a signal that is known at other times."""

import math

import numpy as np

from romcert.arrays import Matrix, Vector

_PRINTED = 0.01
"""The share of a step by which a time may be off: it is often printed to two decimals of dt."""


def steps_evenly(times: Vector, dt: float) -> bool:
    """Whether each time is one step after the last, as far as six printed digits tell."""
    expected = dt * np.arange(len(times))
    return bool((np.abs(times - times[0] - expected) <= _PRINTED * dt + 5e-6 * expected).all())


def steps_over(duration: float, dt: float) -> int:
    """Enough to cover it."""
    return math.ceil(min(duration / dt, 2.0**62) - _PRINTED)


def resample(times: Vector, values: Matrix, dt: float, *, at_end: bool = False) -> Matrix:
    """The (K, p) inputs for steps of `dt` from `times[0]`, with straight lines between the rows.

    A time that is given twice is a jump, and the last value holds until the last step ends. Each
    step takes the mean over it, which keeps the energy of a ramp or of a short pulse, or else the
    value just before its end.
    """
    places = (times - times[0]) / dt
    # A jump at 0.3 lies between two steps of 0.1, although the floats do not quite agree.
    places = np.where(np.abs(places - np.rint(places)) < 1e-6, np.rint(places), places)
    edges = np.arange(steps_over(places[-1], 1) + 1.0)

    def curve(at: Vector) -> Matrix:
        return np.column_stack([np.interp(at, places, column) for column in values.T])

    if at_end:
        return curve(np.nextafter(edges[1:], 0))
    knots = np.union1d(edges, places[places < edges[-1]])
    pieces, starts = curve((knots[:-1] + knots[1:]) / 2), np.searchsorted(knots, edges[:-1])
    means = np.add.reduceat(pieces * np.diff(knots)[:, None], starts)
    # Rounding must not lift a level that is the end of a model's range out of it.
    return np.clip(means, np.minimum.reduceat(pieces, starts), np.maximum.reduceat(pieces, starts))
