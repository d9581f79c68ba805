import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

import romcert
from romcert.model.parameters import variables_of
from tests.support.models import FORMS, random_model, random_operators, values_for

INPUTS = np.random.default_rng(2).uniform(-1, 1, (40, 2))


def defects(operators, reduced, inputs, values):
    """Of the defining equation, with each term multiplied out on its own."""
    setting, past = variables_of(operators.parameters, values), []
    for z, after, u in zip(reduced, reduced[1:], inputs, strict=False):
        blank = np.zeros(len(z) + len(u))
        earlier = (past + [blank] * operators.lag)[: operators.lag]
        v = np.concatenate([z + operators.theta * (after - z), u, *earlier, setting])
        features = [np.prod(v[list(term)]) for term in operators.monomials.terms]
        yield after - z - operators.coefficients @ features
        past.insert(0, np.concatenate([z, u]))


@given(
    st.integers(1, 14),
    st.integers(0, 3),
    st.integers(1, 3),
    st.integers(0, 2),
    st.sampled_from([0, 0.5, 1]),
)
def test_the_kernel_solves_the_models_equation(rank, inputs, degree, lag, theta):
    operators = random_operators(rank, inputs, degree, lag, theta=theta)
    signal = np.random.default_rng(0).uniform(-1, 1, (6, inputs))
    reduced = operators.simulate(np.full(rank, 0.3), signal)
    assert_allclose(list(defects(operators, reduced, signal, {})), 0, atol=1e-13)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("runs", [3, 70])
def test_a_batch_equals_its_runs(form, runs):
    model = random_model(**FORMS[form])
    signals, values = np.random.default_rng(0).uniform(-1, 1, (runs, 20, 2)), values_for(model)
    starts = model.initial_state + 0.1 * np.random.default_rng(1).random((runs, 30))
    batch = model.predict(signals, initial_state=starts, parameters=values)
    last = model.predict(signals[-1], initial_state=starts[-1], parameters=values)
    assert_allclose(
        list(defects(model.operators, last.reduced, signals[-1], values)), 0, atol=1e-13
    )
    assert_allclose(batch.states()[-1], last.states(), atol=1e-13)
    assert_allclose(batch.outputs[-1], last.outputs, atol=1e-13)


def test_narrow_registers_and_loops_from_different_processes_give_the_same_runs(tmp_path):
    models = {"linear": random_model(degree=1), "quadratic": random_model()}
    signals = np.random.default_rng(0).uniform(-1, 1, (21, 20, 2))
    np.save(tmp_path / "signals", signals)
    code = (
        "import sys, numpy as np, romcert\n"
        "for name in sys.argv[1:]:\n"
        "    m, u = romcert.load(name + '.npz'), np.load('signals.npy')\n"
        "    np.save(name, [[m.predict(each).reduced for each in u], m.predict(u).reduced])"
    )
    for name, model in models.items():
        model.save(tmp_path / f"{name}.npz")
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    for names in ["linear"], ["quadratic"], models:
        subprocess.run([sys.executable, "-c", code, *names], cwd=tmp_path, env=generic, check=True)
    for name, model in models.items():
        wanted = [model.predict(signals).reduced] * 2
        assert_allclose(np.load(tmp_path / f"{name}.npy"), wanted, atol=1e-13)


def test_each_run_of_a_batch_may_have_its_own_parameters():
    model = random_model(**FORMS["parametric"])
    batch = model.predict([INPUTS] * 2, parameters={"mu": [0.2, 5], "nu": 1})
    assert_allclose(batch.reduced[1], model.predict(INPUTS, parameters={"mu": 5, "nu": 1}).reduced)


def test_a_batch_has_the_bounds_of_its_runs(heat, heat_model):
    batch = heat_model.predict([heat.test_input, 100 * heat.test_input])
    assert_allclose(batch.error_bound[0], heat_model.predict(heat.test_input).error_bound)
    assert np.isinf(batch.output_bound[1, -1]).all()
    assert batch.note.startswith("Run 1: The bound is infinite from step")


