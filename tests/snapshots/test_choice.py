"""The model is chosen, and its error measured, on data that it was not fitted to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import romcert
from tests.support.checks import relative, trajectory
from tests.support.rod import INPUT, rod

WAVE = np.sin(0.1 * np.arange(120) + 0.4)[:, None]


def solved(rate, start, steps, dt):
    times = dt * np.arange(steps + 1)
    return solve_ivp(rate, times[[0, -1]], start, "DOP853", times, rtol=1e-9, atol=1e-9).y.T


def test_noisy_linear_data_give_a_linear_model():
    clean = trajectory(rod(), INPUT)
    noise = 1e-4 * np.abs(clean).max() * np.random.default_rng(0).standard_normal(clean.shape)
    model = romcert.learn(snapshots=[clean + noise], inputs=[INPUT])
    assert model.operators.degree == 1
    assert relative(model.predict(-3 * INPUT).states(), trajectory(rod(), -3 * INPUT)) < 1e-2


def test_a_cubic_equation_gets_cubic_terms_and_a_midpoint_step():
    def duffing(_, q):
        return q[1], -0.2 * q[1] - q[0] - q[0] ** 3

    model = romcert.learn(snapshots=solved(duffing, [2, 0], 500, 0.02))
    assert (model.operators.degree, model.operators.theta) == (3, 0.5)
    predicted = model.predict(500, initial_state=[0, 1.5]).states()
    assert relative(predicted, solved(duffing, [0, 1.5], 500, 0.02)) < 1e-2


def test_a_long_chaotic_run_does_not_give_a_model_of_its_mean():
    def roessler(_, q):
        return -q[1] - q[2], q[0] + 0.3 * q[1], 0.2 + q[2] * (q[0] - 5.7)

    run = solved(roessler, [1, 5, 0], 4100, 0.05)
    with pytest.warns(UserWarning, match="chaotic"):
        model = romcert.learn(snapshots=run[:4000])
    assert relative(model.predict(100, initial_state=run[4000]).states(), run[4000:]) < 2e-2


def test_a_model_that_only_repeats_its_data_says_so():
    noise = np.random.default_rng(0).standard_normal((12, 30))
    with pytest.warns(UserWarning, match="falls short"):
        model = romcert.learn(snapshots=[noise], rank=11, degree=1, ridge=1e-12)
    assert_allclose(model.predict(11).states(), noise, atol=1e-6)
    assert model.provenance["validation_error"] > 0.5


def test_terms_are_those_of_the_state_itself():
    matrix = np.array([[0.95, 0.1], [-0.1, 0.95]])
    run = np.array([np.linalg.matrix_power(matrix, k) @ [2, 1] for k in range(40)])
    model = romcert.learn(snapshots=[run], terms=["x"])
    assert_allclose(model.basis @ model.operators.linear @ model.basis.T, matrix, atol=1e-8)


def test_a_memory_model_keeps_the_history_of_its_own_start(tmp_path):
    romcert.learn(snapshots=[WAVE[:60]], lag="auto").save(tmp_path / "wave.json")
    model = romcert.load(tmp_path / "wave.json")
    assert_allclose(model.predict(119).states(), WAVE, atol=1e-7)
    assert_allclose(model.session().step().state(), WAVE[1], atol=1e-7)
    assert "`history`" in model.predict(5, initial_state=WAVE[70]).note


@pytest.mark.parametrize(
    "given", [{"history": WAVE[:71]}, {"history": WAVE[:70], "initial_state": WAVE[70]}]
)
def test_a_memory_model_goes_on_from_a_history(given):
    model = romcert.learn(snapshots=[WAVE[:60]], lag=1)
    assert_allclose(model.predict(49, **given).states(), WAVE[70:], atol=1e-7)
    assert_allclose(model.session(**given).step().state(), WAVE[71], atol=1e-7)


def test_a_history_continues_a_run_but_not_its_bound():
    family = {"kind": "random", "steps": 30, "count": 19}
    model = romcert.learn(rod(), inputs=[INPUT[:30]], rank=2, lag=2, calibration=[family])
    whole = model.predict(INPUT[:30]).states()
    history = {"states": whole[:11], "inputs": INPUT[:10]}
    rest = model.predict(INPUT[10:30], history=history)
    assert_allclose(rest.states(), whole[10:], atol=1e-10)
    assert np.isinf(rest.error_bound).all()
    assert "without a history" in model.session(history=history).now.note
    with pytest.raises(romcert.InvalidInput, match="as many inputs"):
        model.predict(INPUT, history=whole)
