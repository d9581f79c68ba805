import csv
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.export.csv_text import write_table
from romcert.files.arrays import read_array
from romcert.files.clocks import elapsed
from romcert.files.options import read_signals
from romcert.files.signal_tables import UPLOAD_BYTES, parse_signal
from romcert.jobfile import JobFile
from romcert.system import Quantity, System, named

SECONDS = Quantity("time", "s")
BOARD = System(1, named(["cpu [W]", "ambient [K]"], 2, "input"), time=SECONDS)
ONE, TWO = (System(1, named([], count, "input")) for count in (1, 2))
SIGNAL = np.array([[1.5, -2.25], [0.0, 1e-5], [30.0, 4.0], [0.125, 7.5]])


def read(text, system=BOARD, *columns, **options):
    return parse_signal("u.csv", text.replace("¶", "\n").encode(), system, columns, **options)


@settings(max_examples=200)
@given(
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    st.permutations(range(3)),
    st.tuples(*[st.booleans()] * 3),
)
def test_a_table_as_people_save_it_gives_the_clean_signal(marks, ending, encoding, order, has):
    (separator, decimal), (title, header, timed) = marks, has
    order = [i for i in (order if header else range(3)) if i or timed]
    rows = np.column_stack([0.1 * np.arange(4), SIGNAL])[:, order]
    lines = ["Prüfstand Messung am Montag"] * title
    lines += [separator.join(["Time", "CPU [W]", "ambient"][i] for i in order)] * header
    lines += [separator.join(f"{value:g}".replace(".", decimal) for value in row) for row in rows]
    data = (ending.join(lines) + ending).encode(encoding)
    assert_array_equal(parse_signal("u.csv", data, replace(BOARD, dt=0.1)).values, SIGNAL)


@pytest.mark.parametrize(
    "text",
    [
        "Ambient (K),CPU¶300,5¶310,7",
        "ambient,spare,cpu [W],note¶300,,5,start¶310,#N/A,7,",
        "cpu [mW],ambient [°C]¶5000,26.85¶7000,36.85",
        "cpu / MW;ambient in degC¶5e-6;26,85¶7e-6;36,85",
        "t,cpu,ambient¶ms,kW,°F¶0,0.005,80.33¶1000,0.007,98.33",
        '"cpu¶[kW]",ambient¶0.005,300¶0.007,310',
        "Bench,7¶cpu,fast¶¶time,ambient,cpu¶1,300,5¶2,310,7¶,,",
        "# time (s)  ambient [K]  cpu¶0  300  5¶# warm¶1  310  7",
        "time cpu ambient¶(ms) (W) (deg C)¶0 5 26.85¶1000 7 36.85",
        ",cpu,ambient¶0,5,300¶1,7,310",
        "step,sim_time_ms,cpu,ambient¶1,0,5,300¶2,1000,7,310",
        "time;cpu;ambient;note¶0;5;300;on, at 1.5 m¶;;;¶1;7;310;",
        "sep=;¶5;300¶7;310",
        "0 5.0D+00 3.0D+02¶1 7.0D+00 3.1D+02",
    ],
)
def test_columns_go_to_inputs_by_name_and_in_their_units(text):
    assert read(text).values.tolist() == [[5, 300], [7, 310]]


