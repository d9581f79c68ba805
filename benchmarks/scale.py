"""The implicit pipe with a million unknowns, through the service. It reads Linux's /proc."""

import os
import re
import tempfile
from pathlib import Path

from benchmarks.table import Row
from romcert_client import Client
from romcert_solvers import examples
from tests.support.processes import TOKEN, Lab, descendants


def usage(pid):
    """Processor seconds so far, and the peak of resident memory in bytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK"), 1024 * int(peak[1])


def learn(size):
    inputs = examples.implicit_pipe(100).training_inputs
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        worker, server = (
            lab.made_by("romcert_solvers.examples:implicit_pipe", size=size),
            lab.coordinator(),
        )
        with Client(server.url, token=TOKEN) as client:
            client.check(client.add_solver(lab.rod().url))
            (runner,) = descendants(server.popen.pid)
            before = usage(runner)[0]
            solver = client.add_solver(worker.url)
            model = client.learn(solver, inputs=inputs, rank=12, affine=True).wait()
            seconds, memory = usage(runner)
    assert model.certificate.kind == "probabilistic"
    return (
        seconds - before,
        memory,
        8 * model.provenance["krylov_vectors"] * model.state_size,
        model.provenance["steps"],
    )


def measure():
    small, (seconds, memory, kept, steps) = learn(10**5), learn(10**6)
    yield Row(
        "Runner's memory at N = 10⁶",
        memory / kept,
        "× its Krylov vectors",
        at_most=1.5,
        detail=f"certified in {steps} steps",
    )
    yield Row(
        "Runner's memory at N = 10⁶",
        memory / small[1],
        "× that at 10⁵",
        at_most=12,
        detail=f"{memory / 1e9:.1f} GB",
    )
    yield Row(
        "Runner's own time at N = 10⁶",
        seconds / small[0],
        "× that at 10⁵",
        at_most=12,
        detail=f"{seconds:.0f} processor seconds",
    )
