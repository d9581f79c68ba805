"""The compiled loop of a steady model's `Kernel`. It trusts its shapes."""

import math
from typing import Any

from romcert.arrays import Matrix, Vector
from romcert.model.dynamics.caching import compiled
from romcert.model.dynamics.exponential import FARTHEST, decay, matern
from romcert.model.dynamics.lanes import WIDTH, clipped, load, row, store
from romcert.model.dynamics.parts import inlined

TILE = 4 * WIDTH
"""Centres in flight. Four registers hide the latency of a chain of products."""
GAUSSIAN, CAUCHY, MATERN = range(3)
"""In the order of `PROFILES`."""


@inlined
def _profile(which: int, apart: Any) -> Any:
    if which == GAUSSIAN:
        return decay(clipped(apart * apart * 0.5, 0.0, FARTHEST))
    return 1.0 / (apart * apart + 1.0) if which == CAUCHY else matern(abs(apart))


@compiled
def covariances(
    known: tuple[int, Matrix, float, Matrix, Vector], points: Matrix, out: Matrix
) -> None:
    """Between each point and each centre, whose number is a multiple of `TILE`.

    Each parameter has a row of settings, and one of the centres. `tilted` is their exp(tilts · b).
    """
    profile, settings, offset, centres, tilted = known
    for index in range(len(points)):
        point, found, tilt = row(points, index), row(out, index), 0.0
        for i in range(len(settings)):
            tilt += row(settings, i)[4] * point[i]
        envelope = math.exp(tilt)
        for at in range(0, len(tilted), TILE):
            store(found, at, load(row(tilted, 0), at, TILE) * envelope)
        for i in range(len(settings)):
            own, last = row(settings, i), offset if i + 1 == len(settings) else 0.0
            constant, slope, curved, inverse = own[0], own[1] * point[i], own[2], 1 / own[3]
            for at in range(0, len(tilted), TILE):
                apart = (load(row(centres, i), at, TILE) - point[i]) * inverse
                bend = _profile(profile, apart) * curved
                factor = load(row(centres, i), at, TILE) * slope + constant + bend
                store(found, at, load(found, at, TILE) * factor + last)