@pytest.mark.parametrize(
    ("text", "system", "values"),
    [
        ("time,input_2,input_1¶0,20,7¶1,21,8", TWO, [[7, 20], [8, 21]]),
        (",flux,fan¶0,7.5,True¶1,8.5,False", TWO, [[7.5, 1], [8.5, 0]]),
        (",0¶0,7.5¶1,8.5", ONE, [[7.5], [8.5]]),
        ("time,opening¶s,1¶0,7.5¶1,8.5", ONE, [[7.5], [8.5]]),
        ("flux¶7,5¶8,5", ONE, [[7.5], [8.5]]),
        ("0.0¶0.1¶0.2", ONE, [[0], [0.1], [0.2]]),
        ("u¶0¶0.1", ONE, [[0], [0.1]]),
        ("0.0,1¶0.296,0.955¶0.565,0.825", TWO, [[0, 1], [0.296, 0.955], [0.565, 0.825]]),
        ("*AMPLITUDE, NAME=A0¶0., 4.¶2., 8.", ONE, [[5], [7]]),
    ],
)
def test_inputs_without_names(text, system, values):
    assert read(text, system).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "system", "cause"),
    [
        ("cpu,outside¶1,2", BOARD, "no column is headed 'ambient'"),
        ("first,second¶1,2", BOARD, "no column is headed 'cpu'"),
        ("cpu,ambient,cpu [kW]¶1,2,3", BOARD, "2 columns are headed 'cpu'"),
        ("ambient cpu¶1.5,2.5", BOARD, "seems to be a header"),
        ("cpu [A],ambient¶1,2", BOARD, "A cannot be converted to W"),
        ("cpu [9**9**9],ambient¶1,2", BOARD, "is unknown"),
        ("cpu,ambient [\ufffdC]¶1,2", BOARD, "UTF-8"),
        ("kW,K¶cpu,ambient¶1,2", BOARD, "may be in kW"),
        ("cpu,ambient,unit¶1,2,kW", BOARD, "column of units"),
        ("cpu,ambient,note¶1,5,2,on¶2,5,3,off", BOARD, "more cells than the header"),
        ('cpu,ambient,note¶1,2,"¶3,4,"¶5,6,', BOARD, "quote"),
        ("case,cpu,ambient¶a,1,2¶Total,1,2", BOARD, "sums up"),
        ("Sekunden,cpu,ambient¶0,1,2¶10,1,2", BOARD, "rises as time does"),
        ("t,cpu,t,ambient¶0,1,0,2¶1,1,5,2", BOARD, "different times"),
        ("time [m],cpu,ambient¶0,1,2¶1,1,2", BOARD, "m cannot be converted to s"),
        ("cpu,ambient¶1,2¶,¶3,4", BOARD, "line 3 holds no number"),
        ("cpu,ambient¶n/a,2¶3,4", BOARD, "line 2, column 1"),
        ("time,u¶0,1¶1,¶2,3", ONE, "line 3, column 2 is empty"),
        ("time,u¶0,1¶1,#N/A", ONE, "not a number"),
        ("time,u¶0,1¶2,1¶1,1", ONE, "on line 4, the time 1 follows 2"),
        ("time,u¶0,1¶0,2¶0,3¶1,4", ONE, "three rows"),
        ("time,u¶0,1¶0.01,2", ONE, "another unit"),
        ("time,u¶0,1¶1e300,2", ONE, "the limit is"),
        ("timestamp,u¶1700000000000,1¶1700000001000,2", ONE, "State their unit"),
        ("time,u¶46156.25,1¶46158.5,2", ONE, "State their unit"),
        ("cpu,ambient¶1.5,2¶end", BOARD, "line 3, column 1 holds 'end'"),
        ("ambient,1,2¶cpu [W],4,5", BOARD, "transpose"),
        ("time,0,1,2¶a,1,2,3¶b,4,5,6", TWO, "transpose"),
        ("cpu,ambient,secs¶1,2,0¶3,2,10", BOARD, "rises as time does"),
        ('case,cpu,ambient,note¶a,1,2,"¶b,3,4,"', BOARD, "quote"),
        ("a,b¶ERR,1¶2,3", TWO, "line 2, column 1"),
        ("u¶#DIV/0!¶2", ONE, "line 2, column 1"),
        ('u¶"1.5¶2', ONE, "line 2, column 1"),
        ("u¶NaN¶# on¶2", ONE, "line 2, column 1"),
        ("u¶about 14.5¶2", ONE, "line 3 has 1 cell"),
        ("time,u¶0,1e308¶2.5,-1e308", ONE, "infinite"),
        ("time [min],u¶0,1¶1,2¶2,3", ONE, "has no unit"),
        ("time;u¶0;1.000¶0,1;2.500", ONE, "both points and commas"),
        ("time,a,b¶0,1,2¶1,3,4", ONE, "2 column"),
        ("u¶1¶¶3¶4¶5", ONE, "missing value"),
        ("u¶", ONE, "no line holds numbers"),
        ("3,1.5¶5,2.5", ONE, "one column more"),
        ("0,5¶2,5¶7,5", ONE, "commas mark decimals"),
        ("0¶7.5¶8.25¶6.5", ONE, "numbers the columns"),
        ("0¶0.1¶0.2¶0.3", ONE, "numbers the columns"),
        ("0¶0.5¶1¶1.5", ONE, "numbers the columns"),
        ("0¶2", ONE, "numbers the columns"),
        ("0,1¶0.296,0.955¶0.565,0.825", TWO, "numbers the columns"),
        ("Bench¶0;1¶1;1,5¶2;2,5", ONE, "line 2 may be a header"),
        ("0,1¶7,20¶9,21¶4,25", TWO, "numbers the columns"),
        (",flux¶0,7.5¶1,8.5", TWO, "1 column"),
        ("Elapsed (s),flux¶0,7.5¶1,8.5", TWO, "1 column"),
        ("Sekunden,flux¶0,7.5¶1,8.5¶2,6.5", TWO, "looks like time"),
        ("input_2,flux¶1,2", TWO, "no column is headed 'input_1'"),
        ("time,u¶0,1¶5,2", replace(ONE, dt=0), "State its `dt`"),
    ],
)
def test_what_is_ambiguous_is_named(text, system, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        read(text, system)


def test_a_numbering_header_is_refused_wherever_a_row_too_many_would_pass(tmp_path):
    (path := tmp_path / "a.csv").write_text("0,1\n1,2\n2,3\n3,4\n")
    assert read_array(path, sized=True).shape == (4, 2)
    for option in "outputs", "observed", "snapshots", "inputs":
        with pytest.raises(romcert.InvalidInput, match="numbers the columns"):
            JobFile(**{option: "a.csv"}, input_size=2).spec(tmp_path, None)


@pytest.mark.parametrize("seed", range(5))
def test_clock_times_agree_with_the_calendar(seed):
    rng = np.random.default_rng(seed)
    seconds = np.cumsum([0, *rng.integers(1, 4e9, 200) / 1000])
    start = datetime(2023, 12, 13, tzinfo=UTC)
    zones = [timezone(timedelta(minutes=int(each))) for each in 30 * rng.integers(-20, 20, 201)]
    times = [
        (start + timedelta(seconds=s)).astimezone(z) for s, z in zip(seconds, zones, strict=True)
    ]
    for day in "{0:%Y-%m-%d}T", "{0.day}.{0.month}.{0.year} ", "{0.month}/{0.day}/{0:%y} ":
        for hour in "{0.hour}:{0:%M:%S.%f%z}", "{0:%I:%M:%S,%f %p %z}":
            found = elapsed([(day + hour).format(each) for each in times], "", AssertionError)
            assert_allclose(found, seconds, rtol=0, atol=1e-5)


def test_a_long_or_wide_table_is_read_to_its_last_cell(tmp_path):
    path, rng = tmp_path / "a.txt", np.random.default_rng(0)
    for shape, separator in ((20_000, 2), ", "), ((40, 500), "   "):
        np.savetxt(path, values := rng.standard_normal(shape), "%.17g", separator)
        assert_array_equal(read_array(path), values)
        path.write_text(path.read_text().rstrip() + "x")
        with pytest.raises(romcert.InvalidInput, match="line {}, column {} ".format(*shape)):
            read_array(path)


def test_chosen_columns_are_converted_too():
    signal = read("T [°C],P [kW]¶20,1", BOARD, "p", "T [°C]")
    assert signal.values.tolist() == [[1000, 293.15]]
    assert "cpu was converted from kW to W" in signal.note
    with pytest.raises(romcert.InvalidInput, match="may be in kW"):
        read("T,P_kW¶20,1", BOARD, "P_kW", "T")


def test_the_time_t_is_no_temperature():
    system = System(1, (Quantity("T"),))
    assert read("t,T¶0,20¶1,30", system).values.tolist() == [[20], [30]]
    with pytest.raises(romcert.InvalidInput, match="no column is headed 'T'"):
        read("t,flux¶0,20¶1,30", system)


def test_the_note_tells_what_was_assumed():
    assert not read("time [s],cpu [W],ambient¶0,1,2¶1,1,2").note
    assert "values in kW are unchanged" in read("flux [kW]¶1", ONE).note
    assert "'b', 'a', in this order" in read("b,a¶1,2", TWO).note
    assert "starts at its time 100" in read("time,u¶100,1¶101,2", ONE).note
    note = read("time [min],u¶0,1¶2,2", ONE).note
    assert all(part in note for part in ("dt to be in seconds", "120 steps", "mean"))


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ("time¶2026-05-04T08:00:00Z¶2026-05-04T08:00:30.0Z", 30),
        ("time¶2026-03-29 01:59:50+01:00¶2026-03-29 03:00:10+02:00", 20),
        ("when¶23:59:50¶00:00:05", 15),
        ("time¶11:59:50 AM¶12:00:10 PM", 20),
        ("time¶23:59:00¶24:01:00", 120),
        ("time [hh:mm]¶8:00¶8:02", 120),
        ("time [mm:ss]¶8:00¶8:02", 2),
        ("Zeit¶31.12.2025 23:59¶01.01.2026 00:01", 120),
        ("time¶5/4/2026 8:00¶5/4/2026 8:01", 60),
        ("time¶5/13/2026 23:59¶5/14/2026 0:00", 60),
        ("date,time¶2026-05-04,08:00:00¶2026-05-05,08:00:10", 86410),
        ("time¶8:00¶8:02", "hours or in minutes"),
        ("time¶01/02/2026 8:00¶02/02/2026 8:00", "day or the month first"),
        ("time¶2026-02-28¶2026-02-30", "calendar"),
        ("time¶12:59:00¶01:00:00", "follows"),
        ("time¶08:00:00¶later", "not a time"),
        ("time¶08:00:00¶08:00:75", "line 3, column 1"),
        ("time¶9:59:59.5¶10:00:09.500", 10),
    ],
)
def test_clock_times(times, seconds):
    text = "¶".join(map(",".join, zip(times.split("¶"), ["u", "0.5", "0.5"], strict=True)))
    if isinstance(seconds, str):
        with pytest.raises(romcert.InvalidInput, match=seconds):
            read(text, ONE)
    else:
        assert_array_equal(read(text, ONE).values, np.full((seconds, 1), 0.5))


