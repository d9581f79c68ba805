"""The size by which an entry is judged, if it moves far less than others do."""

import numpy as np

from romcert.arrays import Vector

FAINT = 0.01
"""Of the widest range. In one unit, a limit on less than that is rare."""
CLEAR = 20
"""Times what noise can add to a range. Noise then leaves at most 5% of that unreached."""


def in_one_unit(widths: Vector) -> Vector:
    """These ranges, where none counts as less than `FAINT`."""
    return np.asarray(np.maximum(widths, FAINT * widths.max()) + 1e-300)


def in_own_units(widths: Vector, strays: Vector) -> Vector:
    """A faint range counts as it is if it stands clear of the noise: it may be in metres, beside
    pascals."""
    return np.asarray(np.clip(CLEAR * strays, widths, in_one_unit(widths)) + 1e-300)
