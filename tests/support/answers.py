"""Seeded linear solvers with a model by either route, and their extremes by brute force."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

import romcert
from tests.support.checks import printed
from tests.support.linear_systems import NODES, bdf2, run_solver

HORIZON, BOX = 40, np.array([[-1.0, 3.0], [0.5, 2.0]])
KINDS = ("plain", "weights", "mass", "rounded", "responses", "start-up")


@dataclass(frozen=True)
class Subject:
    model: romcert.Model
    run: Callable
    """The solver's states under a signal."""
    probes: np.ndarray

    def extremes(self, box=BOX, steps=HORIZON):
        """The lowest and highest of each entry and then each output, from a pulse in each step."""

        def values(inputs):
            return np.hstack([states := self.run(inputs), states @ self.probes.T])

        held, halves = np.tile(box.mean(axis=1), (steps, 1)), np.diff(box)[:, 0] / 2
        middle, pulses = values(held), np.eye(held.size).reshape(-1, *held.shape) * halves
        swing = sum(np.abs(values(held + pulse) - middle) for pulse in pulses)
        return (middle - swing).min(axis=0), (middle + swing).max(axis=0)


@cache
def subject(kind, seed=0, **options):
    rng, size = np.random.default_rng(seed), NODES
    turn = np.linalg.qr(rng.standard_normal((size, size)))[0]
    ringing = np.diag(np.geomspace(0.9, 0.01, size))
    ringing[:2, :2] = [[0.7, 0.5], [-0.5, 0.7]]
    A, B = turn @ ringing @ turn.T, rng.standard_normal((size, 2))
    start = 300 + rng.standard_normal(size)
    drift = start - A @ start + 0.1

    def step(x, u):
        exact = A @ x + B @ u + drift
        return printed(exact, 8) if kind == "rounded" else exact

    def run(inputs, first=start):
        return np.array([x := first, *(x := step(x, u) for u in inputs)])

    probes = rng.standard_normal((2, size))
    job = {"horizon": HORIZON, "input_range": BOX, "outputs": probes, "rank": 5, "seed": seed}
    job |= {"output_names": ["inlet [K]", "outlet [K]"], **options}
    if kind == "start-up":
        return Subject(romcert.learn(run_solver(bdf2), **job), bdf2, probes)
    if kind == "responses":
        return Subject(romcert.learn(run_solver(run), **job), run, probes)
    weights = 10 ** rng.uniform(-2, 2, size)
    mass = (4 * np.eye(size) + np.eye(size, k=1) + np.eye(size, k=-1)) * np.outer(weights, weights)
    job |= {"norm": {"weights": weights, "mass": mass}.get(kind), "initial_state": start}
    fields = [{"name": "T", "size": size, "unit": "K"}]
    solver = romcert.FunctionSolver(step, state_size=size, input_size=2, dt=0.5, fields=fields)
    return Subject(romcert.learn(solver, route="reprojection", **job), run, probes)


def signals(seed, count=3, steps=HORIZON):
    """Noise, and switching between the ends of the range."""
    shares = np.random.default_rng(seed).random((count, steps, 2))
    shares[1::2] = shares[1::2].round()
    return BOX[:, 0] + shares * np.diff(BOX)[:, 0]