def test_ramps_jumps_and_levels():
    text, system = "time,u¶0,0¶0.2,4¶0.3,4¶0.3,9¶0.45,9", replace(ONE, dt=0.1)
    assert_allclose(read(text, system).values[:, 0], [1, 3, 4, 9, 9])
    assert_allclose(read(text, system, hold=True).values[:, 0], [0, 0, 4, 9, 9])
    assert_allclose(read(text, replace(system, inputs_at_end=True)).values[:, 0], [2, 4, 4, 9, 9])


def test_a_row_on_a_straight_line_changes_no_step_that_takes_its_end():
    system, every_step = replace(ONE, inputs_at_end=True), "time,u¶0,0¶1,2¶2,4¶3,1"
    for text in (every_step, every_step.replace("¶1,2", ""), every_step.replace("¶0,0", "")):
        assert_allclose(read(text, system).values[:, 0], [2, 4, 1])
    assert read(every_step, system, hold=True).values[:, 0].tolist() == [0, 2, 4, 1]


def test_a_model_keeps_the_start_of_its_solver(tmp_path):
    stated = {"inputs_at_end": True, "inputs_at_start": [0, None], "input_names": ["a", "b"]}
    solver = romcert.FunctionSolver(
        lambda x, u: x / 2 + u, state_size=2, input_size=2, dt=1, **stated
    )
    romcert.learn(solver, horizon=3, input_range=(0, 9)).save(tmp_path / "m.json")
    system = romcert.load(tmp_path / "m.json").system
    assert read("t,a,b¶0,0,7¶1,4,7", system).values.tolist() == [[4, 7]]
    for text in "t,a,b¶1,4,7", "a,b¶4,7":
        assert read(text, system).note.endswith("at time 0, the solver has a = 0.")
    for text, cause in ("0,4,7¶1,4,7", "start the table at 0"), ("5,0,1¶7,4,7", "keep it level"):
        with pytest.raises(romcert.InvalidInput, match=cause):
            read(f"t,a,b¶{text}", system)


