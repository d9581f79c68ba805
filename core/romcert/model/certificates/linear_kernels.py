"""The compiled loops of a `LinearCertificate`. They trust their shapes.

Each steps a richer model beside the prediction, and fills `bounds` as `Tracker.advance` does.
"""

from typing import NamedTuple

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.certificates.doubts import DOUBTED, require, trust, trusted
from romcert.model.dynamics.affine_kernels import (
    CHANGE,
    NUMBERS,
    STEP,
    VARIABLES,
    Stepping,
    hold,
)
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import (
    WIDTH,
    Row,
    clipped,
    load,
    onwards,
    row,
    store,
    total,
    zeros,
)
from romcert.model.dynamics.panels import GROUP, Panels, group, multiply
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add, copy, length, subtract

TAIL, SIZE, SLACK, CHARGE = range(DOUBTED + 1, DOUBTED + 5)
"""Further places among a run's numbers."""
GAP, OWN, SUMS, CENTRE, RESIDUAL, REGIONS = range(CHANGE + 1, CHANGE + 7)
"""Further regions of its state, and the number of all. `OWN` holds z."""
EXCESS = 0.004
"""The share of a bound that an abridged model may be charged. The bound moves by twice that."""


class Growth(NamedTuple):
    """A `GrowthBound`."""

    rates: Matrix
    """The rates, their weights within the horizon, and those past it, with a step's feedback."""
    feedback: float
    horizon: int


class Readings(NamedTuple):
    """How a `LinearCertificate` turns a gap and a tail into bounds."""

    outputs: Panels
    gains: Vector
    rounding: float
    relative_rounding: float


class TwoLevel(NamedTuple):
    """A `LinearCertificate`."""

    stepping: Stepping
    residual: Panels
    noise: Vector
    growth: Growth
    readings: Readings


class Abridged(NamedTuple):
    """A smaller model in the place of its richer one."""

    stepping: Stepping
    tail: Vector
    """At each step, under the base input."""
    charges: Matrix
    """What each step adds to that: once, and for each unit of an input's largest departure."""
    readings: Readings


@inlined
def _find_gaps(
    readings: Readings, order: int, state: Floats, first: int, reduced: Floats, k: int
) -> None:
    """y − z of a group, and in `CHANGE` its outputs."""
    outputs, gains, _, _ = readings
    for run in group(state, first):
        copy(row(reduced, run, k), row(state, run, OWN), reduced.shape[2])
    for run in group(state, first):
        subtract(row(state, run, VARIABLES), row(state, run, OWN), row(state, run, GAP), order)
    if len(gains):
        multiply(outputs, state, first, GAP, CHANGE, 0)


@inlined
def _write(gains: Vector, state: Floats, run: int, gap: float, tail: float, bounds: Row) -> None:
    bounds[0] = gap + tail
    for i in range(len(gains)):
        bounds[1 + i] = abs(row(state, run, CHANGE)[i]) + tail * row(gains, 0)[i]
    require(gap + tail < np.inf, state, run)


@inlined
def _take_step(noise: Vector, growth: Growth, order: int, state: Floats, run: int) -> None:
    """Add the change to y, and what the step misses to the tail, as `accumulate` does."""
    rates, feedback, horizon = growth
    numbers, variables = row(state, run, NUMBERS), row(state, run, VARIABLES)
    noisy = found = zeros(WIDTH)
    for j in range(0, len(noise), WIDTH):
        noisy += abs(load(variables, j, WIDTH)) * load(row(noise, 0), j, WIDTH)
    add(variables, row(state, run, CHANGE), order)
    size, fed = length(variables, order), feedback * numbers[TAIL]
    source = length(row(state, run, RESIDUAL), len(noise)) + total(noisy)
    source += feedback * (numbers[SIZE] + size) + fed
    sums, weights = row(state, run, SUMS), row(rates, 1 if numbers[STEP] <= horizon else 2)
    for j in range(0, rates.shape[1], WIDTH):
        moved = load(row(rates, 0), j, WIDTH) * (load(sums, j, WIDTH) + fed) + source
        store(sums, j, moved)
        found += load(weights, j, WIDTH) * moved
    numbers[TAIL], numbers[SIZE] = total(found), size