@pytest.mark.parametrize("method", ["auto", "LSODA", "RK45", "Radau"])
def test_a_continuous_model_matches_the_exponential(method):
    model = random_model(degree=1, continuous=True)
    operators, inputs = model.operators, np.repeat(INPUTS[:2], 4, axis=0)

    def advance(z, u, time):
        rest = -np.linalg.solve(operators.linear, operators.input @ u + operators.constant)
        return rest + expm(time * operators.linear) @ (z - rest)

    early, switch = (advance(np.zeros(5), inputs[0], time) for time in (0.37, 1))
    run = model.predict(inputs, times=[0, 0.37, 1.9], method=method)
    assert_allclose(run.reduced, [np.zeros(5), early, advance(switch, inputs[4], 0.9)], atol=1e-8)


@pytest.mark.parametrize("stiffness", [1, 300, 1e6])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_compiled_integrator_agrees_with_scipys(degree, stiffness):
    operators = random_model(degree=degree, continuous=True).operators
    operators.coefficients[0] *= stiffness
    signals, start = np.random.default_rng(degree).uniform(-1, 1, (9, 6, 2)), np.full(5, 0.3)
    for times in (0.25 * np.arange(7.0), np.array([0.1, 0.1, 0.5, 0.5 + 1e-15, 1.37])):
        wanted = operators.between_steps(start, signals[-1], 0.25, times, "Radau")
        batch = operators.between_steps(start, signals, 0.25, times, "auto")
        alone = operators.between_steps(start, signals[-1], 0.25, times, "auto")
        assert_allclose([batch[-1], alone], [wanted] * 2, atol=2e-8)


@pytest.mark.parametrize("form", [{}, {"theta": 1.0}, {"continuous": True}])
def test_divergence_names_the_step(form):
    with pytest.raises(romcert.Diverged, match=r"step \d+"):
        random_model(**form).predict(1e4 * INPUTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": INPUTS.T}, "Transpose it"),
        ({"inputs": INPUTS * np.nan}, "NaN"),
        ({"inputs": [["a", "b"]]}, "real numbers"),
        ({"initial_state": [1.0]}, r"expected \(30,\)"),
        ({"parameters": {"mu": 11, "nu": 0}}, r"outside \[0.1, 10\]"),
        ({"parameters": {"mu": 1}}, "needs a value for 'nu'"),
        ({"parameters": {"mu": 1, "nu": 0, "xi": 0}}, "no parameter 'xi'"),
        ({"times": [0.1]}, "Only a continuous model"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    model = random_model(**FORMS["parametric"])
    with pytest.raises(romcert.InvalidInput, match=message):
        model.predict(**{"inputs": INPUTS, "parameters": values_for(model)} | arguments)


def test_without_a_certificate_there_is_no_bound_and_a_note():
    run = random_model().predict(INPUTS)
    assert run.error_bound is None
    assert "no error bound" in run.note


def test_a_start_cannot_be_changed_in_place_behind_the_bound(heat_model):
    for model in (heat_model, romcert.Model.from_tree(heat_model.to_tree())):
        for array in (model.initial_state, model.frame.reference, model.basis):
            with pytest.raises(ValueError, match="read-only"):
                array[3] += 5


def test_a_model_keeps_none_of_the_arrays_that_its_job_was_given():
    start, weights = np.ones(3), np.ones(3)
    solver = romcert.FunctionSolver(lambda x, u: x / 2 + u, state_size=3, input_size=1, dt=1.0)
    model = romcert.learn(solver, horizon=5, input_range=(0, 1), initial_state=start, norm=weights)
    start += 5
    weights += 5
    assert_allclose(model.predict(np.zeros(2)).states()[:, 0], [1, 0.5, 0.25])
    assert_allclose(model.frame.metric(np.ones(3)), 3**0.5)


def test_what_a_peak_rests_on_cannot_be_changed_in_place(heat_model):
    run = heat_model.predict(np.zeros((3, heat_model.input_size)))
    for array in (run.reduced, run.outputs, run.error_bound, run.output_bound):
        with pytest.raises(ValueError, match="read-only"):
            array -= 273.15
