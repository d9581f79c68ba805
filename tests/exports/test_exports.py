import csv
import ctypes
import subprocess
from dataclasses import replace

import control
import fmpy
import numpy as np
import pytest
import scipy.io
import scipy.signal
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose

import romcert
from romcert.export import export, to_control, to_scipy
from romcert.lifts import Quadratic
from romcert.model.parameters import Parameter
from romcert.system import Quantity, named
from romcert_client.results import write_run
from tests.support.linear_systems import NODES, bdf2, run_solver
from tests.support.models import FORMS, random_model, values_for
from tests.support.networks import network, solver_of
from tests.support.programs import require

INPUTS = np.random.default_rng(2).uniform(-1, 1, (40, 2))
HOSTILE = '*/ #error <script>alert(1)</script> ]]> "&\x01\\\n=SUM(A1)'


def simulate(path, model, inputs, every=1, **options):
    """FMPy's result for a held input."""
    names = [f"input_{i + 1}" for i in range(model.input_size)]
    times = model.dt * np.repeat(np.arange(len(inputs) + 1), 2)[1:-1] - 1e-9
    table = np.rec.fromarrays([times, *np.repeat(inputs, 2, axis=0).T], names=["time", *names])
    return fmpy.simulate_fmu(
        path,
        stop_time=len(inputs) * model.dt,
        output_interval=every * model.dt,
        input=table,
        **options,
    )


@pytest.mark.parametrize("form", FORMS)
def test_the_fmu_validates_and_matches_predict(form, tmp_path):
    require("cc")
    model, path = random_model(HOSTILE, **FORMS[form]), str(tmp_path / "model.fmu")
    export(model, path)
    assert validate_fmu(path) == []
    assert "<script>alert(1)</script>" in fmpy.read_model_description(path).modelName
    result = simulate(path, model, INPUTS, start_values=values_for(model))
    run = model.predict(INPUTS, parameters=values_for(model))
    assert_allclose([result["output_1"], result["output_2"]], run.outputs.T, rtol=0, atol=1e-12)


def test_the_exported_bound_is_true_and_ends_with_its_scope(heat, heat_model, tmp_path):
    require("cc")
    export(heat_model, path := str(tmp_path / "heat.fmu"))
    assert validate_fmu(path) == []
    for inputs in (np.vstack([heat.test_input] * 2), 30 * heat.test_input):
        result, run, truth = (
            simulate(path, heat_model, inputs),
            heat_model.predict(inputs),
            heat.run(inputs),
        )
        assert (np.linalg.norm(truth - run.states(), axis=1) <= result["error_bound"]).all()
        assert (np.abs(truth[:, 60] - result["output_1"]) <= result["output_1_bound"]).all()
        assert_allclose(result["error_bound"], run.error_bound, rtol=1e-7)
        assert np.isinf(result["error_bound"][-1])


def test_a_callers_step_must_be_a_multiple_of_dt(tmp_path):
    require("cc")
    model, held = random_model(), np.repeat(INPUTS[:10], 4, axis=0)
    export(model, path := str(tmp_path / "model.fmu"))
    assert_allclose(
        simulate(path, model, held, every=4)["output_1"],
        model.predict(held).outputs[::4, 0],
        atol=1e-12,
    )
    with pytest.raises(FMICallException):
        simulate(path, model, held[:30], every=1.5)


@pytest.mark.parametrize("form", ["cubic", "implicit", "certified"])
def test_the_c_source_compiles_cleanly_on_its_own(form, heat_model, tmp_path):
    model = (
        heat_model
        if form == "certified"
        else random_model(HOSTILE, parameters=(Parameter(HOSTILE, 0, 1),), **FORMS[form])
    )
    export(model, tmp_path / "model.c")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(
        [require("cc"), *flags, "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True
    )
    library, memory, state = (
        ctypes.CDLL(tmp_path / "model.so"),
        np.zeros(10**5),
        np.zeros(model.state_size),
    )
    inputs = INPUTS[:, : model.input_size].copy()
    assert library.romcert_init(memory.ctypes, np.array([0.3]).ctypes) == 0
    assert not any(library.romcert_step(memory.ctypes, row.ctypes) for row in inputs)
    library.romcert_state(memory.ctypes, state.ctypes)
    values = {each.name: 0.3 for each in model.operators.parameters}
    assert_allclose(state, model.predict(inputs, parameters=values).states(-1), rtol=0, atol=1e-12)


def test_state_space_forms_match_predict(heat, heat_model):
    inputs, run = heat.test_input, heat_model.predict(heat.test_input)
    assert_allclose(
        scipy.signal.dlsim(to_scipy(heat_model), inputs)[1], run.outputs[:-1], atol=1e-12
    )
    assert_allclose(
        control.forced_response(to_control(heat_model), U=inputs.T).outputs.T,
        run.outputs[:-1],
        atol=1e-12,
    )


def test_memory_and_constants_become_further_states_and_an_input(tmp_path):
    model = random_model(degree=1, lag=2, theta=0.5)
    with pytest.raises(romcert.InvalidInput, match="constant terms"):
        to_scipy(model)
    found = scipy.signal.dlsim(
        to_scipy(model, constant_input=True), np.column_stack([INPUTS, np.ones(40)])
    )[1]
    assert_allclose(found, model.predict(INPUTS).outputs[:-1], atol=1e-12)

    export(model, tmp_path / "model.mat")
    m = scipy.io.loadmat(tmp_path / "model.mat", squeeze_me=True)
    state = m["start"]
    for row in INPUTS:
        state = m["A"] @ state + m["B"] @ row + m["c"]
    assert_allclose(m["C"] @ state + m["offset"], model.predict(INPUTS).outputs[-1], atol=1e-12)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [("continuous", "fmu"), ("lifted", "c"), ("lifted", "mat"), ("quadratic", "mat")],
)
def test_what_an_export_cannot_hold_is_refused_by_name(form, suffix, tmp_path):
    model = random_model(continuous=form == "continuous")
    model = (
        replace(model, frame=replace(model.frame, lift=Quadratic())) if form == "lifted" else model
    )
    with pytest.raises(romcert.InvalidInput, match=form):
        export(model, tmp_path / f"model.{suffix}")
    assert not list(tmp_path.iterdir())


