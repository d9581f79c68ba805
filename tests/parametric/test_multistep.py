"""BDF2 starts with a step of backward Euler, so an input's first value acts unlike later ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.export.unfolding import unfolded
from tests.support.checks import reloaded
from tests.support.networks import BOX, HORIZON, INFO, SIZE, worst_ratio

LINKS = np.diff(np.eye(SIZE), axis=0)
INPUTS = np.random.default_rng(0).uniform(*BOX.T, (HORIZON, 2))
DESIGN = {"h": 1.3}


def bdf2(inputs, h):
    stiffness, states = LINKS.T @ LINKS + 0.1 * h * np.eye(SIZE), [np.zeros(SIZE)]
    first, later = (np.linalg.inv(lead * np.eye(SIZE) + stiffness) for lead in (1, 1.5))
    for row in inputs @ np.eye(SIZE)[[0, 7]]:
        past = states[-1] if len(states) == 1 else 2 * states[-1] - states[-2] / 2
        states.append((first if len(states) == 1 else later) @ (past + row))
    return np.array(states)


@pytest.fixture(scope="module")
def model():
    options = {"horizon": HORIZON, "input_range": BOX, "parameters": {"h": (1, 2)}, "coverage": 0.8}
    return romcert.learn(romcert.RunSolver(bdf2, **INFO), output_tolerance=0.01, **options)


def test_it_gets_the_bound_for_every_input(model):
    assert "1 start-up step" in model.dynamics.description
    assert "every corner" in model.certificate.promise
    for h in (1, 1.3, 2):
        assert worst_ratio(model, bdf2, {"h": h}, np.random.default_rng(0)) <= 1
    assert model.predict(INPUTS, parameters=DESIGN).output_bound.max() <= 0.01


def test_files_sessions_batches_and_exports_keep_the_start(model, tmp_path):
    loaded, run = reloaded(model, tmp_path / "model.npz", INPUTS, DESIGN)
    exported = unfolded(loaded).predict(INPUTS, parameters=DESIGN)
    assert_allclose(exported.outputs, run.outputs, atol=1e-9)