@compiled
def two_level(
    known: TwoLevel, watched: int, state: Floats, inputs: Floats, reduced: Floats, bounds: Floats
) -> bool:
    """The details are `[gap, tail, rounding]`. Are all runs plainly in scope? From step `watched`
    on, that needs the solver's state within the slack of the centre."""
    stepping, residual, noise, growth, readings = known
    (change, _, _, order), (_, gains, rounding, relative_rounding) = stepping, readings
    trust(state)
    for first in range(0, len(state), GROUP):
        for k in range(reduced.shape[1]):
            if k:
                for run in group(state, first):
                    require(hold(stepping, state, run, row(inputs, run, k - 1)), state, run)
                multiply(change, state, first, VARIABLES, CHANGE, 0)
                multiply(residual, state, first, VARIABLES, RESIDUAL, 0)
                for run in group(state, first):
                    _take_step(noise, growth, order, state, run)
            _find_gaps(readings, order, state, first, reduced, k)
            for run in group(state, first):
                numbers, gap = row(state, run, NUMBERS), row(state, run, GAP)
                tail, own = numbers[TAIL], length(row(state, run, OWN), reduced.shape[2])
                rounded = rounding + relative_rounding * (numbers[SIZE] + own)
                _write(gains, state, run, length(gap, order), tail + rounded, row(bounds, run, k))
                if bounds.shape[2] > 1 + len(gains):
                    details = onwards(row(bounds, run, k), 1 + len(gains))
                    copy(gap, details, order)
                    details[order], details[order + 1] = tail, rounded
                if numbers[STEP] >= watched:
                    subtract(row(state, run, VARIABLES), row(state, run, CENTRE), gap, order)
                    require(length(gap, order) + tail <= numbers[SLACK], state, run)
    return trusted(state)


@inlined
def _charge(latest: Row, peaks: Row, charges: Row, size: int) -> float:
    """Raise the peaks of 1 and of the inputs' departures, and charge them."""
    found = zeros(WIDTH)
    for j in range(0, size, WIDTH):
        raised = clipped(abs(load(latest, j, WIDTH)), load(peaks, j, WIDTH), np.inf)
        store(peaks, j, raised)
        found += raised * load(charges, j, WIDTH)
    return float(total(found))


@inlined
def _reaches(bounds: Floats, run: int, column: int, least: float) -> bool:
    for k in range(bounds.shape[1] - 1, -1, -1):
        if row(bounds, run, k)[column] >= least:
            break
    return bool(row(bounds, run, k)[column] >= least)


@compiled
def abridged(
    known: Abridged, state: Floats, inputs: Floats, reduced: Floats, bounds: Floats
) -> bool:
    """For whole runs. It gives up if a run's charge is over `EXCESS` of its bound at any step, or
    of the largest bound of any output, which may pass through zero."""
    stepping, tails, charges, readings = known
    (change, _, _, order), (_, gains, _, relative_rounding) = stepping, readings
    for first in range(0, len(state), GROUP):
        for k in range(reduced.shape[1]):
            if k:
                for run in group(state, first):
                    require(hold(stepping, state, run, row(inputs, run, k - 1)), state, run)
                multiply(change, state, first, VARIABLES, CHANGE, 0)
                for run in group(state, first):
                    add(row(state, run, VARIABLES), row(state, run, CHANGE), order)
            _find_gaps(readings, order, state, first, reduced, k)
            for run in group(state, first):
                numbers, gap = row(state, run, NUMBERS), length(row(state, run, GAP), order)
                latest = row(state, run, VARIABLES, order + -order % WIDTH)
                charge = _charge(latest, row(state, run, SUMS), row(charges, k), charges.shape[1])
                tail = row(tails, 0)[k] + charge + relative_rounding * gap
                if not charge <= EXCESS * (gap + tail):
                    return False
                _write(gains, state, run, gap, tail, row(bounds, run, k))
                numbers[CHARGE] = charge if charge > numbers[CHARGE] else numbers[CHARGE]
        for run in group(state, first):
            for i in range(len(gains)):
                least = row(state, run, NUMBERS)[CHARGE] * gains[i] / EXCESS
                if not _reaches(bounds, run, 1 + i, least):
                    return False
    return True


@compiled
def accumulate(
    sources: Vector, rates: Vector, weights: Vector, feedback: float, sums: Vector, tail: Vector
) -> None:
    """Convolve `sources` with γ_l = Σ weights × rates^l, as positive recursions in `sums`.

    Source j grows by `feedback × (tail[j] + tail[j + 1])`. This fills `tail[1:]`.
    """
    weight = 0.0
    for i in range(len(weights)):
        weight += weights[i]
    margin = 1 - feedback * weight
    for j in range(len(sources)):
        found = 0.0
        for i in range(len(rates)):
            sums[i] = rates[i] * sums[i] + sources[j] + feedback * tail[j]
            found += weights[i] * sums[i]
        tail[j + 1] = found / margin if margin > 0 else np.inf
        for i in range(len(rates)):
            sums[i] += feedback * tail[j + 1]
