from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import romcert
from romcert.files.options import read_inputs
from romcert.files.signal_tables import read_signal
from romcert.files.tables import read_table, write_table
from romcert.system import named

NAMED = named(["cpu [W]", "ambient [K]"], 2, "input")
SIGNAL = np.array([[1.5, -2.25], [0.0, 1e-5], [30.0, 4.0], [0.125, 7.5]])


@settings(max_examples=300)
@given(
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_a_table_as_people_save_it_gives_the_clean_signal(
    tmp_path, marks, ending, encoding, title, header, timed
):
    separator, decimal = marks
    rows = np.column_stack([0.1 * np.arange(4), SIGNAL]) if timed else SIGNAL
    lines = ["Prüfstand Messung"] * title + [
        separator.join(["time", "flux", "T_°C"][1 - timed :])
    ] * header
    lines += [separator.join(f"{value:g}".replace(".", decimal) for value in row) for row in rows]
    (tmp_path / "u.csv").write_bytes((ending.join(lines) + ending).encode(encoding))
    assert_array_equal(read_signal(tmp_path / "u.csv", 2, 0.1), SIGNAL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,u\n0,1\n0.2,2\n0.4,3", "dt = 0.1"),
        ("0,1.\n0.2,2\n0.4,3", "taken as time"),
        ("u\n1\n\n3\n4\n5", "missing value"),
        ("time,u\n0,1\n0.1,\n0.2,3", "line 3"),
        ("time;u\n0;1.000\n0,1;2.500", "both points and commas"),
        ("time,u\n0,1\n0.1,#N/A", "not a number"),
        ("time,a,b\n0,1,2\n0.1,3,4", "columns"),
        ("time,u\n0,1\n,\n0.1,3", "line 3 has only empty cells"),
        ("0,1\n0.7,0.25\n0.3,1.0", "numbers the columns"),
        (",0\n0,0.25\n1,1.0", "numbers the columns"),
        ("time,u\n12:00:00,1\n12:00:01,2", "seconds from the start"),
        ("u\n", "no line holds only numbers"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, cause):
    (tmp_path / "u.csv").write_text(text)
    with pytest.raises(romcert.InvalidInput, match=cause):
        read_signal(tmp_path / "u.csv", 1, 0.1)


@settings(max_examples=400)
@given(st.text('0123.,;\t\n "-et#', max_size=30))
def test_any_text_gives_a_signal_or_our_error(tmp_path, text):
    (tmp_path / "u.csv").write_text(text)
    with suppress(romcert.InvalidInput):
        assert np.isfinite(read_signal(tmp_path / "u.csv", 1, 0.1)).all()


def test_a_written_table_reads_back_exactly(tmp_path):
    values = np.random.default_rng(0).standard_normal((20, 3)) * [1e-200, 1, 1e200]
    write_table(tmp_path / "out.csv", ["a", "b", "c"], values)
    assert_array_equal(read_table(tmp_path / "out.csv").values, values)


def test_a_column_of_remarks_is_left_out(tmp_path):
    (tmp_path / "u.csv").write_text("time;flux;note\n0;1,5;start\n0,1;2;\n0,2;3;checked, fine")
    assert_array_equal(read_signal(tmp_path / "u.csv", 1, 0.1), [[1.5], [2], [3]])


def test_times_beside_an_array_must_fit_too(tmp_path):
    np.savez(tmp_path / "u.npz", time=0.2 * np.arange(4), inputs=SIGNAL, t=[0, 50])
    assert_array_equal(read_inputs(tmp_path / "u.npz", NAMED, 0.2), SIGNAL)
    with pytest.raises(romcert.InvalidInput, match=r"dt = 0\.1"):
        read_inputs(tmp_path / "u.npz", NAMED, 0.1)


def test_a_sine_and_a_cosine_may_start_like_a_header(tmp_path):
    waves = np.column_stack([np.sin(0.3 * np.arange(9)), np.cos(0.3 * np.arange(9))])
    np.savetxt(tmp_path / "u.csv", waves, fmt="%g", delimiter=",")
    assert np.abs(read_signal(tmp_path / "u.csv", 2, 0.1) - waves).max() < 1e-5


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("Ambient (K),CPU", [1, 0]),
        ("ambient,spare,cpu [W]", [2, 0]),
        ("cpu,outside", [0, 1]),
        ("first,second", [0, 1]),
    ],
)
def test_columns_are_found_by_name_or_else_by_place(header, order, tmp_path):
    values = np.random.default_rng(0).random((4, header.count(",") + 1))
    np.savetxt(tmp_path / "u.csv", values, delimiter=",", header=header, comments="")
    assert_array_equal(read_inputs(tmp_path / "u.csv", NAMED, 0.1), values[:, order])


@pytest.mark.parametrize(
    ("header", "cause"), [("cpu [kW],ambient", "not in W"), ("ambient,load", "headed 'cpu'")]
)
def test_a_header_that_contradicts_the_inputs_is_refused(header, cause, tmp_path):
    (tmp_path / "u.csv").write_text(f"{header}\n1.5,2.5\n3.5,4.5\n")
    with pytest.raises(ValueError, match=cause):
        read_inputs(tmp_path / "u.csv", NAMED, 0.1)
    assert read_inputs(tmp_path / "u.csv", NAMED, 0.1, header.split(",")).shape == (2, 2)
