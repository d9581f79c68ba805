"""Solvers that only run from their own start get a bound for every input by superposition."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from tests.support.checks import bounded_steps, printed, tightness
from tests.support.linear_systems import NODES, bdf2, run_solver
from tests.support.rod import two_step

HORIZON, PROBES = 80, np.eye(NODES)[[0, 18]]
OPTIONS = {"horizon": HORIZON, "input_range": (0, 10)}


def in_scope(seed):
    """Noise, a square wave and full power."""
    noise = np.random.default_rng(seed).uniform(0, 10, (HORIZON, 2))
    return noise, 10.0 * (noise > 5), np.full((HORIZON, 2), 10.0)


@pytest.fixture(scope="module")
def model():
    return romcert.learn(run_solver(bdf2), **OPTIONS, outputs=PROBES)


@pytest.mark.parametrize("seed", range(3))
def test_a_multistep_scheme_gets_a_true_and_tight_bound(model, seed):
    assert "1 start-up step" in model.dynamics.description
    for inputs in in_scope(seed):
        error, ratio = tightness(model, truth := bdf2(inputs), inputs)
        assert error < 1e-3
        assert ratio < 1.1
        run = model.predict(inputs)
        assert (np.abs(truth @ PROBES.T - run.outputs) <= run.output_bound).all()


def test_the_bound_ends_with_its_scope(model):
    inputs = np.full((HORIZON + 5, 2), 5.0)
    assert bounded_steps(model, bdf2(inputs), inputs) == HORIZON
    inputs[20, 1] = 10.5
    assert bounded_steps(model, bdf2(inputs), inputs) == 20
    with pytest.raises(romcert.InvalidInput, match="initial state"):
        model.predict(inputs, initial_state=np.ones(NODES))


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_a_saved_model_steps_as_the_first_predicts(model, suffix, tmp_path):
    model.save(path := tmp_path / f"model.{suffix}")
    inputs = in_scope(3)[0]
    session, run = romcert.load(path).session(), model.predict(inputs)
    steps = [session.step(row) for row in inputs]
    assert_allclose([each.outputs for each in steps], run.outputs[1:], rtol=1e-10)
    assert_allclose([each.error_bound for each in steps], run.error_bound[1:], rtol=1e-6)
    assert "simulations" in model._repr_html_()


def test_an_audit_passes_its_own_solver_and_fails_another(model):
    assert romcert.verify(model, run_solver(bdf2), seed=0).passed
    other = run_solver(partial(bdf2, limit=6))
    assert not romcert.verify(model, other, in_scope(0)[2]).passed


def test_an_audit_fails_an_output_whose_error_the_bound_of_the_state_would_hide(tmp_path):
    solver, inputs = run_solver(bdf2), in_scope(0)[0]
    romcert.learn(solver, **OPTIONS, outputs=PROBES[:1], output_tolerance=0.1).save(
        tmp_path / "m.json"
    )
    model = romcert.load(tmp_path / "m.json")
    predicted = model.predict(inputs).states()
    predicted[30, 0] += 0.2  # and nowhere else is the state off at all
    audit = romcert.verify(model, run_solver(lambda _: predicted), inputs)
    assert (audit.error <= audit.bound).all()
    assert (audit.passed, audit.violations) == (False, 1)
    assert "step 30: the error of output 1 is 0.2" in repr(audit)


@pytest.mark.parametrize("digits", [6, 7])
def test_printed_temperatures_meet_an_output_tolerance_for_any_input(digits):
    run = partial(bdf2, rest=300, digits=digits)
    model = romcert.learn(run_solver(run), **OPTIONS, outputs=PROBES, output_tolerance=0.1)
    for inputs in in_scope(digits):
        found = model.predict(inputs)
        assert (np.abs(run(inputs) @ PROBES.T - found.outputs) <= found.output_bound).all()
        assert found.output_bound.max() <= 0.1


def test_a_solver_may_give_only_its_probes():
    model = romcert.learn(run_solver(lambda inputs: bdf2(inputs) @ PROBES.T, size=2), **OPTIONS)
    for inputs in in_scope(4):
        assert tightness(model, bdf2(inputs) @ PROBES.T, inputs)[0] < 1e-3


def drifting(inputs):
    return bdf2(inputs * np.where(np.arange(len(inputs)) < 50, 1, 0.8)[:, None])


@pytest.mark.parametrize("run", [partial(bdf2, limit=9), drifting], ids=["a limit", "a schedule"])
def test_runs_that_do_not_add_up_cost_the_certificate(run):
    with pytest.raises(romcert.InvalidInput, match="not linear, or changes with time"):
        romcert.learn(run_solver(run), **OPTIONS, route="responses")


def test_a_tolerance_below_the_noise_is_refused_with_one_that_works():
    solver = run_solver(
        partial(bdf2, rest=300, digits=6), output_names=["a [K]", "b [K]"], outputs=PROBES
    )
    with pytest.raises(romcert.OutOfReach, match=r"output_tolerance 1e-06 for . \[K\]") as refusal:
        romcert.learn(solver, **OPTIONS, output_tolerance=1e-6)
    offered = float(str(refusal.value).split("A tolerance of ")[1].split()[0])
    model = romcert.learn(solver, **OPTIONS, output_tolerance=offered)
    assert model.predict(in_scope(5)[1]).output_bound.max() <= offered


def test_a_bound_near_the_motion_is_no_plain_success():
    coarse = partial(bdf2, rest=300, digits=4)
    with pytest.warns(UserWarning, match="falls short.*noise.*More printed digits"):
        model = romcert.learn(run_solver(coarse), horizon=HORIZON, input_range=(0, 1))
    inputs = in_scope(6)[0] / 10
    tightness(model, coarse(inputs), inputs)
    for shown in (model.predict(inputs).note, repr(model), model._repr_html_()):
        assert "Its bound reaches" in shown


def stored(inputs):
    return {"states": two_step(inputs), "inputs": inputs}


def test_stored_step_responses_need_no_solver_and_say_what_was_not_tested():
    step = np.vstack([[0], np.ones((60, 1))])
    model = romcert.learn(snapshots=[stored(step)], dt=0.1)
    assert "NOT tested" in model.certificate.promise
    assert "Start-up steps" in model.certificate.assumptions[0].evidence
    inputs = np.vstack([[0], np.random.default_rng(0).uniform(0, 1, (59, 1))])
    assert tightness(model, two_step(inputs), inputs)[0] < 1e-2
    tested = romcert.learn(snapshots=[stored(step), stored(inputs)], dt=0.1)
    assert "as these runs found it" in tested.certificate.promise


def test_stored_runs_that_do_not_add_up_get_no_such_bound():
    step, inputs = np.ones((60, 1)), np.random.default_rng(0).uniform(0, 1, (60, 1))
    bent = {"states": two_step(inputs**2), "inputs": inputs}
    with pytest.warns(UserWarning, match="falls short"):
        model = romcert.learn(snapshots=[stored(step), bent], dt=0.1)
    assert model.certificate.kind != "deterministic"


def test_a_value_that_passes_a_hundred_is_rounded_more_coarsely_than_its_responses():
    def run(inputs):
        heat = np.array(
            [x := np.zeros(6), *(x := rates * x + (1 - rates) * u.sum() for u in inputs)]
        )
        return printed((90 + heat * np.linspace(0.6, 0.9, 6)).ravel(), 6).reshape(heat.shape)

    rates = np.linspace(0.5, 0.8, 6)
    steps = [np.tile(each, (HORIZON, 1)) for each in 10 * np.eye(2)]
    runs = [{"states": run(each), "inputs": each} for each in steps]
    model = romcert.learn(snapshots=runs, dt=0.1, outputs=np.eye(6)[[5]], rank=6)
    assert max(each["states"].max() for each in runs) < 100
    for level in np.linspace(6, 10, 40):
        inputs = np.full((HORIZON, 2), level)
        found, truth = model.predict(inputs), run(inputs)
        assert (np.abs(truth - found.states()) <= found.entry_bound()).all()
        assert (np.abs(truth[:, 5:] - found.outputs) <= found.output_bound).all()
