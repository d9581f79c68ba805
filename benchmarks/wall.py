"""A layered wall with heaters: a solver of any size that is cheap, and tallies what it costs."""

import time
from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

import romcert

LAYERS, CAPACITY = 6, 2.0
"""The wall nears its steady state within a few units of time."""


def wall(tally, size, inputs=1, horizon=100, parameters=0, mixed=False):
    """Backward Euler over one unit of time. With no `horizon` it is steady.

    The first layers' conductivities are the `parameters`. If it is `mixed`, a second field holds
    stresses in Pa. Each call adds 1 and its processor seconds to the two numbers in `tally`.
    """
    nodes, counts = size // (1 + mixed), np.memmap(tally, float, "r+")
    places = (np.arange(nodes) + 0.5) / nodes
    centres = (np.arange(inputs) + 0.3) / inputs
    heaters = 50 * np.exp(-(((places - centres[:, None]) / 0.03) ** 2))
    inertia = CAPACITY * horizon

    @lru_cache(1)
    def factors(*given):
        layers = np.append(given, np.linspace(1, 2, LAYERS)[len(given) :])
        links = nodes**2 * layers[(places[1:] * LAYERS).astype(int)] / 10
        return dpttrf(inertia + 1 + np.append(links, 0) + np.append(0, links), -links)[:2]

    def step(states, loads, **values):
        started = time.thread_time()
        known = inertia * states[:, :nodes] + loads @ heaters
        found = dpttrs(*factors(*values.values()), known.T)[0].T
        if mixed:
            found = np.hstack([found, 0.9 * states[:, nodes:] + 2e5 * found])
        counts[:] += 1, time.thread_time() - started
        return found

    def solve(**values):
        return step(np.zeros((1, size)), np.ones((1, inputs)), **values)[0]

    sensors = np.zeros((2, size))
    sensors[[0, 1], [nodes // 3, size - 1]] = 1
    common = {"state_size": size, "outputs": sensors}
    common["parameters"] = {f"k{layer}": (1, 2) for layer in range(parameters)}
    if mixed:
        common["fields"] = [
            {"name": "T", "size": nodes, "unit": "K"},
            {"name": "stress", "size": nodes, "unit": "Pa"},
        ]
    if not horizon:
        return romcert.SteadySolver(solve, **common)
    scope = {"horizon": horizon, "input_range": [(0, 1)] * inputs}
    return romcert.FunctionSolver(
        step, input_size=inputs, dt=1 / horizon, batched=True, **scope, **common
    )
