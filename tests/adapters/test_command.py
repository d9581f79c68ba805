import http.client
import json
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.wire.local import home
from romcert_solvers.adapters.reading import Reading
from romcert_solvers.adapters.workspace import KEPT_FOLDERS
from romcert_solvers.adapters.writing import Numbers, Templates, render
from tests.support.processes import is_alive, until
from tests.support.programs import require

STATE, NOTHING = np.array([[1.5, -2e-100, 3e5]]), np.empty((1, 0))


def worker(command, run="", write='path = "in"', read='path = "out"'):
    return f"""
        kind = "command"
        dt = 1
        input_size = 0
        [run]
        command = {json.dumps(command)}
        {run}
        [[fields]]
        name = "T"
        size = 3
        write = {{ {write} }}
        read = {{ {read} }}
    """


@pytest.mark.parametrize(
    "layout",
    ['format = "text"', 'format = "raw", dtype = ">f8"',
     'format = "records", dtype = ">f8", marker = "u8"',
     'format = "npy"', 'format = "mat"', 'format = "namelist", variable = "T"'],
)  # fmt: skip
def test_each_format_carries_the_state_in_and_out(opened, layout):
    suffix = ".npy" if "npy" in layout else ".mat" if '"mat"' in layout else ""
    text = worker(
        ["cp", "in", f"out{suffix}"],
        "",
        f'path = "in", {layout}',
        f'path = "out{suffix}", {layout}',
    )
    assert_array_equal(opened(text).step(STATE, NOTHING), STATE)


def test_records_are_what_gfortran_reads_and_writes(opened):
    require("gfortran")
    source = """program twice
        real(4) :: t(3)
        open (1, file='in', form='unformatted', convert='big_endian')
        open (2, file='out', form='unformatted', convert='big_endian')
        read (1) t
        write (2) 3
        write (2) 2 * t
        end"""
    layout = 'format = "records", dtype = ">f4"'
    run = 'files = ["twice.f90"]\nsetup = [["gfortran", "twice.f90"]]'
    solver = opened(
        worker(["./a.out"], run, f'path = "in", {layout}', f'path = "out", skip = 1, {layout}'),
        twice_f90=source,
    )
    assert_allclose(solver.step(STATE, NOTHING), [[3, 0, 6e5]])


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ("3*1.0", {}, [1, 1, 1]),
        ("title\r\n 1.0D+00, 1.000000-100\r\n-2.5d1\r\n", {}, [1, 1e-100, -25]),
        ("1.0E+00-2.0E+00-3.5", {}, [1, -2, -3.5]),
        ("123.456789.012  1.000", {"widths": [7, 7, 7]}, [123.456, 789.012, 1]),
        (
            "T\n id value\n 1 7.\n 2 8.\n 3 9.\nend\n 4 5",
            {"anchor": "^T", "columns": [2]},
            [7, 8, 9],
        ),
        ("T\n1 2 3\nT\n4 5 6\n", {"anchor": "T", "block": "last"}, [4, 5, 6]),
        ("T\n1 2 3\nT\n4 5 6\n", {"anchor": "T\n", "block": "first"}, [1, 2, 3]),
        ("internalField uniform 0;", {"format": "openfoam"}, [0, 0, 0]),
        ("internalField uniform (1 2 3);", {"format": "openfoam"}, [1, 2, 3]),
        ("internalField nonuniform List<scalar> 3(1 2 3);", {"format": "openfoam"}, [1, 2, 3]),
        ("internalField nonuniform List<scalar> 3{4};", {"format": "openfoam"}, [4, 4, 4]),
        (
            "internalField nonuniform List<vector>\n1\n(\n(1 2 3)\n)\n;",
            {"format": "openfoam"},
            [1, 2, 3],
        ),
        ("&OUT\n T= 2*1.0D0, 3.\n /", {"format": "namelist", "variable": "t"}, [1, 1, 3]),
    ],
)
def test_text_as_programs_print_it(tmp_path, text, options, wanted):
    (tmp_path / "out").write_bytes(text.encode())
    ((values, _),) = Reading(path="out", **options).blocks(tmp_path / "out", 3)
    assert_array_equal(values, wanted)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.0 ******** 2.0", "overflowed"),
        ("1 NaN 2", "NaN"),
        ("1 2", "2 values"),
        ("123.456789.012 1", "widths"),
        ("", "empty"),
    ],
)
def test_damaged_text_is_named(tmp_path, text, cause):
    (tmp_path / "out").write_text(text)
    with pytest.raises(romcert.SolverError, match=cause):
        [*Reading(path="out").blocks(tmp_path / "out", 3)]


PIECES = [
    "1",
    "2.5",
    "-",
    "e",
    "D+0",
    "*",
    " ",
    "\n",
    "T",
    "(",
    ")",
    ";",
    "&a ",
    "t=",
    "/",
    ",",
    "\0",
    "é",
    "internalField uniform ",
]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map("".join).map(str.encode)
    | st.binary(max_size=40),
    st.sampled_from(["text", "openfoam", "namelist", "raw", "records", "npy", "mat"]),
    st.sampled_from(
        [{}, {"anchor": "T(?P<time>.*)"}, {"columns": [2]}, {"widths": [3, 3]}, {"skip": 1}]
    ),
)
def test_any_output_gives_values_or_our_error(tmp_path, content, form, options):
    (path := tmp_path / f"out.{form}").write_bytes(content)
    with suppress(romcert.SolverError):
        blocks = Reading(path="out", format=form, variable="t", **options).blocks(path, 2)
        assert all(np.isfinite(values).all() and len(values) == 2 for values, _ in blocks)


