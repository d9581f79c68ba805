"""The compiled loop of a `SummedCertificate`. It trusts its shapes."""

import math
from typing import NamedTuple

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.certificates.doubts import DOUBTED, require, trust, trusted
from romcert.model.dynamics.affine_kernels import CHANGE, NUMBERS, STEP, VARIABLES, Stepping, hold
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.lanes import Row, onwards, row
from romcert.model.dynamics.panels import GROUP, Panels, group, multiply
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add, copy, length, subtract

CHANGES, PEAK = range(DOUBTED + 1, DOUBTED + 3)
"""Further places among a run's numbers."""
GAP, OWN, APART, LATEST, REGIONS = range(CHANGE + 1, CHANGE + 6)
"""Further regions of its state, and the number of all. `OWN` holds z, and `LATEST` the input."""


class Summed(NamedTuple):
    """A certificate whose tails are 1, the activity and, if it has three, the inputs' peak."""

    stepping: Stepping
    readout: Panels
    """Of no rows if y is s."""
    embedding: Panels
    separation: Panels
    """Of no rows if W is orthonormal."""
    outputs: Panels
    tails: Matrix
    swings: Vector
    rank: int
    horizon: int


@inlined
def _count_changes(base: Row, swings: Vector, held: Row, latest: Row, numbers: Row) -> None:
    """Towards the activity and the peak, with each input in its swing."""
    changes, peak = numbers[CHANGES], numbers[PEAK]
    for i in range(len(swings)):
        share = (held[i] - base[i]) / swings[i]
        change, latest[i] = share - latest[i], share
        changes, peak = changes + change * change, abs(share) if abs(share) > peak else peak
    numbers[CHANGES], numbers[PEAK] = changes, peak


@inlined
def _write(known: Summed, state: Floats, run: int, bounds: Row, width: int) -> None:
    """From the gap, its separation in `APART`, and its outputs in `CHANGE`."""
    _, _, _, separation, _, tails, _, rank, horizon = known
    (count, columns), numbers = tails.shape, row(state, run, NUMBERS)
    bounds[0] = length(row(state, run, APART if len(separation[0]) else GAP), rank)
    for i in range(1, columns):
        bounds[i] = abs(row(state, run, CHANGE)[i - 1])
    terms = 1.0, math.sqrt(1 + numbers[CHANGES]), numbers[PEAK]
    for term in range(count):
        for i in range(columns):
            bounds[i] += terms[term] * row(tails, term)[i]
        if width > columns:
            bounds[columns + rank + term] = terms[term]
    if width > columns:
        copy(row(state, run, GAP), onwards(bounds, columns), rank)
    require(bounds[0] < np.inf and numbers[STEP] <= horizon, state, run)


@compiled
def summed(known: Summed, state: Floats, inputs: Floats, reduced: Floats, bounds: Floats) -> bool:
    """Fill `bounds` as `Tracker.advance` does, with the details `[gap, tails]`. Are all runs
    plainly in scope?"""
    stepping, readout, embedding, separation, outputs, _, swings, rank, _ = known
    change, limits, _, order = stepping
    rich = GAP if len(readout[0]) else VARIABLES
    trust(state)
    for first in range(0, len(state), GROUP):
        for k in range(reduced.shape[1]):
            if k:
                for run in group(state, first):
                    held, numbers = row(inputs, run, k - 1), row(state, run, NUMBERS)
                    require(hold(stepping, state, run, held), state, run)
                    _count_changes(row(limits, 0), swings, held, row(state, run, LATEST), numbers)
                multiply(change, state, first, VARIABLES, CHANGE, k)
            for run in group(state, first):
                add(row(state, run, VARIABLES), row(state, run, CHANGE), order if k else 0)
                copy(row(reduced, run, k), row(state, run, OWN), reduced.shape[2])
            multiply(readout, state, first, VARIABLES, GAP, 0)
            multiply(embedding, state, first, OWN, CHANGE, 0)
            for run in group(state, first):
                subtract(row(state, run, rich), row(state, run, CHANGE), row(state, run, GAP), rank)
            multiply(separation, state, first, GAP, APART, 0)
            multiply(outputs, state, first, GAP, CHANGE, 0)
            for run in group(state, first):
                _write(known, state, run, row(bounds, run, k), bounds.shape[2])
    return trusted(state)
