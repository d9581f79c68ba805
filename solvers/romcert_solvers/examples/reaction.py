"""Diffusion with a cubic reaction."""

import numpy as np
from numpy.random import Generator

from romcert.arrays import Matrix, Vector
from romcert_solvers.examples.problem import Problem, forward_euler, released, trained_on_noise


def chafee_infante(steps: int = 100_000) -> Problem:
    """`x_t = x_ωω + x − x³` on (0, 1): the input at the left end, no flux at the right."""
    size = 64

    def rhs(x: Matrix, u: Matrix) -> Matrix:
        padded = np.concatenate([u, x, x[:, -2:-1]], axis=1)
        return np.asarray(size**2 * (padded[:, :-2] - 2 * x + padded[:, 2:]) + x - x * x * x)

    solver = forward_euler(rhs, dt=1e-4, state_size=size, input_size=1, name="chafee-infante")
    return trained_on_noise(solver, steps)


def cubic_reaction() -> Problem:
    """`q_t = q_xx − q³` on (0, π), with zero ends, from a random sum of three sines."""
    h = np.pi / 64
    sines = np.sin(np.outer([1, 2, 3], h * np.arange(1, 64)))

    def rhs(q: Matrix, _: Matrix) -> Matrix:
        end = np.zeros((len(q), 1))
        padded = np.concatenate([end, q, end], axis=1)
        return np.asarray((padded[:, :-2] - 2 * q + padded[:, 2:]) / h**2 - q * q * q)

    def draw(rng: Generator) -> Vector:
        return np.asarray(rng.uniform([1, -1, -0.5], [3, 1, 0.5]) @ sines)

    return released(rhs, draw, runs=10, steps=1000, dt=5e-4, name="cubic reaction")
