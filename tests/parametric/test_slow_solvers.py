"""A solver whose runs are slow gets one run for each value, and still a bound for every input."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import toeplitz

import romcert
from romcert.learning.parametric import calibration
from romcert.learning.parametric.sweeps import Sweeps
from tests.support.networks import BOX, INFO, network, run_of, worst_ratio

HORIZON, STEP = 120, network(2)


@pytest.fixture(autouse=True)
def slow(monkeypatch):
    monkeypatch.setattr("romcert.learning.oracle.Oracle.timed", lambda *_, **__: 1.0)


def learn(step, **options):
    solver = romcert.RunSolver(run_of(step, 8), **INFO)
    ranges = {"horizon": HORIZON, "input_range": BOX, "parameters": {"h": (0.3, 3)}}
    return romcert.learn(solver, route="parametric", output_tolerance=0.02, **ranges | options)


def assert_true(model, step, places):
    rng, run = np.random.default_rng(0), run_of(step, 8)
    assert max(worst_ratio(model, run, {"h": h}, rng, HORIZON) for h in places) <= 1
    assert (
        model.predict(BOX.T[np.arange(HORIZON) % 2], parameters={"h": 1}).output_bound.max() <= 0.02
    )


def test_each_random_value_takes_one_run():
    model = learn(STEP)
    assert model.provenance["stages"]["calibrating"] == 20 * HORIZON
    assert model.provenance["simulations"] < 40
    assert "one run under random inputs" in model.certificate.assumptions[2].statement
    assert_true(model, STEP, (0.3, 0.7, 1.9, 3))


def rippled(size):
    """With a ripple that the fit's few values do not meet."""
    return lambda x, u, h: STEP(x, u * (1 + size * (0.56 < h < 0.66)), h=h)


def test_a_value_whose_run_barely_meets_the_tolerance_costs_no_more_runs():
    model = learn(step := rippled(3.9e-5))
    assert model.certificate.tails[0, 1:].max() > 0.9 * 0.02
    assert model.provenance["stages"]["calibrating"] == 20 * HORIZON
    assert_true(model, step, (0.3, 0.6, 3))


def test_a_value_whose_run_spoils_the_tolerance_is_measured_in_full():
    model = learn(step := rippled(2e-4))
    assert 20 < model.provenance["stages"]["calibrating"] / HORIZON < 50
    assert_true(model, step, (0.3, 0.6, 3))


def test_an_input_may_have_one_value():
    model, inputs = learn(STEP, input_range=[[0, 2], [1, 1]]), np.ones((HORIZON, 2))
    run = model.predict(inputs, parameters={"h": 2})
    errors = np.linalg.norm(run_of(STEP, 8)(inputs, h=2) - run.states(), axis=1)
    assert (errors <= run.error_bound).all()


def test_a_limit_between_the_corners_is_met():
    level = 0.8 * run_of(STEP)(np.tile(BOX[:, 1], (HORIZON, 1)), h=1.5).max()

    def step(x, u, h):
        return np.minimum(STEP(x, u, h=h), level if 0.8 < h < 1.5 else np.inf)

    with pytest.raises(romcert.InvalidInput, match="not linear"):
        learn(step)


LAGS = np.arange(40)
ERRORS = {
    "only at the last lag": 1.0 * (LAGS == 39),
    "equal at all lags": np.ones(40),
    "ringing": np.cos(LAGS),
    "early": 0.7**LAGS,
}


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize("cancelling", [False, True])
def test_one_sweep_seldom_understates_the_error_under_any_input(name, cancelling):
    """The inequality that the proof needs, even if a drift cancels what the sweep's rest shows."""
    box, rng = np.array([[-1.0], [1.0]]), np.random.default_rng(0)
    problem = SimpleNamespace(horizon=40, input_size=1, size=1, box=box)
    sweeps, noise = (
        Sweeps(problem, np.ones((1, 1)), np.array([1e-300, 1])),
        calibration.noisy_steps(problem),
    )
    inputs = np.array([sweeps.drawn(40, noise, rng)[:, 0] for _ in range(500)])
    response = np.tril(toeplitz(ERRORS[name]))
    drift = -cancelling * response @ inputs.mean(axis=0)
    worst = (np.abs(drift) + np.abs(response).sum(axis=1)).max()
    seen = np.abs(drift + inputs @ response.T).max(axis=1)
    for share in (1, 3):
        understated = calibration.magnification(problem) * seen < share * worst
        assert understated.mean() <= share * calibration.MISS
