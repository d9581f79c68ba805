"""An FMU as a solver that runs from its own start."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from tests.support.oscillator import WORKER, build, exact

INPUTS = np.random.default_rng(0).uniform(-1, 1, (12, 2))


@pytest.mark.parametrize("interface", ["CoSimulation", "ModelExchange"])
@pytest.mark.parametrize("version", [2, 3])
def test_an_fmu_follows_its_equation_under_held_inputs(opened, tmp_path, version, interface):
    build(tmp_path, version, interface)
    options = "substeps = 3\nparameters = { k = [1, 9] }\nvalues = { position = 0.25 }"
    solver = opened(WORKER + options)
    assert_allclose(solver.run(INPUTS, {"k": 7.0}), exact(INPUTS, k=7, start=0.25), atol=1e-7)
    assert solver.info.input_names == ("u(1) [N]", "u(2) [N]")
    assert solver.info.output_names == ("position [m]", "reaction [N]")
    assert solver.info.units == {"time": "s", "k": "N/m"}
    assert_array_equal(solver.info.outputs, np.eye(2))


def test_variables_are_chosen_by_name(opened, tmp_path):
    build(tmp_path)
    solver = opened(WORKER + 'inputs = ["u[2]"]\noutputs = ["speed", "position"]')
    assert solver.info.output_names == ("speed [m/s]", "position [m]")
    assert_allclose(solver.run(INPUTS[:, 1:])[:, 1], exact(INPUTS * [0, 1])[:, 0], atol=1e-7)


def test_fields_take_their_ids_from_a_file(opened, tmp_path):
    build(tmp_path)
    solver = opened(WORKER + 'fields = [{ name = "y", size = 2, ids = "y.txt" }]', y_txt="17 42")
    assert solver.info.fields[0].ids == (17, 42)


@pytest.mark.parametrize(
    ("fault", "cause"), [(1, "was killed"), (2, "fmi2DoStep failed"), (3, "ended its process")]
)
def test_a_failure_costs_only_its_own_run(opened, tmp_path, fault, cause):
    build(tmp_path)
    solver = opened(WORKER + "parameters = { fault = [0, 3] }")
    with pytest.raises(romcert.SolverError, match=cause):
        solver.run(INPUTS, {"fault": fault})
    assert_allclose(solver.run(INPUTS, {"fault": 0}), exact(INPUTS), atol=1e-7)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ('outputs = ["positon"]', "no variable 'positon'. The nearest are: position"),
        ('inputs = ["k"]', "'k' is no real input"),
        ("values = { reaction = 1 }", "no start value"),
        ("values = { k = 1 }\nparameters = { k = [1, 2] }", "in both"),
        ("initial_state = 1.0", "its own start"),
    ],
)
def test_a_wrong_option_is_refused_at_once(opened, tmp_path, option, cause):
    build(tmp_path)
    with pytest.raises(romcert.InvalidInput, match=cause):
        opened(WORKER + option)


def test_what_cannot_run_here_says_what_it_needs(opened, tmp_path, monkeypatch):
    with pytest.raises(romcert.InvalidInput, match=r"Cannot read .* as an FMU"):
        opened(WORKER, oscillator_fmu="no archive")
    build(tmp_path, platform="win32")
    with pytest.raises(romcert.InvalidInput, match="has no binary for"):
        opened(WORKER)
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(romcert.InvalidInput, match=r"romcert\[fmu\]"):
        opened(WORKER)
