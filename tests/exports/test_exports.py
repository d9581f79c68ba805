import csv
import ctypes
import re
import subprocess
import sys
from dataclasses import replace

import control
import fmpy
import numpy as np
import pytest
import scipy.io
import scipy.signal
from fmpy.validation import validate_fmu
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import romcert
from romcert.export import export, lacks, refusal, to_control, to_scipy
from romcert.export.c_text import identifier
from romcert.export.results import write_run
from romcert.lifts import Quadratic
from romcert.model.parameters import Parameter
from tests.support.fmus import HOSTILE, INPUTS, labelled, simulate
from tests.support.models import FORMS, random_model
from tests.support.programs import require

pytestmark = pytest.mark.usefixtures("without_zig")
TWO_MODELS = r"""
#include <stdio.h>
#define ROMCERT_DECLARATIONS_ONLY
#include "heat.c"
#include "Pump 2.c"

int main(void) {
    heat_model heat;
    pump_2_model pump;
    double inputs[PUMP_2_INPUTS] = {0.5, 0.5};
    int failed = heat_init(&heat, NULL) | pump_2_init(&pump, NULL);
    for (int k = 0; k < 20; k++) failed |= heat_step(&heat, inputs) | pump_2_step(&pump, inputs);
    printf("%.17g %.17g", heat.outputs[0], pump.outputs[0]);
    return failed;
}
"""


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


def test_two_c_models_link_into_one_program(heat_model, tmp_path):
    models = {"heat": heat_model, "pump_2": random_model(**FORMS["implicit"])}
    export(models["heat"], tmp_path / "heat.c")
    export(models["pump_2"], tmp_path / "Pump 2.c")
    (tmp_path / "main.c").write_text(TWO_MODELS)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    command = [require("cc"), *flags, "main.c", "heat.c", "Pump 2.c", "-o", "main", "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    found = np.array(subprocess.check_output([tmp_path / "main"]).split(), float)
    runs = [each.predict(np.full((20, each.input_size), 0.5)) for each in models.values()]
    assert_allclose(found, [run.outputs[-1, 0] for run in runs], rtol=0, atol=1e-12)


def test_a_program_that_includes_one_model_may_call_it_romcert(tmp_path):
    export(random_model(), tmp_path / "pump.c")
    main = "romcert_model m; double u[ROMCERT_INPUTS] = {0}; romcert_init(&m, 0);"
    main = f'#include "pump.c"\nint main(void) {{ {main} return romcert_step(&m, u); }}\n'
    (tmp_path / "main.c").write_text(main)
    subprocess.run([require("cc"), "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], check=True)


@given(st.text())
@settings(derandomize=True)
def test_any_name_gives_a_name_in_c(name):
    assert re.fullmatch("[a-z][a-z0-9_]{0,49}", identifier(name))


def test_names_in_c_stay_readable_and_apart():
    assert identifier("Kühler (rev. B)") == "kuhler_rev_b"
    names = ["水泵", "水箱", "3d", "", "a" * 50, "a" * 51]
    assert len(set(map(identifier, names))) == len(names)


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
    assert form in refusal(model, suffix)
    assert not list(tmp_path.iterdir())


def test_a_file_says_what_it_lacks_of_the_bound(heat_model, tmp_path, monkeypatch):
    assert lacks(heat_model, "c") == lacks(heat_model, "npz") == lacks(random_model(), "mat") == []
    assert "leaves out the model's error bound" in export(heat_model, tmp_path / "model.mat")
    monkeypatch.setattr(sys.modules["romcert.export.c_source"], "LARGEST_BASIS", 100)
    note = export(heat_model, tmp_path / "model.fmu")
    result = simulate(tmp_path / "model.fmu", heat_model, np.zeros((2000, 1)))
    assert f"infinite after step {np.isfinite(result['error_bound']).sum() - 1:,}:" in note


def test_plots_and_summaries(heat, heat_model):
    model = replace(heat_model, name="$\\bad{$ <b>")
    figure = model.predict(heat.test_input).plot()
    figure.draw_without_rendering()
    assert_allclose(
        figure.axes[0].lines[0].get_ydata(), model.predict(heat.test_input).outputs[:, 0]
    )
    assert "133 states reduced to 6" in repr(model)
    assert "Error against rank" in model._repr_html_()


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
