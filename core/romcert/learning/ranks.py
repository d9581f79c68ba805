"""Rules for the rank that all ways of learning share."""

import numpy as np

from romcert.arrays import Vector

DEFAULT_TOLERANCE = 1e-4
"""Aimed for when a job names no rank. Unlike a stated tolerance, it may be missed."""


def rank_for_energy(singular_values: Vector, energy: float, rest: float = 0.0) -> int:
    """The fewest modes that hold this share of the squares. `rest` is in no mode."""
    squares = singular_values**2
    left_out = np.append(squares[::-1].cumsum()[::-1], 0) + rest
    enough = left_out[1:] <= (1 - energy) * left_out[0]
    return int(enough.argmax()) + 1 if enough.any() else len(squares)
