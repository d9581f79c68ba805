"""Steps over HTTP against UM-Bridge, and the cost of wrapping a program."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import umbridge

from benchmarks.table import Row, seconds
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from romcert_solvers.loading import open_solver
from tests.support.processes import ROOT, Lab, free_port

COPYING = """
kind = "command"
dt = 1
input_size = 0
run = { command = ["cp", "in", "out"] }
templates = { in = "template" }
fields = [{ name = "x", size = 1000, read = { path = "out" } }]
"""


def steps_per_second(lab, size, rows):
    states, inputs, port = (
        np.random.default_rng(0).random((rows, size)),
        np.ones((rows, 1)),
        free_port(),
    )
    lab.start([sys.executable, "-u", "-m", "benchmarks.solvers", size, port], "Running on").wait()
    worker = lab.made_by(f"{ROOT}/benchmarks/solvers.py:trivial", size=size)
    with Pool([RemoteWorker(worker.url, None)]) as pool:
        ours = rows / seconds(lambda: pool.step(states, inputs), 3)
    model, few = (
        umbridge.HTTPModel(f"http://127.0.0.1:{port}", "forward"),
        states[: max(1, rows // 40)],
    )
    theirs = len(few) / seconds(lambda: [np.array(model([x.tolist(), [1.0]])) for x in few], 1)
    return Row(
        f"Solver steps per second, N = {size:,}",
        ours / theirs,
        "× UM-Bridge",
        30,
        detail=f"{ours:,.0f} against {theirs:.3g}",
    )


def adapter(folder):
    (folder / "copying.toml").write_text(COPYING)
    (folder / "template").write_text("<< x | rows >>")
    (folder / "in").write_text("1.0\n" * 1000)
    state, nothing = np.random.default_rng(0).random((1, 1000)), np.empty((1, 0))
    with ExitStack() as resources:
        solver = open_solver(folder / "copying.toml", {}, resources)
        wrapped = seconds(lambda: [solver.step(state, nothing) for _ in range(50)]) / 50
        bare = (
            seconds(lambda: [subprocess.run(["cp", "in", "out"], cwd=folder) for _ in range(50)])
            / 50
        )
        yield Row(
            "Command adapter, added to a call at N = 1,000", 1e3 * (wrapped - bare), "ms", at_most=5
        )

        solver = open_solver(ROOT / "examples/openfoam/worker.toml", {}, resources)

        def calls(threads):
            with ThreadPoolExecutor(threads) as pool:
                list(
                    pool.map(solver.step, np.full((20, 1, 300), 300.0), np.full((20, 1, 2), 310.0))
                )

        gain = seconds(lambda: calls(1), 2) / seconds(lambda: calls(2), 2)
        yield Row("Two OpenFOAM calls at once", gain, "× one", 1.7)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for size, rows in (100, 8000), (10_000, 1000), (1_000_000, 20):
            with Lab(tempfile.mkdtemp(dir=folder)) as lab:
                yield steps_per_second(lab, size, rows)
        yield from adapter(Path(folder))
