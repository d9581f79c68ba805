"""A linear toy on 4 × 3 nodes: a scalar on them, a vector on the cells, and one loose entry."""

import numpy as np

import romcert

POINTS = np.array([[x, y, 0.0] for y in range(3) for x in range(4)])
QUADS = [[n, n + 1, n + 5, n + 4] for n in (0, 1, 2, 4, 5, 6)]
IDS = [100 + 7 * n for n in range(12)]
FIELDS = [
    {"name": "T", "size": 12, "unit": "K", "on": "nodes", "ids": IDS},
    {"name": "q", "size": 18, "unit": "W/m2", "on": "cells", "components": 3},
    {"name": "clock", "size": 1},
]


def plate(**changes):
    rates, loads = np.linspace(0.2, 0.9, 31), np.cos(np.arange(31))
    mesh = {"points": POINTS, "blocks": [{"shape": "quad", "nodes": QUADS}]}
    described = {"mesh": mesh, "fields": FIELDS, "name": "plate"} | changes
    return romcert.FunctionSolver(
        lambda x, u: rates * x + loads * u, state_size=31, input_size=1, dt=0.5, **described
    )