def test_templates_leave_braces_dollars_and_ampersands_alone():
    source = '&in {a} $b <<n>> <<x[0]>>\n<< x | rows("({0} {1})") >>\n'
    source += '<< x | rows("{id},{0};", first=7, per_line=2) >>'
    template = Templates(Numbers(format="%.0f"), {"x", "n"}).compile(source, "it")
    assert (
        render(template, {"x": np.array([125.0, 2, 3, 4]), "n": 4})
        == "&in {a} $b 4 125.\n(125. 2.)\n(3. 4.)\n7,125.;8,2.;\n9,3.;10,4.;"
    )


def test_a_program_that_writes_only_its_last_step_still_has_a_rollout(opened):
    script = "import sys; print(*(float(v) / 2 ** int(sys.argv[1]) for v in open('in')))"
    solver = opened(
        worker(
            [sys.executable, "-c", script, "<< steps >>"],
            read='path = "romcert.log", block = "last"',
        )
    )
    assert_allclose(solver.rollout(STATE[0], np.empty((3, 0))), STATE / [[2], [4], [8]])
    assert solver.info.max_batch is None


def test_a_timeout_kills_the_whole_group(opened, tmp_path):
    solver = opened(
        worker(["sh", "-c", f"sleep 600 & echo $! > {tmp_path}/pid; wait"], "timeout = 2")
    )
    with pytest.raises(romcert.SolverError, match="timeout"):
        solver.step(STATE, NOTHING)
    assert until(lambda: not is_alive((tmp_path / "pid").read_text()))


def test_a_caller_that_leaves_stops_the_program(lab, tmp_path):
    (tmp_path / "worker.toml").write_text(
        worker(["sh", "-c", f"echo $$ > {tmp_path}/pid; sleep 600"])
    )
    url = lab.worker(tmp_path / "worker.toml").url
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as caller:
        caller.request("POST", "/v1/step", json.dumps({"states": STATE.tolist(), "inputs": [[]]}))
        pid = until(lambda: (path := tmp_path / "pid").exists() and path.read_text())
        assert is_alive(pid)
    assert until(lambda: not is_alive(pid))


def test_failed_calls_keep_a_bounded_number_of_folders(opened, monkeypatch):
    monkeypatch.setenv("ROMCERT_WORKER_TOKEN", "hush")
    solver = opened(worker(["sh", "-c", "echo no licence $ROMCERT_WORKER_TOKEN.; exit 3"]))
    for _ in range(KEPT_FOLDERS + 3):
        with pytest.raises(romcert.SolverError, match=r"(?s)code 3.*no licence \.") as raised:
            solver.step(STATE, NOTHING)
    assert (Path(str(raised.value).split()[-1]) / "in").exists()
    assert len(list((home() / "failed-calls").iterdir())) == KEPT_FOLDERS


def test_a_value_that_no_template_passes_is_refused(opened):
    with pytest.raises(romcert.InvalidInput, match="No template passes 'inputs'"):
        opened(worker(["true"]).replace("input_size = 0", "input_size = 1"))


def running_sum(options="", script="", template='<< inputs | rows("{0}") >>', read=""):
    """A program that takes no state, and prints 10 plus the sum of its inputs so far."""
    command = ["sh", "-c", f"awk '{script} {{ print 10 + (sum += $1) }}' in > out"]
    text = f"""
        kind = "command"
        dt = 1
        input_size = 1
        templates = {{ in = "in.template" }}
        run = {{ command = {json.dumps(command)} }}
        {options}
        [[fields]]
        name = "total"
        size = 1
        read = {{ path = "out" {read} }}
    """
    return {"text": text, "in_template": template}


@pytest.mark.parametrize(
    "worker_file",
    [
        running_sum("initial_state = 10.0"),
        running_sum("initial_state = 10.0", read=', block = "last"'),
        running_sum("prints_start = true", "BEGIN { print 10 }"),
    ],
    ids=["given start", "last step only", "printed start"],
)
def test_a_program_that_takes_no_state_runs_from_its_own_start(opened, worker_file):
    solver = opened(**worker_file)
    assert not solver.info.restarts
    assert_array_equal(solver.run(np.array([[1.0], [2], [4]])), [[10], [11], [13], [17]])


SECOND_FIELD = '[[fields]]\nname = "other"\nsize = 1\nread = { path = "out" }'


@pytest.mark.parametrize(
    ("worker_file", "cause"),
    [
        (running_sum(SECOND_FIELD, template="<< inputs >> << other >>"), "passes 'total' to"),
        (running_sum(template="<< u >> << steps >>"), "or 'inputs', so that it could make a whole"),
        (running_sum("prints_start = true\ninitial_state = 1.0"), "sets `initial_state`"),
        (running_sum("prints_start = true", read=', block = "last"'), "every step's output"),
    ],
)
def test_a_program_that_can_neither_restart_nor_run_is_refused(opened, worker_file, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        opened(**worker_file)
