import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import documents
from romcert.signals import RandomFamily
from tests.support.checks import trajectory
from tests.support.rod import INPUT, cooling

SIZE, STEPS, SENSOR = 16, 80, 3
SINES = {"kind": "random", "count": 4, "steps": STEPS, "max_frequency": 0.04, "offset": 1.0}
TIME = np.arange(STEPS)[:, None]
RELEASED = Path(__file__).parents[1] / "model" / "version-1" / "cubic-model.json"


def heater(cut_out=np.inf, size=SIZE, inputs=1, rejects_above=np.inf):
    def step(x, u):
        if x.max() > rejects_above:
            raise ValueError("outside the material table")
        ends = u[0] * (x[SENSOR] < cut_out), u[1:].sum()
        return x + 0.4 * np.diff(np.r_[ends[0], x, ends[1]], 2) - 0.002 * x**3

    return romcert.FunctionSolver(step, state_size=size, input_size=inputs, dt=1.0)


def sines(count, seed):
    family = RandomFamily(**SINES | {"count": count})
    return np.array(family.sample(STEPS, 1, 1.0, np.random.default_rng(seed)))


def peak(inputs):
    return trajectory(heater(), inputs)[:, SENSOR].max()


def finite_steps(run):
    return np.isfinite(run.error_bound).sum()


def errors(solver, inputs, run):
    return np.linalg.norm(trajectory(solver, inputs) - run.states(), axis=1)


@pytest.fixture(scope="module")
def model():
    return romcert.learn(heater(), inputs=[SINES], rank=5)


def test_new_sines_keep_a_finite_bound(model):
    assert np.isfinite(model.predict(sines(200, 1)).error_bound).all(axis=1).mean() >= 0.95


@pytest.mark.parametrize(
    ("inputs", "steps", "reason"),
    [
        (np.ones((STEPS, 1)), 3, "holds still"),
        (1 + 0.1 * np.sin(TIME / 9) + 0.8 * (TIME >= 30), 31, "jumps"),
        (np.where(TIME == 9, 3, 1 + TIME / 999), 10, "the input leaves"),
    ],
)
def test_the_bound_ends_where_the_input_turns_unlike(model, inputs, steps, reason):
    run = model.predict(inputs)
    assert reason in run.note
    assert finite_steps(run) == steps
    early = model.predict(inputs[: steps - 1])
    assert early.note is None
    assert_allclose(early.error_bound, run.error_bound[:steps])


@pytest.mark.parametrize("size", [SIZE, 200])
@pytest.mark.parametrize(("runs", "tripping"), [(19, 0), (39, 1)])
def test_a_cut_out_beside_the_calibration_ends_the_bound_before_it_trips(size, runs, tripping):
    calibration = sorted(sines(runs, 3), key=peak)
    level = 1.01 * peak(calibration[-1 - tripping])
    solver = heater(level, size)
    assert sum(peak(each) > level for each in calibration) == tripping
    mild = sorted(sines(8, 2), key=peak)[:4]
    model = romcert.learn(solver, inputs=mild, calibration=calibration, rank=5)
    ramp = 1 + 1.4 * TIME / STEPS
    run = model.predict(ramp)
    error = errors(solver, ramp, run)
    assert "the state leaves its calibrated range, state_" in run.note
    assert finite_steps(run) > 30
    assert (error <= 2 * run.error_bound).all()
    assert error[-1] > 10 * run.error_bound[: finite_steps(run)].max()
    assert np.isfinite(model.predict(sines(200, 4)).error_bound).all(axis=1).mean() >= 0.9


def test_states_that_the_solver_rejects_in_the_margin_cost_no_bound():
    signals = sines(23, 5)
    hottest = max(trajectory(heater(), each).max() for each in signals)
    solver = heater(rejects_above=1.02 * hottest)
    model = romcert.learn(
        solver, inputs=signals[:4], calibration=signals[4:], rank=5, degree=1, lag=1
    )
    assert np.isfinite(model.predict(sines(100, 6)).error_bound).all(axis=1).mean() >= 0.95


def test_held_levels_keep_a_bound_if_the_calibration_has_them():
    levels = [np.full((STEPS, 1), level) for level in np.linspace(0.5, 1.5, 10)]
    model = romcert.learn(heater(), inputs=[SINES], calibration=[*levels, *sines(9, 7)], rank=5)
    held = np.full((STEPS, 1), 1.1)
    run = model.predict(held)
    assert run.note is None
    assert (errors(heater(), held, run) <= run.error_bound).all()


