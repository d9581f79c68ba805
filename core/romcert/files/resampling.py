"""One value for each of the solver's steps, from a signal that is known at other times."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Vector, finite
from romcert.errors import InvalidInput
from romcert.files.columns import Named

_PRINTED = 0.01
"""The share of a step by which a time may be off: it is often printed to two decimals of dt."""


class Driven(Protocol):
    """What a table must fit. `romcert.System` is one."""

    @property
    def dt(self) -> float: ...

    @property
    def inputs(self) -> Sequence[Named]: ...

    @property
    def time(self) -> Named: ...

    @property
    def inputs_at_end(self) -> bool: ...

    @property
    def inputs_at_start(self) -> Sequence[float | None]: ...


def steps_evenly(times: Vector, dt: float) -> bool:
    """Whether each time is one step after the last, as far as six printed digits tell."""
    expected = dt * np.arange(len(times))
    return bool((np.abs(times - times[0] - expected) <= _PRINTED * dt + 5e-6 * expected).all())


def steps_over(duration: float, dt: float) -> int:
    """Enough to cover it."""
    return math.ceil(min(duration / dt, 2.0**62) - _PRINTED)


def at_steps(
    times: Vector, values: Matrix, system: Driven, hold: bool, most_bytes: int
) -> tuple[Matrix, str]:
    """One row for each step. Rows that are a step apart are that already."""
    dt, unit = system.dt or 1, f" {system.time.unit}".rstrip()
    if steps_evenly(times, dt):
        return _row_by_row(times, values, system, hold)
    if not system.dt:
        raise InvalidInput("it has times, but the job has no time step. State its `dt`.")
    if (thrice := times[2:] == times[:-2]).any():
        raise InvalidInput(
            f"three rows have the time {times[thrice.argmax()]:g}, and a jump has two. "
            "If the times are rounded, save them with more digits."
        )
    steps = steps_over(times[-1] - times[0], dt)
    if times[-1] - times[0] < dt / 2:
        raise InvalidInput(
            f"its times span {times[-1] - times[0]:g}{unit}, and one step is {dt:g}{unit}. "
            "If they are in another unit, state it, as in 'time [h]'."
        )
    most = min(limits.HORIZON, most_bytes // (8 * max(1, values.shape[1])))
    limits.within(most, steps, f"the number of steps of {dt:g}{unit} in its times")
    rows, at_end = len(times), system.inputs_at_end
    if hold:
        times, values = np.repeat(times, 2)[1:], np.repeat(values, 2, axis=0)[:-1]
    return finite(_resampled(times, values, dt, at_end), "the resampled signal"), (
        f"{rows:,} rows from time {times[0]:.15g} to {times[-1]:.15g}{unit} became {steps:,} steps "
        f"of {dt:g}{unit}. Each value {'holds until' if hold else 'moves in a straight line to'} "
        f"the next, and a step takes the {'value at its end' if at_end else 'mean over its time'}."
    )


def _row_by_row(times: Vector, values: Matrix, system: Driven, hold: bool) -> tuple[Matrix, str]:
    """A solver that takes its inputs at the end of each step has no step for the starting row."""
    dt, start = system.dt or 1, f"time {times[0]:.15g} {system.time.unit}".rstrip()
    if system.inputs_at_end and len(times) > 1 and not (hold or labels_ends(times, dt)):
        return values[1:], f"The run starts at its {start}, and a step takes the value at its end."
    return values, "" if starts(times, dt) else f"The run starts at its {start}."


def starts(times: Vector, dt: float) -> bool:
    """A row may be labelled with the start of its step or, as implicit codes do, with the end."""
    return round(float(np.clip(times[0] / dt, -1, 2)), 2) in (0, 1)


def labels_ends(times: Vector, dt: float) -> bool:
    return times[0] > dt / 2 and starts(times, dt) and steps_evenly(times, dt)


def _resampled(times: Vector, values: Matrix, dt: float, at_end: bool) -> Matrix:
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
    pieces, firsts = curve((knots[:-1] + knots[1:]) / 2), np.searchsorted(knots, edges[:-1])
    means = np.add.reduceat(pieces * np.diff(knots)[:, None], firsts)
    # Rounding must not lift a level that is the end of a model's range out of it.
    return np.clip(means, np.minimum.reduceat(pieces, firsts), np.maximum.reduceat(pieces, firsts))
