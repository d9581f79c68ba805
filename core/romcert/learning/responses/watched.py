"""The entries whose ranges the test runs must cover."""

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.learning.responses.measured import Measured, Responses
from romcert.linalg import unlike_rows

UNLIKE = 128
"""Entries that are watched because they move as no other does, such as a valve beside a field."""
SKETCH = 16
"""Random mixes of an entry's responses. So many tell how alike two entries are, to within 25%."""


def evenly(size: int, most: int) -> Indices:
    return np.arange(0, size, -(-size // most))


def telling(measured: Measured, strays: Vector, most: int) -> Indices:
    """Evenly spaced entries, and those that differ most in their responses to a pulse.

    `strays` has, for each entry of the state, the most that noise can add to its range.
    """
    size = len(strays)
    if size <= most or not len(measured.swings):
        return evenly(size, most)
    pulses = len(measured.swings) * (measured.horizon - measured.lag)
    mixes = np.random.default_rng(0).standard_normal((SKETCH, pulses))

    def sketch(part: Responses) -> Matrix:
        return np.asarray(mixes @ np.diff(part.steps[-1], axis=1).reshape(pulses, -1))

    motion = measured.motion[:size]
    # Noise is unlike everything, and tells nothing.
    noisy = np.divide(strays, motion, out=np.ones(size), where=motion > strays) ** 2
    unlike = unlike_rows(measured.by_entry(sketch).T[:size], UNLIKE, noisy)
    return np.union1d(evenly(size, most), unlike)
