"""Linear solvers that re-projection alone cannot serve."""

import numpy as np
from scipy import linalg, signal

import romcert
from tests.support.checks import printed

NODES = 30
SOURCES = np.eye(NODES)[:, [0, 18]]


def bdf2(inputs, start=None, rest=0.0, digits=None, limit=np.inf):
    """A heated rod by BDF2, whose first step is implicit Euler. `limit` caps its first heater."""
    stiffness = 3 * (2 * np.eye(NODES) - np.eye(NODES, k=1) - np.eye(NODES, k=-1))
    first, later = (linalg.inv(share * np.eye(NODES) + stiffness) for share in (1, 1.5))
    states = [np.linspace(0, 1, NODES) if start is None else start - rest]
    for load in np.minimum(inputs, [limit, np.inf]) @ SOURCES.T:
        before = 2 * states[-1] - 0.5 * states[-2] if len(states) > 1 else states[-1]
        states.append((later if len(states) > 1 else first) @ (before + load))
    states = rest + np.array(states)
    return printed(states.ravel(), digits).reshape(states.shape) if digits else states


def run_solver(run, size=NODES, inputs=2, **info):
    return romcert.RunSolver(run, state_size=size, input_size=inputs, dt=0.5, **info)


def cantilever(elements=12, dt=1e-3):
    """A steel beam in SI units by Newmark's rule. The state is q, v and a; the output, its tip."""
    h, n = 1 / elements, 2 * elements
    lever = np.outer(*2 * [[1, h, 1, h]])
    bending = [[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]] * lever
    inertia = [[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]] * lever
    stiffness, mass = np.zeros((2, n + 2, n + 2))
    for at in range(0, n, 2):
        stiffness[at : at + 4, at : at + 4] += 1900 / h**3 * bending
        mass[at : at + 4, at : at + 4] += 2.4 * h / 420 * inertia
    stiffness, mass = stiffness[2:, 2:], mass[2:, 2:]
    damping, force = 3 * mass + 2e-5 * stiffness, 50 * np.eye(n)[-2]
    solve = linalg.cho_factor(stiffness + 2 / dt * damping + 4 / dt**2 * mass)

    def step(x, u):
        q, v, a = x.reshape(3, n)
        load = force * u + mass @ (4 / dt**2 * q + 4 / dt * v + a) + damping @ (2 / dt * q + v)
        moved = linalg.cho_solve(solve, load) - q
        return np.hstack([q + moved, 2 / dt * moved - v, 4 / dt**2 * moved - 4 / dt * v - a])

    return step, np.eye(3 * n)[[n - 2]]


def companion_filter(order=8):
    system = signal.tf2ss(*signal.butter(order, 40, analog=True))
    a, b, c, *_ = signal.cont2discrete(system, 0.004)
    return lambda x, u: a @ x + b @ u, c


def water_hammer(cells=50):
    """Pressure in Pa beside velocity in m/s, both zero at the start."""
    dt = 0.9 * 8 / 1300

    def step(x, u):
        pressure, speed = x.reshape(2, cells)
        speed = 0.99 * speed - dt / 8e3 * np.diff(pressure, append=0)
        return np.hstack(
            [pressure - dt * 1e3 * 1300**2 / 8 * np.diff(speed, prepend=0.01 * u), speed]
        )

    return step, np.eye(1, 2 * cells)


def units_apart(size=20, ratio=1e8):
    """A rod whose every other node is in a far smaller unit."""
    units = np.where(np.arange(size) % 2, ratio, 1.0)

    def step(x, u):
        return x + 0.3 * units * np.diff(np.concatenate([u, x / units, [0]]), 2)

    return step, np.eye(size)[[4, 9]]
