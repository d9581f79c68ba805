"""Burgers' equation `x_t + x x_ω = μ x_ωω`, discretised in five ways."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_banded

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert_solvers.examples.problem import Problem, driven, forward_euler, times, trained_on_noise
from romcert_solvers.stepping import Stepper, stepping

# The implicit problems: nodes, spacing, viscosity and time step.
_N, _H, _MU, _DT = 256, 1 / 257, 0.02, 1 / 400


def burgers(mu: float | None = None) -> Problem:
    """Forward Euler on (−1, 1), with ends u and −u. Unless `mu` is given, it is a parameter."""

    def rhs(x: Matrix, u: Matrix, mu: float) -> Matrix:
        return _advective(np.concatenate([u, x, -u], axis=1), 2 / 129, mu)

    solver = forward_euler(
        rhs if mu is None else partial(rhs, mu=mu),
        dt=1e-4,
        state_size=128,
        input_size=1,
        name="burgers",
        parameters={"mu": (0.1, 1.0)} if mu is None else {},
    )
    return trained_on_noise(solver, 10_000)


def implicit_burgers() -> Problem:
    """Backward Euler, solved by Newton's method: the step is not a polynomial."""

    def solve(state: Vector, u: Vector) -> Vector:
        x = state.copy()
        for _ in range(50):
            defect = x - state - _DT * _driven_from_the_left(x[None], u[None])[0]
            bands = _diffusion_bands() + _DT / (2 * _H) * np.outer([1, 0, -1], x)
            change = solve_banded((1, 1), bands, defect, check_finite=False)
            x -= change
            if abs(change).max() <= 1e-9 * abs(x).max():  # the next change would be its square
                return x
        raise SolverError("Newton's method did not converge.")

    def step(x: Matrix, u: Matrix) -> Matrix:
        return np.array([solve(*row) for row in zip(x, u, strict=True)]).reshape(x.shape)

    return _inflow_problem("implicit burgers", step)


def semi_implicit_burgers() -> Problem:
    """Explicit flux and implicit diffusion: the step is exactly quadratic."""
    bands = _diffusion_bands()

    def step(x: Matrix, u: Matrix) -> Matrix:
        change = solve_banded((1, 1), bands, _DT * _driven_from_the_left(x, u).T)
        return np.asarray(x + change.T, np.float64)

    return _inflow_problem("semi-implicit burgers", step)


def half_observed_burgers(size: int = 128, mu: float = 0.25) -> Problem:
    """The state includes both ends, and even nodes are observed. Also try size 64 with mu 1."""
    dt = 1e-4

    def step(x: Matrix, u: Matrix) -> Matrix:
        return np.concatenate([u, x[:, 1:-1] + dt * _advective(x, 1 / (size - 1), mu), -u], axis=1)

    def draw(rng: Generator) -> Matrix:
        return rng.uniform(0.5, 1.5) + _waves(times(10_000, dt), rng.uniform(0, 0.5, 3), rng)

    solver = stepping(step, dt=dt, state_size=size, input_size=1, name="half-observed burgers")
    return driven(solver, draw, runs=4, observed=np.arange(0, size, 2))


def shock() -> Problem:
    """A steep front that travels from left to right. The state includes both ends."""
    dt, size = 1e-3, 256

    def step(x: Matrix, u: Matrix) -> Matrix:
        inner = x[:, 1:-1] + dt * _conservative(x, 1 / (size - 1), 0.002)
        return np.concatenate([u, inner, np.zeros_like(u)], axis=1)

    def draw(rng: Generator) -> Matrix:
        t = times(1000, dt)
        level = rng.uniform(0.8, 1.2) + _waves(t, rng.uniform(0, 0.1, 2), rng)
        return -np.expm1(-t / 0.05) * level

    return driven(stepping(step, dt=dt, state_size=size, input_size=1, name="shock"), draw, runs=8)


def shock_position(states: Matrix) -> Vector:
    """The place of steepest descent in each row, in cells, refined by a parabola."""
    slope = np.diff(states, axis=1)
    steepest = np.clip(slope.argmin(axis=1), 1, slope.shape[1] - 2)
    left, middle, right = (slope[np.arange(len(slope)), steepest + side] for side in (-1, 0, 1))
    bend = left - 2 * middle + right
    shift = np.divide(left - right, 2 * bend, out=np.zeros_like(bend), where=bend > 0)
    return np.asarray(steepest + 0.5 + shift)


def _inflow_problem(name: str, step: Stepper) -> Problem:
    def draw(rng: Generator) -> Matrix:
        level, frequency, phase = rng.uniform([0.5, 1, 0], [1, 3, 2 * np.pi])
        t = times(400, _DT)
        wave = 1 + np.sin(2 * np.pi * frequency * t + phase) / 2
        return np.asarray(-level * np.expm1(-20 * t) * wave)

    rhs = _driven_from_the_left
    solver = stepping(step, rhs=rhs, dt=_DT, state_size=_N, input_size=1, name=name)
    return driven(solver, draw, runs=4)


def _driven_from_the_left(x: Matrix, u: Matrix) -> Matrix:
    return _conservative(np.concatenate([u, x, np.zeros_like(u)], axis=1), _H, _MU)


def _diffusion_bands() -> Matrix:
    """`I − dt μ Δ`, as `solve_banded` takes it."""
    ratio = _DT * _MU / _H**2
    return np.outer([-ratio, 1 + 2 * ratio, -ratio], np.ones(_N))


def _advective(x: Matrix, h: float, mu: float) -> Matrix:
    """`μ x_ωω − x x_ω` at the inner nodes of each row."""
    left, middle, right = x[:, :-2], x[:, 1:-1], x[:, 2:]
    return mu / h**2 * (left - 2 * middle + right) - middle * (right - left) / (2 * h)


def _conservative(x: Matrix, h: float, mu: float) -> Matrix:
    """`μ x_ωω − (x²/2)_ω` at the inner nodes of each row."""
    left, middle, right = x[:, :-2], x[:, 1:-1], x[:, 2:]
    return mu / h**2 * (left - 2 * middle + right) - (right**2 - left**2) / (4 * h)


def _waves(t: Matrix, amplitudes: Vector, rng: Generator) -> Matrix:
    """`Σ a_j sin(2πjt + φ_j)`, with random phases."""
    j = np.arange(1, len(amplitudes) + 1)
    phases = rng.uniform(0, 2 * np.pi, len(amplitudes))
    return np.asarray(np.sin(2 * np.pi * j * t + phases) @ amplitudes[:, None])
