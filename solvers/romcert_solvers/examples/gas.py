"""The Euler equations of an ideal gas on a ring."""

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline

from romcert.arrays import Matrix, Vector
from romcert_solvers.examples.problem import Problem, released

GAMMA = 1.4


def euler(cells: int = 200) -> Problem:
    """First-order upwind on the periodic [0, 2). The state is density, momentum, then energy."""
    h = 2 / cells

    def rhs(states: Matrix, _: Matrix) -> Matrix:
        density, momentum, energy = states.reshape(-1, 3, cells).swapaxes(0, 1)
        velocity = momentum / density
        pressure = (GAMMA - 1) * (energy - momentum * velocity / 2)
        flux = np.stack(
            [momentum, momentum * velocity + pressure, (energy + pressure) * velocity], axis=1
        )
        # The flow is supersonic, so every wave comes from the left.
        return np.asarray((np.roll(flux, 1, axis=2) - flux).reshape(states.shape) / h)

    def draw(rng: Generator) -> Vector:
        knots = rng.uniform([95, 20], [105, 24], (3, 2))
        spline = CubicSpline(np.linspace(0, 2, 4), knots[[0, 1, 2, 0]], bc_type="periodic")
        velocity, density = spline(h * np.arange(cells)).T
        energy = 1e5 / (GAMMA - 1) + density * velocity**2 / 2
        return np.concatenate([density, density * velocity, energy])

    scales = {"density": 1.0, "momentum": 1e2, "energy": 1e4}
    fields = [{"name": name, "size": cells, "scale": scale} for name, scale in scales.items()]
    return released(rhs, draw, runs=16, steps=1000, dt=1e-5, name="euler", fields=fields)
