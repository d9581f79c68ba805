"""The few test runs of a slow solver are designed to go where a limit could hide."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert

HORIZON = 90


@pytest.fixture(autouse=True)
def slow(monkeypatch):
    monkeypatch.setattr("romcert.learning.responses.trials.QUICK", 0)


def bar(inputs, gap=np.inf, pair=(0, 0)):
    """Nine nodes, three of them heated. A contact closes if the pair differs by more than `gap`."""
    states = np.zeros((len(inputs) + 1, 9))
    for step, powers in enumerate(inputs):
        x = states[step]
        states[step + 1] = 0.8 * x + 0.3 * np.diff(np.pad(x, 1, "edge"), 2)
        states[step + 1, 1::3] += powers
        states[step + 1, pair[0]] -= 0.2 * max(x[pair[0]] - x[pair[1]] - gap, 0)
    return states


def learned(run, steps=HORIZON, box=(0, 1)):
    solver = romcert.RunSolver(run, state_size=9, input_size=3, dt=1.0)
    return romcert.learn(solver, horizon=steps, input_range=box, route="responses")


@pytest.mark.parametrize("pair", [(3, 2), (2, 3), (5, 6), (6, 5), (4, 0), (8, 4), (0, 8)])
def test_a_contact_that_needs_opposed_loads_is_found(pair):
    held = [bar(np.tile(each, (HORIZON, 1)))[-1] for each in product([-1, 1], repeat=3)]
    gap = 0.9 * max(each[pair[0]] - each[pair[1]] for each in held)
    with pytest.raises(romcert.InvalidInput, match="not linear"):
        learned(lambda inputs: bar(inputs, gap, pair), box=(-1, 1))


@pytest.mark.parametrize("steps", [1, 2, 7, HORIZON, 431])
@pytest.mark.filterwarnings("ignore:The model falls short")
def test_designed_runs_stay_in_range_and_hold_every_level(steps):
    asked, box = [], np.array([(0, 1), (-3, 2), (4, 4)])
    learned(lambda inputs: asked.append(inputs.copy()) or bar(inputs), steps, box.tolist())
    rows = np.vstack(asked)
    assert (rows == rows.clip(*box.T)).all()
    assert len(rows) <= 12 * steps
    finest = max(asked, key=lambda each: (len(each) == steps, len(np.unique(each[:, 0]))))
    if steps > 2:
        assert_allclose(np.sort(finest, axis=0), np.linspace(*box.T, steps))


@pytest.mark.parametrize("level", [-0.97, -0.9, -0.55, 0.2, 0.61, 0.93])
def test_a_quick_solver_is_taken_into_every_band_of_a_fast_entry(monkeypatch, level):
    monkeypatch.setattr("romcert.learning.responses.trials.QUICK", np.inf)

    def run(inputs):
        states = bar(inputs)
        states[1:, 0] = inputs.mean(axis=1)
        states[1:, 8] += np.abs(states[:-1, 0] - level) < 0.012
        return states

    with pytest.raises(romcert.InvalidInput, match="not linear"):
        learned(run, box=(-1, 1))
