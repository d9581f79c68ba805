"""A million entries over 500 steps by whole runs, of 4 GB each. It reads Linux's /proc.

`python -m benchmarks.streaming here|served [SIZE]` makes one of the two jobs. At the full size each
takes some minutes, and needs 56 GB of free scratch disk.
"""

import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import romcert
from benchmarks.table import Row
from benchmarks.usage import peak
from romcert.scratch import band_rows
from tests.support.processes import ROOT, Lab, connected, descendants
from tests.support.streaming import LOADS, RATES, long_rod, shapes

SIZE, HORIZON = 10**6, 500
OPTIONS = {"horizon": HORIZON, "input_range": (0, 10)}


def tightness(model, decimals):
    """The largest error under a fresh input, of the state or an entry, as a share of its bound."""
    inputs = np.random.default_rng().uniform(0, 10, (HORIZON // 5, 2)).repeat(5, axis=0)
    loads = np.vstack([inputs, [0, 0]]) @ LOADS.T
    modal = np.transpose([lfilter([0, 1], [1, -r], x) for r, x in zip(RATES, loads.T, strict=True)])
    run, modes, shares = model.predict(inputs), shapes(model.state_size), []
    for steps in band_rows(HORIZON + 1, model.state_size):
        truth = 300 + modal[steps] @ modes
        errors = np.abs(run.states(steps) - (truth if decimals is None else truth.round(decimals)))
        in_norm = np.linalg.norm(errors, axis=1) / run.error_bound[steps]
        shares += [in_norm.max(), (errors / run.entry_bound(steps)).max()]
    return max(shares)


def _learn_here(size, decimals, path):
    solver = long_rod(size, decimals)
    with warnings.catch_warnings(action="ignore"):
        model = romcert.learn(solver, **OPTIONS)
    seconds = time.process_time()
    model.save(path)
    return seconds, peak(os.getpid())


def _audit_here(size, decimals, path):
    model, solver, started = romcert.load(path), long_rod(size, decimals), time.process_time()
    for _ in solver.blocks("run", None, np.ones((HORIZON, 2)), {}):
        pass
    one_run = time.process_time() - started
    assert romcert.verify(model, solver).passed
    order, runs = model.certificate.rich_basis.shape[1], model.provenance["simulations"]
    sizes = f"{runs:.1f} runs, rank {model.rank}, richer order {order}"
    return runs * one_run, peak(os.getpid()), tightness(model, decimals), sizes


def _apart(work, *arguments):
    """In a new process, whose peak of memory is this work's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _memory(who, most, size):
    work, share = f"Whole runs, N = {size:,}: memory {who}", most / (8 * size * (HORIZON + 1))
    return Row(work, share, "× one run", at_most=1, detail=f"{most / 1e9:.2f} GB")


def here(size=SIZE, decimals=4):
    """The solver prints seven digits."""
    with tempfile.TemporaryDirectory() as folder:
        job = size, decimals, Path(folder) / "model.npz"
        seconds, most = _apart(_learn_here, *job)
        solving, audit, share, sizes = _apart(_audit_here, *job)
    yield _memory("to learn and save", most, size)
    yield _memory("to load and verify", audit, size)
    detail = f"{seconds:.0f} s, of which the solver's formula takes {solving:.0f} s; {sizes}"
    yield Row("The same: processor time", seconds / solving, "× the solver's", detail=detail)
    yield Row("The same: error under a fresh input", share, "× the bound", at_most=1)


def served(size=SIZE):
    """The store keeps one run's worth of answers, to spare the disk."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        worker = lab.made_by(f"{ROOT}/tests/support/streaming.py:long_rod", size=size)
        server = lab.coordinator(ROMCERT_CACHE_BYTES=str(8 * size * HORIZON))
        with connected(server) as client:
            model = client.learn(client.add_solver(worker.url), **OPTIONS).wait()
        peaks = {
            name: sum(map(peak, [each.popen.pid, *descendants(each.popen.pid)]))
            for name, each in {"worker": worker, "coordinator and runner": server}.items()
        }
    yield from (_memory(f"of the {name}", most, size) for name, most in peaks.items())
    yield Row(
        "The same: error under a fresh input", tightness(model, None), "× the bound", at_most=1
    )


def measure():
    yield from here()
    yield from served()


if __name__ == "__main__":
    for row in {"here": here, "served": served}[sys.argv[1]](*map(int, sys.argv[2:])):
        print(row, flush=True)
