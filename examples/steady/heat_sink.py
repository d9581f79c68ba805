"""The steady solver of these examples: a pin fin that carries a chip's heat into the air."""

import numpy as np
from scipy.linalg import solve_banded

import romcert

CELLS, AIR, CONDUCTIVITY, DIAMETER = 200, 298.0, 200.0, 0.008
RANGES = {"length": (0.02, 0.15), "h": (10, 150), "power": (0, 4)}


def temperatures(length: float, h: float, power: float) -> np.ndarray:
    """In K, from the base to the tip."""
    along = CONDUCTIVITY * np.pi * DIAMETER**2 / 4 / (length / CELLS)
    bands = np.outer([-along, 2 * along, -along], np.ones(CELLS))
    bands[1, [0, -1]] = along
    bands[1] += h * np.pi * DIAMETER * length / CELLS
    return AIR + solve_banded((1, 1), bands, power * np.eye(CELLS)[0])


solver = romcert.SteadySolver(
    temperatures,
    state_size=CELLS,
    parameters=RANGES,
    units={"length": "m", "h": "W/(m2 K)", "power": "W"},
    outputs=np.eye(1, CELLS),
    output_names=["base [K]"],
)
