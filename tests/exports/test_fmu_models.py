"""Each kind of model as an FMU, and what its description says."""

import zipfile
from dataclasses import replace
from xml.etree.ElementTree import fromstring, tostring

import fmpy
import numpy as np
import pytest
import scipy.signal
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose

import romcert
from romcert.export import export, to_scipy
from romcert.export.fmu.units import base_unit
from tests.support.fmus import HOSTILE, INPUTS, instance, labelled, simulate
from tests.support.linear_systems import NODES, bdf2, run_solver
from tests.support.models import FORMS, random_model, values_for
from tests.support.networks import network, solver_of

pytestmark = pytest.mark.usefixtures("without_zig")


@pytest.mark.parametrize(("form", "fmi"), [*((form, 2) for form in FORMS), ("parametric", 3)])
def test_the_fmu_validates_and_matches_predict(form, fmi, tmp_path):
    model, path = random_model(HOSTILE, **FORMS[form]), str(tmp_path / "model.fmu")
    export(model, path, fmi=fmi)
    assert validate_fmu(path) == []
    assert "<script>alert(1)</script>" in fmpy.read_model_description(path).modelName
    result = simulate(path, model, INPUTS, start_values=values_for(model))
    run = model.predict(INPUTS, parameters=values_for(model))
    assert_allclose([result["output_1"], result["output_2"]], run.outputs.T, rtol=0, atol=1e-12)


def test_the_exported_bound_is_true_and_ends_with_its_scope(heat, heat_model, tmp_path):
    export(heat_model, path := str(tmp_path / "heat.fmu"))
    assert validate_fmu(path) == []
    for inputs in (np.vstack([heat.test_input] * 2), 30 * heat.test_input):
        result, run = simulate(path, heat_model, inputs), heat_model.predict(inputs)
        truth = heat.run(inputs)
        assert (np.linalg.norm(truth - run.states(), axis=1) <= result["error_bound"]).all()
        assert (np.abs(truth[:, 60] - result["output_1"]) <= result["output_1_bound"]).all()
        assert_allclose(result["error_bound"], run.error_bound, rtol=1e-7)
        assert np.isinf(result["error_bound"][-1])


@pytest.mark.parametrize("startup", [True, False])
def test_a_model_from_step_responses_is_exported_with_its_bound(startup, tmp_path):
    solver = run_solver(
        lambda inputs: bdf2(inputs if startup else np.vstack([[0, 0], inputs]))[not startup :]
    )
    model = romcert.learn(solver, horizon=30, input_range=(-2, 1), outputs=np.eye(NODES)[3])
    export(model, path := str(tmp_path / "model.fmu"))
    result, run = simulate(path, model, INPUTS), model.predict(INPUTS)
    assert_allclose(result["output_1"], run.outputs[:, 0], atol=1e-10)
    assert_allclose(result["error_bound"], run.error_bound, rtol=1e-5)
    assert_allclose(result["output_1_bound"], run.output_bound[:, 0], rtol=1e-5, atol=1e-12)
    assert np.isfinite(result["error_bound"]).sum() == 31
    if startup:
        with pytest.raises(romcert.InvalidInput, match=r"same at every step.*start-up"):
            to_scipy(model)


def test_a_model_over_a_parameter_range_keeps_its_parameters_free(tmp_path):
    options = {"horizon": 40, "input_range": (-1, 1), "parameters": {"k": (0.2, 2), "h": 1}}
    model = romcert.learn(solver_of(network(0)), **options)
    note = export(model, path := str(tmp_path / "model.fmu"))
    assert "leaves out the model's error bound" in note
    assert validate_fmu(path) == []
    result = simulate(path, model, INPUTS, start_values={"k": 0.7})
    run = model.predict(INPUTS, parameters={"k": 0.7})
    assert_allclose([result["output_1"], result["output_2"]], run.outputs.T, rtol=0, atol=1e-9)
    assert "error_bound" not in result.dtype.names
    listed = {each.name: each for each in fmpy.read_model_description(path).modelVariables}
    assert (listed["k"].min, listed["k"].max, listed["input_1"].max) == ("0.2", "2.0", "1.0")
    system = to_scipy(model, {"k": 0.7}, constant_input=True)
    outputs = scipy.signal.dlsim(system, np.column_stack([INPUTS, np.ones(40)]))[1]
    assert_allclose(outputs, run.outputs[:-1], rtol=0, atol=1e-9)


