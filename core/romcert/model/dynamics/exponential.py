"""exp for whole lanes. The C library's takes one number at a time."""

import math
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from romcert.model.dynamics.lanes import as_exponent, clipped
from romcert.model.dynamics.parts import inlined

FARTHEST = 200.0
"""exp(−r) is below 1e-80 from here on. Much farther, its products would be slow subnormals."""
ROUNDER = 1.5 * 2**52 + 1023
"""Adding it rounds to a whole number, and leaves that in the last bits as a biased exponent."""
OCTAVES = -1 / math.log(2)


def _series() -> tuple[float, ...]:
    """Of 2^x, to round-off within ± 1/2."""
    taylor = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(14)])
    shortened = taylor.convert(domain=[-0.5, 0.5], kind=Chebyshev).cutdeg(11)
    return tuple(map(float, shortened.convert(kind=Polynomial).coef))


C = _series()


@inlined
def decay(r: Any) -> Any:
    """exp(−r), for r from 0 to `FARTHEST`."""
    rounded = r * OCTAVES + ROUNDER
    x = r * OCTAVES - (rounded - ROUNDER)
    y = x * x
    evens = ((((y * C[10] + C[8]) * y + C[6]) * y + C[4]) * y + C[2]) * y + C[0]
    odds = ((((y * C[11] + C[9]) * y + C[7]) * y + C[5]) * y + C[3]) * y + C[1]
    return (odds * x + evens) * as_exponent(rounded)


@inlined
def matern(distances: Any) -> Any:
    """(1 + r + r² / 3) exp(−r)."""
    r = clipped(distances, 0.0, FARTHEST)
    return ((r * (1 / 3) + 1.0) * r + 1.0) * decay(r)
