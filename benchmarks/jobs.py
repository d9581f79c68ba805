"""What romcert itself costs in each kind of job: in process, through the service, and by command.

Times are processor seconds of all processes, less the solver's own. It reads Linux's /proc.
"""

import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.table import Row
from benchmarks.usage import Usage
from benchmarks.wall import wall
from romcert_client import Client
from tests.support.processes import ROOT, TOKEN, Lab, run_cli

SMALL, LARGE, HUGE = 100, 20_000, 100_000
SHORT, LONG, STEADY = 100, 5000, 0


@dataclass(frozen=True)
class Job:
    """`served` jobs also go through the service, and `typed` ones through the command."""

    name: str
    size: int
    horizon: int = SHORT
    inputs: int = 1
    parameters: int = 0
    mixed: bool = False
    options: dict = field(default_factory=dict)
    served: bool = False
    typed: bool = False

    def __str__(self):
        counts = {"N": self.size, "K": self.horizon, "inputs": self.inputs * bool(self.horizon)}
        counts["parameters"] = self.parameters
        return ", ".join([self.name, *(f"{name} = {n:,}" for name, n in counts.items() if n)])

    @property
    def solver(self):
        names = "size", "horizon", "inputs", "parameters", "mixed"
        return {name: getattr(self, name) for name in names}

    @property
    def keywords(self):
        return {"parameters": {f"k{i}": (1, 2) for i in range(self.parameters)}, **self.options}


EVERYWHERE = {"served": True, "typed": True}
JOBS = (
    Job("check", SMALL, **EVERYWHERE),
    Job("check", HUGE, inputs=10, served=True),
    Job("plan", SMALL, **EVERYWHERE),
    Job("plan", HUGE, LONG, 10, served=True),
    Job("learn", SMALL, **EVERYWHERE),
    Job("learn", SMALL, LONG, 10),
    Job("learn", LARGE, served=True),
    Job("learn", LARGE, LONG),
    Job("learn", HUGE),
    Job("output_tolerance", LARGE, inputs=10, options={"output_tolerance": 1e-3}),
    Job("mixed units", LARGE, mixed=True),
    Job("learn", SMALL, parameters=1, served=True),
    Job("learn", SMALL, parameters=6),
    Job("learn", LARGE, parameters=1),
    Job("certify", SMALL, parameters=1, served=True),
    Job("steady", SMALL, STEADY, parameters=1, **EVERYWHERE),
    Job("steady", LARGE, STEADY, parameters=6),
    Job("verify", SMALL, **EVERYWHERE),
    Job("verify", LARGE, LONG // 5, served=True),
    Job("answers", LARGE),
    Job("resume", LARGE),
)


@contextmanager
def metered(tally):
    """Of this process and all that it has started, apart from the solver."""
    cost, counts = {}, np.memmap(tally, float, "r+")
    counts[:], usage, started = 0, Usage(os.getpid()), time.perf_counter()
    yield cost
    cost |= {"waited": time.perf_counter() - started, "own": usage.seconds - counts[1]}
    cost |= {"solver": counts[1], "calls": int(counts[0]), "memory": usage.growth}


def interrupt(progress):
    if progress.stage == "running the solver":
        raise KeyboardInterrupt


def prepared(job, solver, folder):
    """The work in process, with whatever must come before it done."""
    learn = partial(romcert.learn, solver, **job.keywords)
    match job.name:
        case "check" | "plan":
            return partial(getattr(romcert, job.name), solver)
        case "certify":
            return partial(romcert.certify, learn(), solver, {"k0": 1.3})
        case "verify":
            return partial(romcert.verify, learn(affine=True), solver, seed=0)
        case "answers" | "resume":
            with suppress(KeyboardInterrupt):
                if job.name == "resume":
                    learn(answers=folder, progress=interrupt)
            return partial(learn, answers=folder)
    return learn


def prepared_service(job, client, solver):
    learn = partial(client.learn, solver, **job.keywords)
    match job.name:
        case "check" | "plan":
            return partial(getattr(client, job.name), solver)
        case "certify":
            model = learn().wait()
            return lambda: client.certify(model, solver, {"k0": 1.3}).wait()
        case "verify":
            return partial(client.verify, learn(affine=True).finish().model, solver, sample=None)
    return lambda: learn().wait()


def prepared_command(job, client, solver, folder):
    (url,), file, model = solver.urls, folder / "job.toml", folder / "model.npz"
    ranges = (f"{name} = {[*ends]}" for name, ends in job.keywords["parameters"].items())
    file.write_text("\n".join([f'solver = "{url}"', "[parameters]", *ranges]))
    if job.name == "verify":
        client.learn(solver, affine=True).wait().save(model)
    words = {"check": ["check", url], "plan": ["learn", file, "--plan"]}
    words["verify"] = ["verify", model, url]
    found = {"ROMCERT_URL": client.transport.url, "ROMCERT_TOKEN": TOKEN}
    return lambda: run_cli(*words.get(job.name, ["learn", file]), **found).check_returncode()


def in_process(job, tally):
    with tempfile.TemporaryDirectory() as folder:
        work = prepared(job, wall(tally, **job.solver), folder)
        with metered(tally) as cost:
            result = work()
    return cost | {"steps": getattr(result, "provenance", {}).get("steps")}


def elsewhere(job, tally, lab, client):
    """The cost through each interface that needs a worker."""
    worker = lab.made_by(f"{ROOT}/benchmarks/wall.py:wall", tally=tally, **job.solver)
    solver = client.add_solver(worker.url)
    ways = {"SDK": prepared_service(job, client, solver)}
    if job.typed:
        ways["command"] = prepared_command(job, client, solver, lab.folder)
    for name, work in ways.items():
        with metered(tally) as cost:
            work()
        yield name, cost
    client.delete_solver(solver)
    worker.stop()


def row(work, cost, *remarks):
    solver = f"the solver takes {cost['solver']:.2f} s in {cost['calls']:,} calls"
    waited, memory = f"{cost['waited']:.2f} s on the clock", f"{cost['memory'] / 1e6:,.0f} MB"
    return Row(work, cost["own"], "s", detail="; ".join([*remarks, solver, memory, waited]))


def measure(jobs=JOBS):
    with (
        tempfile.TemporaryDirectory() as folder,
        Lab(folder) as lab,
        Client(lab.coordinator(OPENBLAS_NUM_THREADS="1").url, token=TOKEN) as client,
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        np.zeros(2).tofile(tally := Path(folder) / "tally")
        # For the imports and the compiled loops, here and in the runner.
        for solver in wall(tally, 12, horizon=5), wall(tally, 12, horizon=STEADY, parameters=1):
            romcert.verify(romcert.learn(solver), solver)
        client.learn(client.add_solver(lab.rod().url), horizon=5, input_range=(0, 1)).wait()
        for job in jobs:
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                here = pool.submit(in_process, job, tally).result()
            yield row(str(job), here, *[f"{here['steps'] or 0:,} steps"] * bool(here["steps"]))
            for name, cost in elsewhere(job, tally, lab, client) if job.served else ():
                ratio = (cost["own"] + cost["solver"]) / (here["own"] + here["solver"])
                yield row(f"The same by the {name}", cost, f"{ratio:.1f} times that in process")