def test_a_model_without_inputs_and_outputs_shows_its_states(tmp_path):
    model = random_model(inputs=0)
    model = replace(model, outputs=None, system=replace(model.system, outputs=()))
    export(model, path := str(tmp_path / "model.fmu"), fmi=3)
    result = fmpy.simulate_fmu(path, stop_time=8 * model.dt)
    assert_allclose(result["state_30"], model.predict(8).states()[:, 29], rtol=0, atol=1e-12)


@pytest.fixture(scope="module")
def room():
    def step(x, u):
        return x + 0.2 * np.diff(np.concatenate([u[1:], x, u[1:]]), 2) + 0.01 * u[0]

    solver = romcert.FunctionSolver(step, state_size=6, input_size=2, dt=0.5)
    options = {"initial_state": 20.0, "outputs": np.eye(6)[[0, 3]], "horizon": 30, "rank": 2}
    model = romcert.learn(solver, input_range=[(-1, 2), (15.1, 30.7)], **options)
    return labelled(model, ["heater [kW]", "outside [°C]"], ["wall [°C]", "time [widgets]"], "min")


@pytest.mark.parametrize("fmi", [2, 3])
def test_variables_have_units_and_ranges_and_start_inside_them(room, fmi, tmp_path):
    export(room, path := str(tmp_path / "room.fmu"), fmi=fmi)
    assert validate_fmu(path) == []
    description = fmpy.read_model_description(path)
    listed = {each.name: each for each in description.modelVariables}
    found = [(listed[name].min, listed[name].start, listed[name].max) for name in list(listed)[:2]]
    assert np.array(found, float).tolist() == [[-1, 0, 2], [15.1, 15.1, 30.7]]
    assert (listed["wall_bound"].unit, listed["time_"].unit) == ("°C", "widgets")
    xml = fromstring(zipfile.Path(path, "modelDescription.xml").read_bytes())
    relative = [each for each in xml.find("ModelVariables") if b"relativeQ" in tostring(each)]
    assert [each.get("name") for each in relative] == ["wall_bound", "time__bound", "error_bound"]
    units = {each.name: each.baseUnit for each in description.unitDefinitions}
    assert (units["kW"].kg, units["kW"].m, units["kW"].s, units["kW"].factor) == (1, 2, -3, 1000)
    assert (units["°C"].K, units["°C"].offset, units["widgets"]) == (1, 273.15, None)

    result, run = fmpy.simulate_fmu(path), room.predict(np.tile([0, 15.1], (30, 1)))
    assert_allclose(result["time"], 30 * np.arange(31))  # in seconds
    assert_allclose(result["wall"], run.outputs[:, 0], rtol=1e-12)
    assert np.isfinite(result["wall_bound"]).all()

    with instance(path) as running:  # no rounding takes an input at the end of its range beyond it
        running.start()
        running.set(heater=2, outside=30.7)
        for k in range(1000):
            running.fmu.doStep(0.7 * k, 0.7)
        assert np.isfinite(running.get("wall_bound"))
        assert running.log == []


@pytest.mark.parametrize(
    ("text", "powers", "factor", "offset"),
    [
        ("W/m2K", {"kg": 1, "s": -3, "K": -1}, 1, 0),
        ("°F", {"K": 1}, 5 / 9, 459.67 * 5 / 9),
        ("°C/min", {"K": 1, "s": -1}, 1 / 60, 0),
        ("rpm", {"rad": 1, "s": -1}, np.pi / 30, 0),
        ("bar", {"kg": 1, "m": -1, "s": -2}, 1e5, 0),
        ("%", {}, 0.01, 0),
    ],
)
def test_units_are_defined_in_si(text, powers, factor, offset):
    assert base_unit(text) == pytest.approx(powers | {"factor": factor, "offset": offset})


@pytest.mark.parametrize("text", ["C", "dB", "byte", "statcoulomb", HOSTILE])
def test_a_unit_that_is_unknown_or_unclear_has_no_definition(text):
    assert base_unit(text) is None


def test_the_version_comes_from_the_option_or_the_name(tmp_path):
    model = random_model()
    export(model, tmp_path / "rev.2.FMI3.fmu")
    description = fmpy.read_model_description(tmp_path / "rev.2.FMI3.fmu")
    assert description.fmiVersion == "3.0"
    assert description.coSimulation.modelIdentifier == "romcert_rev_2"
    for name, fmi in [("a.fmu", 1), ("a.c", 3), ("a.fmi3.fmu", 2)]:
        with pytest.raises(romcert.InvalidInput, match="FMI"):
            export(model, tmp_path / name, fmi=fmi)
