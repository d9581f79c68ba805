"""Limits, worst cases, steady states and frequency responses from the command line."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import romcert
from romcert.commands import plain_app
from romcert_client.model_commands import COMMANDS
from tests.support.answers import signals, subject
from tests.support.models import FORMS, random_model
from tests.support.plate import plate
from tests.support.processes import run_cli

INPUTS = signals(0)[0]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """In this process, in a folder with `m.npz` and `u.npy`."""
    monkeypatch.chdir(tmp_path)
    subject("plain", input_names=("cpu [W]", "fan [W]")).model.save("m.npz")
    np.save("u.npy", INPUTS)
    app = plain_app()
    for command in COMMANDS:
        app.command()(command)
    return lambda *words: CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


def test_the_exit_code_tells_an_answer_from_an_error(cli):
    hottest = subject("plain").run(INPUTS).max() - 273.15
    done = run_cli("predict", "m.npz", "u.npy", "--limit", f"{hottest - 1} °C", "-o", "out.csv")
    assert (done.returncode, done.stderr) == (3, "")
    assert f"T <= {hottest + 272.15:.10g} K: fails. Highest T: " in done.stdout
    assert len(np.loadtxt("out.csv", delimiter=",", skiprows=1)) == len(INPUTS) + 1
    assert run_cli("predict", "m.npz", "u.npy", "--limit", "125 W").returncode == 1


def test_a_prediction_that_is_asked_nothing_gives_its_peaks(cli):
    peak = romcert.load("m.npz").predict(INPUTS).peak("inlet")
    assert str(peak) in cli("predict", "m.npz", "u.npy").stdout


@pytest.mark.parametrize("start", ["300", "26.85 degC", "8.033e1degF", "start.csv"])
def test_an_initial_state_may_have_any_unit(cli, start):
    size = romcert.load("m.npz").state_size
    Path("start.csv").write_text("T [degF]\n" + "80.33\n" * size)
    Path("300").touch()
    cli("predict", "m.npz", "u.npy", "--initial-state", start, "--states", "-o", "x.npy")
    expected = romcert.load("m.npz").predict(INPUTS, initial_state=300).states()
    assert_allclose(np.load("x.npy"), expected)


def test_the_worst_of_several_answers_counts(cli):
    peak = romcert.load("m.npz").predict(INPUTS).peak("inlet", lowest=True)
    limits = {0: "T < 1e3", 4: f"inlet > {peak.value}", 3: "> 1e3"}
    words = []
    for code, limit in limits.items():
        words += ["--limit", limit]
        assert cli("predict", "m.npz", "u.npy", *words).exit_code == code
    with pytest.raises(romcert.InvalidInput, match="--no-bound"):
        cli("predict", "m.npz", "u.npy", "--no-bound", *words)


def test_a_decks_own_loads_give_a_series_and_an_answer(cli, tmp_path):
    model = romcert.learn(plate(), inputs=[INPUTS[:5, 0]])
    replace(model, system=replace(model.system, own_inputs=INPUTS[:5, :1])).save("plate.npz")
    done = cli("predict", "plate.npz", "--limit", "T < 125 degC", "-o", "plate.pvd")
    assert done.exit_code == 0
    assert "own loads" in done.stdout
    assert "T at node" in done.stdout
    assert len([*tmp_path.glob("plate_steps/*.vtu")]) == 6
    cli("steady-state", "plate.npz", "-i", 0.1, "-o", "plate.png")
    assert Path("plate.png").read_bytes().startswith(b"\x89PNG")


def test_states_come_with_their_bounds(cli):
    cli("predict", "m.npz", "u.npy", "--states", "-o", "out.npz")
    saved = np.load("out.npz")
    assert (np.abs(subject("plain").run(INPUTS) - saved["states"]) <= saved["entry_bound"]).all()


@pytest.mark.parametrize("name", ["past.npz", "past.csv"])
def test_a_run_goes_on_from_its_history(cli, name):
    (model := random_model(**FORMS["memory"])).save("memory.npz")
    whole = model.predict(INPUTS)
    states, inputs = whole.states(slice(11)), INPUTS[:11]
    np.savez("past.npz", states=states, inputs=inputs[:10])
    header = ",".join(["input_1", "input_2", *(f"state_{i + 1}" for i in range(30))])
    np.savetxt("past.csv", np.hstack([inputs, states]), delimiter=",", header=header, comments="")
    np.save("later.npy", INPUTS[10:])
    cli("predict", "memory.npz", "later.npy", "--history", name, "-o", "out.npy")
    assert_allclose(np.load("out.npy"), whole.outputs[10:], 1e-9)


def test_a_predictions_own_table_is_a_history(cli):
    model = romcert.load("m.npz")
    cli("predict", "m.npz", "u.npy", "--states", "-o", "first.csv")
    cli("predict", "m.npz", "u.npy", "--history", "first.csv", "-o", "out.npy")
    assert_allclose(np.load("out.npy"), model.predict(np.vstack([INPUTS] * 2)).outputs[40:], 1e-9)


def test_the_worst_input_is_a_table_that_breaks_the_limit(cli):
    options = "-i", "CPU=0..2000 mW", "-i", "fan=1"
    cli("worst-case", "m.npz", *options, "-o", "all.json")
    found = json.loads(Path("all.json").read_text())
    assert (found["names"], found["input_range"]) == (["inlet", "outlet", "T"], [[0, 2], [1, 1]])
    near, far = (("--limit", f"T > {found['low'][2] + shift}") for shift in (0.1, -0.1))
    assert cli("worst-case", "m.npz", *options, *far).exit_code == 0
    assert cli("worst-case", "m.npz", *options, *near, "-o", "worst.csv").exit_code == 3
    assert cli("predict", "m.npz", "worst.csv", *near).exit_code == 3


def test_a_steady_state_and_a_response_as_tables(cli):
    model = romcert.load("m.npz")
    done = cli("steady-state", "m.npz", "-i", "fan=1.2", "-i", "cpu=0.001 kW", "-o", "out.csv")
    table = np.genfromtxt("out.csv", delimiter=",", names=True)
    assert table["inlet_K"] == model.steady_state([1, 1.2]).outputs[0, 0]
    assert "Highest T: " in done.stdout
    done = cli("frequency-response", "m.npz", "-f", 0.1, "-f", 0.3, "-o", "out.csv")
    table = np.genfromtxt("out.csv", delimiter=",", names=True)
    assert_allclose(table["fan_to_inlet_gain"], model.frequency_response([0.1, 0.3]).gain[:, 0, 1])
    assert done.stdout.count("K per W") == 8
    assert "largest gains" in cli("frequency-response", "m.npz", "-o", "out.npz").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["steady-state", "-i", "cpu=1"], "as in fan=1.5"),
        (["steady-state", "-i", "1"], "not NAME=VALUE"),
        (["steady-state", "-i", "cpu=1", "-i", "cpu=2"], "given twice"),
        *((["worst-case", "-i", f"cpu=0{to}5 W"], "no range") for to in ("...", "-", " to ", ":")),
        (["predict"], r"table of time, cpu \[W\], fan \[W\]"),
        (["predict", "u.npy", "--steps", "3"], "--steps is for a model with no input"),
        (["predict", "u.npy", "--initial-state", "3 W"], "initial state: 3 W does not suit T"),
        (["predict", "u.npy", "--initial-state", "3.csv"], r"Cannot read 3\.csv"),
        (["worst-case", "-i", "cpu=0..5 K"], "does not suit cpu"),
        (["worst-case", "-o", "x.npy"], ".csv, .json"),
        (["predict", "u.npy", "-o", "x.pvd"], "no mesh"),
        (["predict", "u.npy", "--history", "x.npz", "-o", "x.npz"], "read by this command"),
    ],
)
def test_slips_are_named(cli, words, message):
    with pytest.raises(romcert.InvalidInput, match=message):
        cli(words[0], "m.npz", *words[1:])
