"""The compiled loop of a `Closure`. It trusts the arrays that `ClosureLoops` has laid out.

The features are those of an affine polynomial. `place` maps them to the point x.
"""

from typing import NamedTuple

from romcert.arrays import Floats, Vector
from romcert.model.dynamics import exponential
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.kernels import CHANGE, FEATURES, ended_well, hold, move, show_starts
from romcert.model.dynamics.lanes import WIDTH, Row, load, root, row, store
from romcert.model.dynamics.panels import GROUP, Panels, group, multiply
from romcert.model.dynamics.parts import inlined
from romcert.model.dynamics.vectors import add, dot

TILE = WIDTH
"""Values that `matern` takes at a time."""
POINT, KERNELS, BEND, REGIONS = range(2, 6)
"""Further regions of a run's state, and the number of all."""


class Closed(NamedTuple):
    affine: Panels
    place: Panels
    squares: Panels
    """Times `[x, ‖x‖², 1]`, it gives the squared distance of x from each centre."""
    weights: Panels
    dimensions: int
    centres: int
    lag: int


@inlined
def _matern(squares: Row, count: int) -> None:
    for at in range(0, count, TILE):
        store(squares, at, exponential.matern(root(abs(load(squares, at, TILE)))))


@compiled
def matern(squares: Vector) -> None:
    """Replace squared distances by the kernel's values. Their number is a multiple of `TILE`."""
    _matern(row(squares, 0), len(squares))


@compiled
def advance(known: Closed, state: Floats, inputs: Floats, reduced: Floats) -> bool:
    """Fill `reduced`, and say whether all is finite."""
    affine, place, squares, weights, dimensions, centres, lag = known
    show_starts(state, reduced)
    for first in range(0, len(state), GROUP):
        for k in range(inputs.shape[1]):
            for run in group(state, first):
                hold(state, run, inputs, reduced, k)
            multiply(place, state, first, FEATURES, POINT, 0)
            multiply(affine, state, first, FEATURES, CHANGE, 0)
            for run in group(state, first):
                point = row(state, run, POINT)
                point[dimensions], point[dimensions + 1] = dot(point, point, dimensions), 1.0
            multiply(squares, state, first, POINT, KERNELS, 0)
            for run in group(state, first):
                _matern(row(state, run, KERNELS), centres)
            multiply(weights, state, first, KERNELS, BEND, 0)
            for run in group(state, first):
                add(row(state, run, CHANGE), row(state, run, BEND), reduced.shape[2])
                move(state, run, lag, inputs, reduced, k)
    return ended_well(inputs, reduced)
