"""exp for whole lanes. The C library's takes one number at a time."""

import math
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from romcert.model.dynamics.caching import inlined
from romcert.model.dynamics.lanes import WIDTH, as_exponent, clipped, root

TILE = 4 * WIDTH
"""Values in flight. Four registers, with two sums each, hide the latency of a chain of products."""
FARTHEST = 200.0
"""exp(−r) is below 1e-80 from here on. Much farther, its products would be slow subnormals."""
ROUNDER = 1.5 * 2**52 + 1023
"""Adding it rounds to a whole number, and leaves that in the last bits as a biased exponent."""
OCTAVES = -1 / math.log(2)


def _series() -> tuple[tuple[float, float], ...]:
    """Of 2^x, to round-off within ± 1/2: pairs of an even and an odd power, the highest first."""
    taylor = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(14)])
    shortened = taylor.convert(domain=[-0.5, 0.5], kind=Chebyshev).cutdeg(11)
    pairs = shortened.convert(kind=Polynomial).coef.reshape(-1, 2)
    return tuple((float(even), float(odd)) for even, odd in pairs[::-1])


HIGHEST, *_lower = _series()
LOWER = tuple(_lower)


@inlined
def decay(r: Any) -> Any:
    """exp(−r), for r from 0 to `FARTHEST`."""
    rounded = r * OCTAVES + ROUNDER
    x = r * OCTAVES - (rounded - ROUNDER)
    square = x * x
    evens, odds = square * HIGHEST[0] + LOWER[0][0], square * HIGHEST[1] + LOWER[0][1]
    for even, odd in LOWER[1:]:
        evens, odds = evens * square + even, odds * square + odd
    return (odds * x + evens) * as_exponent(rounded)


@inlined
def matern(squares: Any) -> Any:
    """(1 + r + r² / 3) exp(−r), from r²."""
    squares = clipped(squares, 0.0, FARTHEST * FARTHEST)
    distances = root(squares)
    return (squares * (1 / 3) + (distances + 1.0)) * decay(distances)
