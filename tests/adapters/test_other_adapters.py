import json
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy import sparse

import romcert
from romcert_solvers import starters
from romcert_solvers.adapters import KINDS, adapter_of
from tests.support.processes import free_port
from tests.support.programs import require

SIZES = "state_size = 2\ninput_size = 1\ndt = 0.5\n"
X, U = np.array([[1.0, 2.0]]), np.array([[0.25]])


def test_a_persistent_program_starts_once_and_again_after_a_crash(opened, tmp_path):
    script = """import sys
open("starts", "a").write("x")
print("======= banner =======")
for line in sys.stdin:
    a, b, u, k = map(float, line.split())
    if a < 0:
        sys.exit("negative mass")
    print("working", file=sys.stderr)
    print("=", k * a + u, b, flush=True)
"""
    command = json.dumps([sys.executable, "stepper.py"])
    solver = opened(
        f'kind = "process"\ncommand = {command}\n{SIZES}parameters = {{ k = [0, 9] }}',
        stepper_py=script,
    )
    for _ in range(3):
        assert_allclose(solver.step(X, U, {"k": 2}), [[2.25, 2]])
    assert (tmp_path / "starts").read_text() == "x"
    with pytest.raises(romcert.SolverError, match=r"(?s)code 1.*negative mass"):
        solver.step(-X, U, {"k": 2})
    assert_allclose(solver.step(X, U, {"k": 3}), [[3.25, 2]])


def test_a_large_state_passes_through_the_pipes(opened):
    command = json.dumps(["sed", "-u", "s/^/= /"])
    solver = opened(
        f'kind = "process"\ncommand = {command}\nstate_size = 20000\ninput_size = 0\ndt = 1'
    )
    state = np.random.default_rng(0).random((1, 20_000))
    assert np.array_equal(solver.step(state, np.empty((1, 0))), state)


def test_a_silent_program_times_out(opened):
    with pytest.raises(romcert.SolverError, match="flush"):
        opened(f'kind = "process"\ncommand = ["sleep", "100"]\ntimeout = 0.3\n{SIZES}').step(X, U)


ROUTINES = {
    "step.c": (
        "void step(int n, double dt, double *x, double *u, double *next) {"
        " if (x[0] < 0) *(volatile int *)0 = 1;"
        " for (int i = 0; i < n; i++) next[i] = dt * x[i] + *u; }",
        'symbol = "step"',
        "Segmentation",
    ),
    "step.f90": (
        "subroutine step(n, dt, x, u, next)\ninteger n\nreal(8) dt, x(n), u(1), next(n)\n"
        "print *, '= 1 2'\n"
        "if (x(1) < 0) stop 'UNSTABLE'\nnext = dt * x + u(1)\nend",
        'symbol = "step_"\nby_reference = true',
        "UNSTABLE",
    ),
}


@pytest.mark.parametrize("name", ROUTINES)
def test_a_library_routine_may_crash_or_stop(opened, tmp_path, name):
    source, options, cause = ROUTINES[name]
    (tmp_path / name).write_text(source)
    subprocess.run(
        [require("gfortran"), "-shared", "-fPIC", name, "-o", "step.so"], cwd=tmp_path, check=True
    )
    arguments = '["state_size", "dt", "state", "input", "next"]'
    solver = opened(
        f'kind = "library"\npath = "step.so"\narguments = {arguments}\n{SIZES}{options}'
    )
    with pytest.raises(romcert.SolverError, match=cause):
        solver.step(-X, U)
    assert_allclose(solver.step(X, U), 0.5 * X + U)


UM_BRIDGE = """
import functools, sys, umbridge
from aiohttp import web

class Decay(umbridge.Model):
    get_input_sizes = lambda self, config: [2, 1]
    get_output_sizes = lambda self, config: [2]
    supports_evaluate = lambda self: True
    def __call__(self, vectors, config):
        return [[config["k"] * x + vectors[1][0] for x in vectors[0]]]

web.run_app = functools.partial(web.run_app, host="127.0.0.1")  # its default is every interface
umbridge.serve_models([Decay("forward")], int(sys.argv[1]))
"""


def test_a_model_served_by_um_bridge_is_learned(opened, lab):
    port = free_port()
    assert (
        "127.0.0.1"
        in lab.start([sys.executable, "-u", "-c", UM_BRIDGE, port], "Running on").wait().log
    )
    solver = opened(
        f'kind = "umbridge"\nurl = "http://127.0.0.1:{port}"\ndt = 1\nparameters = {{ k = [0, 1] }}'
    )
    model = romcert.learn(solver, inputs=[np.ones(20)], rank=1, parameters={"k": 0.5})
    assert_allclose(model.predict([1, 1]).states()[-1], 1.5)


def test_a_careless_function_still_gives_right_answers():
    buffer = np.zeros(2)

    def step(x, u):
        x *= 2
        buffer[:] = x
        time.sleep(0.002)
        return buffer

    solver, states = (
        romcert.FunctionSolver(step, state_size=2, input_size=1, dt=1),
        np.arange(40.0).reshape(10, 2, 2),
    )
    with ThreadPoolExecutor(5) as threads:
        answers = list(threads.map(solver.step, states, np.ones((10, 2, 1))))
    assert_allclose(answers, 2 * np.arange(40.0).reshape(10, 2, 2))
    assert states[-1, -1, -1] == 39


