"""The compiled loops of a statistical bound, for one run, a batch or a session alike."""

import math
from typing import NamedTuple

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.certificates.doubts import DOUBTED, require, trusted
from romcert.model.dynamics.affine_kernels import NUMBERS, STEP, VARIABLES
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import WIDTH, Row, clipped, load, onwards, row, total, zeros
from romcert.model.dynamics.panels import GROUP, Panels, group, multiply
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import copy, length

VALUES, LATEST, HELD, REGIONS = range(VARIABLES + 1, VARIABLES + 5)
"""Further regions of a run's state in `watch`, and the number of all in any of these loops."""
OUTPUTS = LATEST
"""In `distances`."""
SUMS, TRACES = VARIABLES, VALUES
"""In `shapes`."""
END, COLUMN = range(DOUBTED + 1, DOUBTED + 3)
"""Among the numbers of a doubted run: the step, and which trait is outside its limits there."""


class Traits(NamedTuple):
    """The columns of `Gauges.along`."""

    linear: Panels
    """From z and u. Its rows for the jumps and the holds are zero."""
    limits: Floats
    """The lowest and the highest values: at step 0, at step 1, and from then on."""
    jumps: int
    """Their first column. The holds follow them."""


class Distances(NamedTuple):
    """Of a `Companion` without a lift. The matrices act on `[z, y, 1]`."""

    separation: Panels
    outputs: Panels
    """The model's, and then the companion's."""
    rows: int
    floor: float
    round_off: float
    least: float


class Allowances(NamedTuple):
    """A `Shape`, and the factor of each of its columns."""

    share: float
    least_means: Vector
    scales: Vector
    decays: Vector
    gains: Matrix
    factors: Vector


@inlined
def _follow_inputs(state: Floats, run: int, held: Row, count: int, jumps: Row) -> None:
    """Write the jump and the hold of each input."""
    latest, holds = row(state, run, LATEST), row(state, run, HELD)
    later = row(state, run, NUMBERS)[STEP] > 1
    for i in range(count):
        jumps[i], latest[i] = abs(held[i] - latest[i]), held[i]
        jumps[count + i] = holds[i] = holds[i] + 1 if later and jumps[i] == 0 else 0.0


@inlined
def _compare(limits: Floats, state: Floats, run: int) -> None:
    numbers, values = row(state, run, NUMBERS), row(state, run, VALUES)
    stage, beyond = np.int64(numbers[STEP]) if numbers[STEP] < 2 else 2, zeros(WIDTH)
    low, high = row(limits, stage, 0), row(limits, stage, 1)
    for j in range(0, limits.shape[2], WIDTH):
        own = load(values, j, WIDTH)
        beyond += abs(own - clipped(own, load(low, j, WIDTH), load(high, j, WIDTH)))
    if total(beyond) == 0 or numbers[DOUBTED]:
        return
    for j in range(limits.shape[2] - 1, -1, -1):
        if values[j] < low[j] or values[j] > high[j]:
            numbers[END], numbers[COLUMN] = numbers[STEP], j
            require(False, state, run)


@compiled
def watch(known: Traits, state: Floats, inputs: Floats, reduced: Floats) -> bool:
    """Do all runs keep their traits within the limits?"""
    linear, limits, jumps = known
    (_, steps, p), n = inputs.shape, reduced.shape[2]
    for first in range(0, len(state), GROUP):
        for k in range(1 if row(state, first, NUMBERS)[STEP] else 0, steps + 1):
            for run in group(state, first):
                copy(row(reduced, run, k), row(state, run, VARIABLES), n)
                copy(row(inputs, run, k - 1), row(state, run, VARIABLES, n), p if k else 0)
            multiply(linear, state, first, VARIABLES, VALUES, 0)
            for run in group(state, first):
                if k:
                    row(state, run, NUMBERS)[STEP] += 1
                    held = row(inputs, run, k - 1)
                    _follow_inputs(state, run, held, p, row(state, run, VALUES, jumps))
                _compare(limits, state, run)
    return trusted(state)


@compiled
def distances(known: Distances, state: Floats, reduced: Floats, rich: Floats, out: Floats) -> None:
    """As `Companion.distances`."""
    separation, outputs, rows, floor, round_off, least = known
    n, m, count = reduced.shape[2], rich.shape[2], out.shape[2] - 1
    for first in range(0, len(state), GROUP):
        for k in range(reduced.shape[1]):
            for run in group(state, first):
                copy(row(reduced, run, k), row(state, run, VARIABLES), n)
                copy(row(rich, run, k), row(state, run, VARIABLES, n), m)
                row(state, run, VARIABLES)[n + m] = 1.0
            multiply(separation, state, first, VARIABLES, VALUES, 0)
            multiply(outputs, state, first, VARIABLES, OUTPUTS, 0)
            for run in group(state, first):
                found, ours = row(out, run, k), row(state, run, OUTPUTS)
                found[0] = length(row(state, run, VALUES), rows) + floor
                for i in range(count):
                    found[1 + i] = abs(ours[i] - ours[count + i]) + round_off * abs(ours[i]) + least


@inlined
def _leave_traces(scales: Vector, decays: Vector, held: Row, latest: Row, traces: Row) -> None:
    square, of_inputs = 0.0, onwards(traces, len(decays))
    for i in range(len(scales)):
        change, latest[i] = scales[i] * (held[i] - latest[i]), held[i]
        square += change * change
    for i in range(len(decays)):
        traces[i] *= decays[i]
        of_inputs[i] = decays[i] * of_inputs[i] + math.sqrt(square)


@compiled
def shapes(known: Allowances, state: Floats, inputs: Floats, bounds: Floats) -> None:
    """Add the allowances to the distances in `bounds`, and scale them. A NaN becomes infinite."""
    share, least_means, scales, decays, gains, factors = known
    last = bounds.shape[1] - 1
    for run in range(len(state)):
        numbers, sums, traces = (
            row(state, run, NUMBERS),
            row(state, run, SUMS),
            row(state, run, TRACES),
        )
        for k in range(last + 1):
            found = row(bounds, run, k)
            for column in range(len(factors)):
                so_far, least = sums[column] + found[column], row(least_means, 0)[column]
                mean = so_far / (numbers[STEP] + 1)
                shape = found[column] + share * (least if mean < least else mean)
                for trace in range(len(gains)):
                    shape += traces[trace] * row(gains, trace)[column]
                found[column] = shape * row(factors, 0)[column] if shape == shape else math.inf
                if k < last:
                    sums[column] = so_far
            if k < last:
                numbers[STEP] += 1
                _leave_traces(scales, decays, row(inputs, run, k), row(state, run, LATEST), traces)
