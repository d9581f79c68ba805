"""Small thermal networks with parameters, and a judge of their bounds."""

from functools import cache

import numpy as np

import romcert
from tests.support.checks import printed

SIZE, HORIZON, BOX = 12, 40, np.array([[0, 2.0], [-1, 1]])
INFO = {"state_size": SIZE, "input_size": 2, "dt": 1.0, "outputs": np.eye(SIZE)[[0, -2]]}


def network(seed, size=SIZE):
    """`step(x, u, k, h)` of a random chain: k scales some links, and h the loss to an ambient."""
    rng = np.random.default_rng(seed)
    links, scaled = rng.uniform(0.2, 3, size - 1), rng.random(size - 1) < 0.5
    capacity, area = rng.uniform(0.5, 4, size), rng.uniform(0, 0.2, size)
    heaters, ends = (
        np.eye(size)[rng.choice(size, 2, replace=False)].T,
        np.diff(np.eye(size), axis=0),
    )

    @cache
    def inverse(k, h):
        conduction = ends.T @ (np.where(scaled, k, 1)[:, None] * links[:, None] * ends)
        return np.linalg.inv(np.diag(capacity + h * area) + conduction)

    return lambda x, u, k=1.0, h=1.0: inverse(k, h) @ (capacity * x + heaters @ u + h * area * 0.5)


def run_of(step, digits=None):
    def run(inputs, **values):
        states = [np.zeros(SIZE)]
        for row in inputs:
            states.append(step(states[-1], row, **values))
        states = np.array(states)
        return printed(states.ravel(), digits).reshape(states.shape) if digits else states

    return run


def solver_of(step, restarts=True, digits=None):
    if restarts:
        return romcert.FunctionSolver(step, **INFO)
    return romcert.RunSolver(run_of(step, digits), **INFO)


def hard_inputs(model, run, values, rng, steps):
    """Held loads, noise, and for each output the input that makes its last error largest."""
    low, high = BOX.T
    held = np.tile(low, (steps, 1))

    def errors(inputs):
        states = run(inputs, **values) - model.predict(inputs, parameters=values).states()
        return states[:, [0, -2]]

    pulses = [held + np.outer(np.arange(steps) == 0, each) for each in np.diag(high - low)]
    pushes = np.array([errors(pulse) - errors(held) for pulse in pulses])[:, :0:-1].T
    worst = [np.where(sign * push > 0, high, low) for push in pushes for sign in (1, -1)]
    return [held, 0 * held + high, rng.uniform(low, high, held.shape), *worst]


def worst_ratio(model, run, values, rng, steps=HORIZON):
    """Error ÷ bound, of the state or an output, under the hardest of those inputs."""
    ratios = []
    for inputs in hard_inputs(model, run, values, rng, steps):
        found = model.predict(inputs, parameters=values)
        errors = run(inputs, **values) - found.states()
        ratios.append((np.linalg.norm(errors, axis=1) / (found.error_bound + 1e-300)).max())
        ratios.append((np.abs(errors[:, [0, -2]]) / (found.output_bound + 1e-300)).max())
    return max(ratios)


def served():
    """It runs only from its own start, and its version lets jobs share its answers."""
    return romcert.RunSolver(run_of(network(0), digits=7), **INFO, version="1")