@pytest.mark.parametrize("seed", range(10))
def test_a_step_takes_the_mean_of_the_curve(seed):
    rng = np.random.default_rng(seed)
    times = np.r_[0, np.sort(rng.uniform(0, 7, rng.integers(1, 60))), 7]
    values = rng.choice([0.1, 0.7, 333.15], len(times))
    text = "time,u¶" + "¶".join(f"{t},{u}" for t, u in zip(times, values, strict=True))
    signal = read(text, replace(ONE, dt=0.7)).values[:, 0]
    fine = np.interp((np.arange(10**5) + 0.5) * 7e-5, times, values)
    assert_allclose(signal, fine.reshape(10, -1).mean(1), atol=0.02)
    assert values.min() <= signal.min() <= signal.max() <= values.max()


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'0129.,;:\t¶¶ "-et#[]', "time", "1/2/26"]), max_size=30))
def test_any_text_gives_a_signal_or_our_error(pieces):
    with suppress(romcert.InvalidInput):
        assert np.isfinite(read("".join(pieces), replace(ONE, dt=1e-1)).values).all()


@pytest.mark.parametrize("name", ["=1+1", "-x [°C]", "@a;+b", 'say "hi", twice', "7", "T(1) [K]"])
def test_a_written_table_reads_back_and_holds_no_formula(name, tmp_path):
    values = np.random.default_rng(0).standard_normal((20, 2)) * [1e-200, 1e200]
    table = np.column_stack([np.arange(20), values])
    write_table(path := tmp_path / "out.csv", ["time [s]", name, "b"], [table])
    assert_array_equal(read_array(path), table)
    system = System(1, named(["b", name], 2, "input"))
    assert_array_equal(read_signals(path, system).values, values[:, ::-1])
    for separator in ",;":
        header = next(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator))
        assert not any(cell.startswith(tuple("=+-@")) for cell in header)


def test_times_beside_an_array_must_fit(tmp_path):
    np.savez(path := tmp_path / "u.npz", time=np.arange(4), inputs=SIGNAL, t=[0, 50])
    assert_array_equal(read_signals(path, BOARD).values, SIGNAL)
    with pytest.raises(romcert.InvalidInput, match=r"dt = 0\.1"):
        read_signals(path, replace(BOARD, dt=0.1))


def test_stored_runs_are_converted_too(tmp_path):
    (path := tmp_path / "run.csv").write_text("time [ms],x,cpu [kW]\n0,1,2\n500,3,4\n")
    (run,) = romcert.JobSpec.of_keywords({"snapshots": path, "input_names": ["cpu [W]"]}).snapshots
    assert (run.times.tolist(), run.inputs.tolist()) == ([0, 0.5], [[2000], [4000]])


@pytest.mark.parametrize("data", [b"1" * (UPLOAD_BYTES + 1), b"1\n" * 2**21], ids=["long", "rows"])
def test_a_huge_upload_is_refused(data):
    with pytest.raises(romcert.LimitExceeded):
        parse_signal("u.csv", data, ONE)
