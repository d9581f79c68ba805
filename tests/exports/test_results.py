"""Results that are written a few steps at a time, against the same arrays held whole."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.export.csv_text import write_table
from romcert.export.results import write_extremes, write_run
from romcert.model.frame import Frame
from tests.support.answers import signals, subject
from tests.support.models import random_model


@pytest.mark.parametrize("kind", ["plain", "responses"])
def test_each_form_holds_the_whole_run(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("romcert.model.outputs.CHUNK_VALUES", 100)
    monkeypatch.setattr("romcert.model.details.PIECE", 16)
    for run in map(subject(kind).model.predict, (signals(0, 3), signals(0)[0])):
        write_run(run, tmp_path / "a.npz", states=True)
        write_run(run, tmp_path / "a.npy", states=False)
        with np.load(tmp_path / "a.npz") as found:
            assert_allclose(found["states"], run.states(), 1e-14)
            assert_allclose(found["entry_bound"], run.entry_bound(), 1e-9)
            assert_array_equal(found["output_bound"], run.output_bound)
        assert_array_equal(np.load(tmp_path / "a.npy"), run.outputs)
    write_run(run, tmp_path / "a.csv", states=True)
    whole = np.column_stack([run.times, run.states(), run.error_bound])
    assert_allclose(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1), whole, 1e-14)


def test_states_are_written_without_an_array_of_all_of_them(tmp_path, monkeypatch):
    monkeypatch.setattr("romcert.model.outputs.CHUNK_VALUES", 2**14)
    frame = Frame(np.zeros(2000), np.ones((2000, 5)))
    model = replace(random_model(degree=1), frame=frame, initial_state=frame.reference)
    run = model.predict(np.ones((1000, 2)))
    tracemalloc.start()
    write_run(run, tmp_path / "a.npz", states=True)
    _, used = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < (tmp_path / "a.npz").stat().st_size / 4


def test_the_worst_load_of_a_deck_starts_at_time_zero(tmp_path):
    model = subject("responses").model
    system = replace(model.system, inputs_at_end=True, inputs_at_start=(0.75, None))
    found = (model := replace(model, system=system)).worst_case()
    write_extremes(found, path := tmp_path / "worst.csv")
    first = np.loadtxt(path, delimiter=",", skiprows=1)[0]
    assert first.tolist() == [0, 0.75, found.high_inputs[0, 0, 1]]
    assert_array_equal(romcert.read_signal(path, model).values, found.high_inputs[0])


def test_any_number_reads_back_to_its_last_bit(tmp_path):
    numbers = np.random.default_rng(0).integers(2**63, size=(6000, 3)).view(np.float64)
    numbers[:3] = [np.inf, -np.inf, np.nan], [-0.0, 5e-324, 1e22], [1, -1e-5, 0.1]
    write_table(tmp_path / "a.csv", ["a", "b", "c"], [numbers[:1], numbers[1:]])
    assert_array_equal(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1), numbers)
    assert (tmp_path / "a.csv").read_text().startswith("a,b,c\ninf,-inf,nan\n-0.0,")


def test_writing_a_result_loads_no_compiler_and_no_templates():
    code = "import sys, romcert.export.results; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "romcert.model" in loaded
    assert not {"jinja2", "numba", "pydantic", "scipy"} & set(loaded)