def test_a_plain_function_is_served_from_its_file(opened):
    solver = opened(
        f'kind = "python"\nfunction = "halving.py:step"\n{SIZES}',
        halving_py="step = lambda x, u: x / 2 + u",
    )
    assert_allclose(solver.step(X, U), X / 2 + U)


SYSTEM = {
    "E": np.diag([2.0, 3]),
    "A": np.array([[-2.0, 1], [0, -1]]),
    "B": np.array([[1.0], [0]]),
    "C": np.ones((1, 2)),
}


def save_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name in "EBC":
            file[name] = SYSTEM[name].T
        matrix, group = sparse.csc_array(SYSTEM["A"]), file.create_group("A")
        group.attrs["MATLAB_sparse"] = 2
        group["data"], group["ir"], group["jc"] = matrix.data, matrix.indices, matrix.indptr
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("scheme", ["backward-euler", "crank-nicolson", "forward-euler"])
@pytest.mark.parametrize("form", ["mat", "7.3", "npz", "mtx"])
def test_matrices_in_each_format_and_scheme(opened, tmp_path, form, scheme):
    scipy.io.savemat(tmp_path / "mat.mat", SYSTEM | {"A": sparse.csc_array(SYSTEM["A"])})
    save_73(tmp_path / "7.3.mat")
    np.savez(tmp_path / "npz.npz", **SYSTEM)
    for name, matrix in SYSTEM.items():
        scipy.io.mmwrite(tmp_path / f"{name}.mtx", sparse.coo_array(matrix))
    files = "\n".join(f'{name} = "{name}.mtx"' for name in SYSTEM)
    files = (
        files if form == "mtx" else "file = " + json.dumps(next(tmp_path.glob(f"{form}.*")).name)
    )
    solver = opened(f'kind = "matrices"\ndt = 0.5\nscheme = "{scheme}"\n{files}')
    (after,), theta = (
        solver.step(X, U),
        {"backward-euler": 1, "crank-nicolson": 0.5, "forward-euler": 0}[scheme],
    )
    between = theta * after + (1 - theta) * X[0]
    assert_allclose(SYSTEM["E"] @ (after - X[0]) / 0.5, SYSTEM["A"] @ between + SYSTEM["B"] @ U[0])
    assert_allclose(solver.info.outputs, SYSTEM["C"])


def test_a_mass_matrix_under_another_name_is_not_overlooked(opened, tmp_path):
    np.savez(tmp_path / "system.npz", M=SYSTEM["E"], A=SYSTEM["A"], B=SYSTEM["B"])
    with pytest.raises(romcert.InvalidInput, match='E = "M"'):
        opened('kind = "matrices"\ndt = 1\nfile = "system.npz"')


def test_a_feedthrough_is_left_out_on_request(opened, tmp_path):
    np.savez(tmp_path / "system.npz", D=[[1.0]], **SYSTEM)
    np.savetxt(tmp_path / "sensors.csv", np.eye(2), delimiter=",")
    head = 'kind = "matrices"\ndt = 1\nfile = "system.npz"\nC = "sensors.csv"\n'
    with pytest.raises(romcert.InvalidInput, match=r"D has shape \(1, 1\); expected \(2, 1\)"):
        opened(head)
    assert_allclose(opened(f'{head}D = ""').info.outputs, np.eye(2))


@pytest.mark.parametrize("kind", KINDS)
def test_each_starting_file_is_valid_and_never_overwrites(kind, tmp_path):
    table = tomllib.loads(starters.write(kind, tmp_path / "worker.toml").read_text())
    assert adapter_of(table.pop("kind")).model_validate(table).dt == table.get("dt")
    with pytest.raises(romcert.InvalidInput, match="exists"):
        starters.write(kind, tmp_path / "worker.toml")


LABELS = """input_names = ["cpu [W]"]
outputs = [[1.0, 0.0]]
output_names = ["die [K]"]
units = { time = "s" }
fields = [{ name = "T", size = 2, unit = "K" }]
"""


@pytest.mark.parametrize(
    "kind",
    [
        f'kind = "process"\ncommand = ["cat"]\n{SIZES}',
        f'kind = "python"\nfunction = "operator:add"\n{SIZES}',
        'kind = "matrices"\nA = "A.csv"\nB = "B.csv"\ndt = 0.5\n',
    ],
    ids=["process", "python", "matrices"],
)
def test_a_worker_file_names_its_quantities(opened, kind):
    files = {"A_csv": "-1.0,0.0\n0.0,-2.0\n", "B_csv": "1.0\n2.0\n"}
    info = opened(kind + LABELS, **files).info
    assert (info.input_names, info.output_names) == (("cpu [W]",), ("die [K]",))
    assert (info.units, info.fields[0].unit) == ({"time": "s"}, "K")
    with pytest.raises(romcert.InvalidInput, match="2 names for 1 input"):
        opened(kind + 'input_names = ["cpu", "fan"]', **files)