def test_inputs_that_were_always_equal_may_not_move_apart():
    twins = np.tile(sines(24, 8), 2)
    model = romcert.learn(heater(inputs=2), inputs=twins[:4], calibration=twins[4:23], rank=5)
    assert model.predict(twins[23]).note is None
    assert "move apart" in model.predict(np.hstack([twins[23, :, :1], twins[0, :, :1]])).note


def test_a_parameter_far_from_its_calibrated_values_gets_no_bound():
    solver = romcert.FunctionSolver(
        lambda x, u, mu: x + mu * np.diff(np.r_[u, x, 0], 2), state_size=8, input_size=1, dt=1.0
    )
    runs = [{"inputs": each, "parameters": {"mu": 0.3}} for each in sines(19, 9)]
    box = {"mu": (0.1, 0.4)}
    model = romcert.learn(solver, inputs=[SINES], calibration=runs, parameters=box, rank=3)
    near, far = (model.predict(sines(1, 1)[0], parameters={"mu": mu}) for mu in (0.3, 0.2))
    assert near.note is None
    assert finite_steps(far) == 0
    assert "'mu'" in far.note


def test_a_continuous_model_is_judged_between_the_times_that_are_asked_for():
    model = romcert.learn(heater(), inputs=[SINES | {"steps": 30}], rank=3, continuous=True)
    inputs, times = 1 + 0.3 * np.sin(TIME[:30] / 6), [0, 2.5, 29.5]
    whole = model.predict(inputs)
    assert whole.note is None
    assert model.predict(inputs, times=times).note is None
    region, first = model.certificate.region, whole.states()[:, 0]
    states = region.limits["states"].copy()
    states[1, 0] = (first.max() + first[29:].max()) / 2
    region = replace(region, limits=region.limits | {"states": states})
    tighter = replace(model, certificate=replace(model.certificate, region=region))
    assert finite_steps(tighter.predict(inputs, times=times)) == 2


def test_a_model_without_inputs_is_judged_by_its_start():
    shapes = np.sin(np.pi * np.outer([1, 2], np.linspace(0, 1, 40)))
    starts = np.random.default_rng(0).uniform(0.5, 1, (45, 2)) @ shapes
    runs = [{"initial_state": each} for each in starts[6:25]]
    model = romcert.learn(cooling(), horizon=30, initial_state=starts[:6], calibration=runs, rank=5)
    model = romcert.load(documents.to_json(model.to_tree()))
    assert sum(model.predict(30, initial_state=x).note is None for x in starts[25:]) >= 19
    ripple = 0.1 * (-1.0) ** np.arange(40)
    for start in (3 * starts[0], starts[0] + ripple):
        assert "initial state" in model.predict(30, initial_state=start).note


@pytest.mark.parametrize("released", [False, True])
def test_a_replaced_initial_state_is_judged_as_a_new_start(model, released):
    model, inputs = (romcert.load(RELEASED), INPUT[:20]) if released else (model, sines(1, 1)[0])
    tree = json.loads(RELEASED.read_text()) if released else model.to_tree()
    warm = np.full(model.state_size, 0.05)
    edited = romcert.load(documents.to_json(tree | {"initial_state": warm}))
    replaced = replace(model, initial_state=warm)
    for other in (edited, replaced, romcert.load(documents.to_npz(replaced.to_tree()))):
        assert finite_steps(other.predict(inputs)) == 0
        back = other.predict(inputs, initial_state=model.initial_state)
        assert back.note is None
        assert_allclose(back.error_bound, model.predict(inputs).error_bound, rtol=1e-9)


@pytest.mark.parametrize("suffix", [".npz", ".json"])
def test_a_saved_model_keeps_its_envelope(model, tmp_path, suffix):
    model.save(tmp_path / f"model{suffix}")
    loaded, inputs = romcert.load(tmp_path / f"model{suffix}"), 1 - TIME / 20
    assert_array_equal(*(np.isinf(each.predict(inputs).error_bound) for each in (model, loaded)))
    assert loaded.summary() == model.summary()
    assert loaded.certificate.allowed_defect == model.certificate.allowed_defect


def test_a_file_of_version_1_says_that_it_compares_no_runs():
    model = romcert.load(RELEASED)
    assert "not compared with the calibration" in model.certificate.promise
    assert model.certificate.allowed_defect is None
    assert model.predict(np.ones(20)).note is None
    assert finite_steps(model.predict([1, 1, 9, 1])) == 3
