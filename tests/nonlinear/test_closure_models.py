"""A closure's compiled loops, files and exports, against its formula in plain NumPy."""

import ctypes
import subprocess
from dataclasses import replace

import fmpy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.export import export
from romcert.files import documents
from romcert.model.dynamics import Closure, Operators
from romcert.model.dynamics.monomials import Monomials
from romcert.model.parameters import variables_of
from tests.support.models import FORMS, VALUES, random_model
from tests.support.programs import require

INPUTS = np.random.default_rng(2).uniform(-1, 1, (11, 30, 2))


@pytest.fixture(params=[(0, ()), (2, FORMS["parametric"]["parameters"])], ids=["plain", "all"])
def model(request):
    (lag, parameters), rng = request.param, np.random.default_rng(0)
    variables = 7 * (lag + 1) + len(parameters)
    coefficients = 0.03 * rng.standard_normal((5, 1 + variables))
    coefficients[:, 1:6] -= 0.4 * np.eye(5)
    affine = Operators(Monomials.affine(variables), coefficients, 2, lag, parameters)
    arrays = (rng.standard_normal(shape) for shape in [(6, variables), (37, 6), (5, 37), 2])
    polynomial = random_model(parameters=parameters)
    start = polynomial.frame.expand(rng.standard_normal(5))
    return replace(polynomial, dynamics=Closure.of(affine, *arrays), initial_state=start)


def values(model):
    return {each.name: VALUES[each.name] for each in model.dynamics.parameters}


def by_formula(model, inputs):
    closure, states = model.dynamics, [model.start(None)]
    past = [np.append(states[0], closure.base_input)] * closure.lag
    for now in inputs:
        past = [np.append(states[-1], now), *past][: closure.lag + 1]
        v = np.hstack([*past, variables_of(closure.parameters, values(model))])
        r = np.linalg.norm(closure.embedding @ v - closure.centres, axis=1)
        bounded = closure.weights @ ((1 + r + r**2 / 3) * np.exp(-r))
        states.append(states[-1] + closure.affine.coefficients @ np.append(1, v) + bounded)
    return np.array(states)


def test_single_runs_batches_and_sessions_follow_the_formula(model):
    expected = np.array([by_formula(model, each) for each in INPUTS])
    assert_allclose(model.predict(INPUTS, parameters=values(model)).reduced, expected, atol=1e-10)
    single = model.predict(INPUTS[0], parameters=values(model))
    assert_allclose(single.reduced, expected[0], atol=1e-10)
    session = model.session(parameters=values(model))
    assert_allclose([session.step(u).outputs for u in INPUTS[0]], single.outputs[1:], atol=1e-12)


def test_far_from_its_centres_it_is_its_affine_part(model):
    run = model.predict(1e6 * INPUTS[0], parameters=values(model))
    assert_allclose(run.reduced, by_formula(model, 1e6 * INPUTS[0]), atol=1e-8)


@pytest.mark.parametrize("write", [documents.to_npz, documents.to_json])
def test_a_saved_closure_predicts_the_same(model, write):
    loaded = romcert.load(write(model.to_tree()))
    runs = (each.predict(INPUTS[0], parameters=values(model)) for each in (model, loaded))
    assert_array_equal(*(run.reduced for run in runs))


@pytest.mark.parametrize(
    "damage",
    [{"weights": np.ones((5, 3))}, {"embedding": np.ones((6, 2))}, {"theta": 1.0}, {"lag": 5}],
)
def test_a_damaged_closure_is_refused(model, damage):
    tree = model.to_tree()
    with pytest.raises(romcert.InvalidInput, match="operators"):
        romcert.load(documents.to_npz(tree | {"operators": tree["operators"] | damage}))


def test_the_c_export_follows_the_formula(model, tmp_path):
    require("cc")
    export(model, tmp_path / "model.c")
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True)
    library, memory, state = ctypes.CDLL(tmp_path / "model.so"), np.zeros(999), np.zeros(30)
    settings = np.array([*values(model).values(), 0.0])
    assert library.romcert_init(memory.ctypes, settings.ctypes) == 0
    assert not any(library.romcert_step(memory.ctypes, now.ctypes) for now in INPUTS[0])
    library.romcert_state(memory.ctypes, state.ctypes)
    assert_allclose(state, model.frame.expand(by_formula(model, INPUTS[0])[-1]), atol=1e-10)


def test_the_fmu_holds_its_parameters(model, tmp_path):
    require("cc")
    export(model, path := str(tmp_path / "model.fmu"))
    result = fmpy.simulate_fmu(
        path, stop_time=5 * model.dt, output_interval=model.dt, start_values=values(model)
    )
    expected = model.observe(by_formula(model, np.zeros((5, 2))))
    assert_allclose(result["output_1"], expected[:, 0], atol=1e-10)
