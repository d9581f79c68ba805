"""A solver that steps on from rounded states drops small changes, and its bound allows for that."""

import numpy as np
import pytest

import romcert

NODES, HORIZON, REST = 40, 40, 300.0
LINKS = np.diff(np.eye(NODES), axis=0)
ROUNDINGS = {"printed": lambda x: x.round(4), "single": lambda x: x.astype(np.float32) + 0.0 * x}


@pytest.mark.parametrize("restarts", [True, False])
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("diffusion", [0.1, 1])
def test_small_held_loads_keep_every_entry_within_its_bound(diffusion, rounding, restarts):
    matrix = np.linalg.inv(1.001 * np.eye(NODES) + diffusion * LINKS.T @ LINKS)

    def step(x, u):
        return ROUNDINGS[rounding](REST + matrix @ (x - REST) + 0.2 * matrix[:, [0, 25]] @ u)

    def run(inputs):
        states = [np.full(NODES, REST)]
        for row in inputs:
            states.append(step(states[-1], row))
        return np.array(states)

    info = {"state_size": NODES, "input_size": 2, "dt": 1, "initial_state": np.full(NODES, REST)}
    solver = romcert.FunctionSolver(step, **info) if restarts else romcert.RunSolver(run, **info)
    model = romcert.learn(solver, horizon=HORIZON, input_range=(0, 10), route="responses")
    loads = np.geomspace(1e-5, 10, 40)[:, None, None] * np.ones((HORIZON, 2))
    found = model.predict(loads)
    assert (np.abs([*map(run, loads)] - found.states()) <= found.entry_bound()).all()
    assert found.entry_bound().max() < 0.01 * (found.peak().value - REST)
