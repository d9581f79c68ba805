"""The implicit pipe with a million unknowns, through the service. It reads Linux's /proc."""

import tempfile

import psutil

from benchmarks.table import Row
from benchmarks.usage import Usage, peak
from romcert_client import Client
from romcert_solvers import examples
from tests.support.processes import TOKEN, Lab


def attempts(server):
    """The processes in which its runner does jobs."""
    family = psutil.Process(server.popen.pid).children(recursive=True)
    return [each.pid for each in family if "romcert_server.attempt" in each.cmdline()]


def learn(size):
    inputs = examples.implicit_pipe(100).training_inputs
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        worker, server = (
            lab.made_by("romcert_solvers.examples:implicit_pipe", size=size),
            lab.coordinator(),
        )
        with Client(server.url, token=TOKEN) as client:
            client.check(client.add_solver(lab.rod().url))
            solver, usage = client.add_solver(worker.url), Usage(*attempts(server))
            model = client.learn(solver, inputs=inputs, rank=12, affine=True).wait()
            seconds, memory = usage.seconds, max(map(peak, attempts(server)))
    assert model.certificate.kind == "probabilistic"
    return (
        seconds,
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
