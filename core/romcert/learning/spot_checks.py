"""Test a prediction by single solver steps from a few of its own states."""

import numpy as np

from romcert.arrays import Indices, Matrix


def spread_steps(points: Matrix, count: int) -> Indices:
    """`count` ascending steps of a run, whose rows of (reduced state, input) are `points`.

    Half lie evenly in time. Each of the others is the farthest from all chosen before it, so that
    a short excursion is not missed.
    """
    if count >= len(points):
        return np.arange(len(points))
    even = np.linspace(0, len(points) - 1, (count + 1) // 2).round().astype(np.int64)
    deviation = points.std(axis=0)
    standard = (points - points.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    chosen, gaps = np.empty(count, np.int64), np.full(len(points), np.inf)
    for place in range(count):
        chosen[place] = step = even[place] if place < len(even) else gaps.argmax()
        gaps = np.minimum(gaps, np.linalg.norm(standard - standard[step], axis=1))
        gaps[step] = -1  # never again, even if the run stands still
    return np.sort(chosen)
