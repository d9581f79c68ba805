"""Distances between points, and choices that spread out over them."""

import numpy as np

from romcert.arrays import Indices, Matrix, Vector

PAIRS = 2**20
"""Distances to hold at once, which then stay in the processor's cache."""


def squares(points: Matrix, others: Matrix, out: Matrix | None = None) -> Matrix:
    """Of the distance between each point and each other."""
    return np.asarray(np.matmul(_left(points), _right(others), out=out))


def nearest(points: Matrix, others: Matrix) -> tuple[Indices, Vector]:
    """For each point, which of the others is nearest, and the square of its distance."""
    middle = others.mean(axis=0)
    left, right = _left(_rough(points - middle)), _right(_rough(others - middle))
    blocks = np.array_split(left, -(-len(points) * len(others) // PAIRS))
    places = np.hstack([(block @ right).argmin(axis=1) for block in blocks])
    apart = points - others[places]
    return places, np.vecdot(apart, apart)


def farthest(points: Matrix, count: int, needs: Vector, known: Matrix | None = None) -> Indices:
    """Each is the farthest from those before it and from the `known` points. None comes twice.

    Squared distances count `needs` times.
    """
    rough, needs = _rough(points - points.mean(axis=0)), _rough(needs)
    sizes, across = np.vecdot(rough, rough), np.ascontiguousarray(-2 * rough.T)
    # Single precision cannot tell closer points apart.
    sizes *= np.float32(1 - 1e-6)
    gaps = sizes + 1 if known is None else _rough(nearest(points, known)[1]) - 2e-6 * sizes
    chosen = list[int]()
    while len(chosen) < count and gaps[best := int((needs * gaps).argmax())] > 0:
        chosen.append(best)
        np.minimum(gaps, rough[best] @ across + sizes + sizes[best], out=gaps)
        gaps[best] = 0
    return np.sort(np.array(chosen, np.intp))


def _rough(values: Matrix) -> Matrix:
    """Twice as fast, and a choice needs no more."""
    return values.astype(np.float32)


def _left(points: Matrix) -> Matrix:
    return np.column_stack([points, np.vecdot(points, points), np.ones_like(points[:, 0])])


def _right(others: Matrix) -> Matrix:
    return np.vstack([-2 * others.T, np.ones_like(others[:, 0]), np.vecdot(others, others)])