def test_plots_and_summaries(heat, heat_model):
    model = replace(heat_model, name="$\\bad{$ <b>")
    figure = model.predict(heat.test_input).plot()
    figure.draw_without_rendering()
    assert_allclose(
        figure.axes[0].lines[0].get_ydata(), model.predict(heat.test_input).outputs[:, 0]
    )
    assert "133 states reduced to 6" in repr(model)
    assert "Error against rank" in model._repr_html_()


def labelled(model, inputs, outputs):
    inputs, outputs = named(inputs, model.input_size, "input"), named(outputs, 2, "output")
    system = replace(model.system, inputs=inputs, outputs=outputs, time=Quantity("time", "s"))
    return replace(model, system=system)


def header_of(run, path):
    write_run(run, path, states=False)
    with path.open(newline="") as stream:
        return next(csv.reader(stream))


def test_every_export_has_the_models_names_and_units(heat_model, tmp_path):
    model = labelled(heat_model, ["flux [W/m2]"], ["middle [K]", "error [K]"])
    for suffix in ("fmu", "c", "mat", "html"):
        export(model, tmp_path / f"model.{suffix}")
    path = str(tmp_path / "model.fmu")
    assert validate_fmu(path) == []
    units = {each.name: each.unit for each in fmpy.read_model_description(path).modelVariables}
    wanted = {"flux": "W/m2", "middle": "K", "middle_bound": "K", "error_bound_": "K"}
    assert units.items() >= (wanted | {"error_bound": None}).items()
    assert "Input 0: flux [W/m2]" in (tmp_path / "model.c").read_text()
    assert "middle [K], error [K]" in (tmp_path / "model.html").read_text(encoding="utf-8")
    matlab = scipy.io.loadmat(tmp_path / "model.mat", squeeze_me=True)
    assert (list(matlab["OutputName"]), matlab["InputUnit"]) == (["middle", "error"], "W/m2")
    header = header_of(model.predict(np.ones(3)), tmp_path / "run.csv")
    assert header[:3] == ["time [s]", "middle [K]", "error [K]"]
    assert header[3:] == ["middle_bound [K]", "error_bound_ [K]", "error_bound"]


def test_labels_stay_text(tmp_path):
    require("cc")
    model = labelled(random_model(), [HOSTILE, "a [*/ <b>]"], ["=SUM(A1), x", HOSTILE])
    export(model, path := str(tmp_path / "model.fmu"))  # this compiles the C source
    assert validate_fmu(path) == []
    assert fmpy.read_model_description(path).modelVariables[1].unit == "*/ <b>"
    assert "<script>" not in model._repr_html_()
    header = header_of(model.predict(INPUTS), tmp_path / "run.csv")
    assert header[1:] == ["'=SUM(A1), x", HOSTILE.replace("=SUM", "'=SUM")]


@pytest.mark.parametrize("startup", [True, False])
def test_a_model_from_step_responses_is_exported_with_its_bound(startup, tmp_path):
    require("cc")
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
    require("cc")
    options = {"horizon": 40, "input_range": (-1, 1), "parameters": {"k": (0.2, 2), "h": 1}}
    model = romcert.learn(solver_of(network(0)), **options)
    export(model, path := str(tmp_path / "model.fmu"))
    assert validate_fmu(path) == []
    result = simulate(path, model, INPUTS, start_values={"k": 0.7})
    run = model.predict(INPUTS, parameters={"k": 0.7})
    assert_allclose([result["output_1"], result["output_2"]], run.outputs.T, rtol=0, atol=1e-9)
    assert "error_bound" not in result.dtype.names
    system = to_scipy(model, {"k": 0.7}, constant_input=True)
    outputs = scipy.signal.dlsim(system, np.column_stack([INPUTS, np.ones(40)]))[1]
    assert_allclose(outputs, run.outputs[:-1], rtol=0, atol=1e-9)
