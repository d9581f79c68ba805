"""Runs that do not fit in memory give what they would give if they did."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.learning.oracle import Oracle
from romcert.learning.resolving import resolve
from romcert.scratch import Scratch
from romcert.spec import JobSpec
from tests.support.disks import fill, small_disk
from tests.support.linear_systems import NODES, bdf2, run_solver
from tests.support.streaming import long_rod, open_files, stream_everything, truth

HORIZON, PROBES = 40, np.eye(NODES)[[0, 18]]
OPTIONS = {"horizon": HORIZON, "input_range": (0, 10), "route": "responses"}
INPUTS = np.random.default_rng(0).uniform(0, 10, (HORIZON, 2))


@pytest.fixture(autouse=True)
def as_a_slow_solver(monkeypatch):
    monkeypatch.setattr("romcert.learning.responses.trials.QUICK", 0)


@pytest.fixture
def stream(monkeypatch, tmp_path):
    return partial(stream_everything, monkeypatch, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_a_file_is_read_as_the_array_that_was_written(stream, tmp_path, seed):
    rng = np.random.default_rng(seed)
    stream(band=int(rng.integers(1, 200)), panel=int(rng.integers(1, 200)))
    array = rng.random(rng.integers(1, 30, 2))
    blocks = np.split(array, np.sort(rng.integers(len(array), size=4)))
    with Scratch(tmp_path) as scratch:
        table = scratch.filled(*array.shape, blocks)
        for _ in range(40):
            rows, columns = (slice(*rng.integers(-35, 35, 2), rng.integers(1, 4)) for _ in "rc")
            some = rng.integers(array.shape[1], size=rng.integers(6))
            for key in (rows, (rows, columns), (rows, some), -1, (0, some)):
                assert_array_equal(table[key], array[key], strict=True)


def rolling(**options):
    def step(x, u):
        return 0.8 * x + 0.1 * np.roll(x, 1) + np.eye(NODES, 2) @ u

    def rollout(x, inputs):
        return (x := step(x, u) for u in inputs)

    whole = {"rollout": rollout} if options else {}
    return romcert.FunctionSolver(step, state_size=NODES, input_size=2, dt=1.0, **whole)


JOBS = {
    "start-up steps": (run_solver(bdf2), {"outputs": PROBES}),
    "printed digits": (run_solver(partial(bdf2, rest=300, digits=7)), {"outputs": PROBES}),
    "single precision": (run_solver(lambda u: bdf2(u, rest=300).astype("f4")), {"rank": 8}),
    "weights": (run_solver(bdf2), {"norm": np.arange(1.0, 1 + NODES)}),
    "a held input": (run_solver(bdf2), {"input_range": [(2, 2), (0, 10)]}),
    "a rollout": (rolling(rollout=True), {}),
    "single steps": (rolling(), {}),
}


@pytest.mark.filterwarnings("ignore:.*falls short")
@pytest.mark.parametrize(("solver", "options"), JOBS.values(), ids=JOBS)
def test_a_streamed_job_gives_the_model_of_one_in_memory(stream, tmp_path, solver, options):
    held, files = romcert.learn(solver, **OPTIONS | options), []
    inputs = INPUTS.clip(*held.certificate.input_range)
    audit = romcert.verify(held, solver, inputs)
    stream()
    streamed = romcert.learn(
        solver, **OPTIONS | options, progress=lambda _: files.extend(open_files(tmp_path))
    )
    assert files
    assert not open_files(tmp_path)
    assert (streamed.rank, streamed.provenance["steps"]) == (held.rank, held.provenance["steps"])
    ours, theirs = streamed.predict(inputs), held.predict(inputs)
    assert_allclose(ours.states(), theirs.states(), atol=1e-5)
    assert_allclose(ours.entry_bound(), theirs.entry_bound(), rtol=1e-3, atol=1e-5)
    again = romcert.verify(held, solver, inputs)
    assert again.passed
    assert_allclose(again.error, audit.error, atol=1e-12)


def test_other_routes_get_the_observed_entries_of_streamed_runs(stream):
    stream()
    solver, seen = run_solver(bdf2), [29, 2, 3, 17]
    problem = resolve(solver.info, JobSpec.of({"inputs": [INPUTS, INPUTS[:9]], "observed": seen}))
    found = [np.zeros((HORIZON + 1, 4)), np.zeros((10, 4))]
    for index, steps, states in Oracle(solver, problem).runs(problem.training):
        found[index][steps] += states
    assert_array_equal(found[0], bdf2(INPUTS)[:, seen])
    assert_array_equal(found[1], bdf2(INPUTS[:9])[:, seen])


def test_one_entry_that_does_not_add_up_is_found_among_thousands(stream, tmp_path):
    def run(inputs):
        states = truth(5000, inputs)
        states[:, 1151] = states[:, 1151].clip(max=304)
        return states

    stream(band=20_000, panel=20_000)
    with pytest.raises(romcert.InvalidInput, match="not linear") as refusal:
        romcert.learn(run_solver(run, size=5000), **OPTIONS)
    assert refusal.value.__traceback__
    assert not open_files(tmp_path)


def test_a_few_entries_with_dynamics_of_their_own_get_a_tight_bound(monkeypatch):
    def run(inputs):
        states = truth(3000, inputs)
        for entry, rate in {7: -0.6, 1500: 0.2, 2998: -0.9}.items():
            states[1:, entry] += [x := inputs[0, 0], *(x := rate * x + u for u in inputs[1:, 0])]
        return states

    monkeypatch.setattr("romcert.learning.responses.realisation.GUIDES", 40)
    found = romcert.learn(run_solver(run, size=3000), **OPTIONS, tolerance=1e-6).predict(INPUTS)
    assert (np.abs(run(INPUTS) - found.states()) <= found.entry_bound()).all()
    assert found.entry_bound().max() < 1e-4


def test_a_streamed_job_and_its_audit_never_hold_two_runs(stream, monkeypatch):
    size, options = 15_000, OPTIONS | {"horizon": 200}
    stream(band=2**17, panel=2**16)
    for name, value in {"measured.NARROWEST": 300, "realisation.GUIDES": 50}.items():
        monkeypatch.setattr(f"romcert.learning.responses.{name}", value)
    monkeypatch.setattr("romcert.learning.responses.experiments.ENTRIES", 20)
    solver = long_rod(size)
    romcert.verify(romcert.learn(long_rod(9), **OPTIONS), long_rod(9))  # loads and compiles
    tracemalloc.start()
    try:
        assert romcert.verify(romcert.learn(solver, **options), solver, seed=0).passed
        assert tracemalloc.get_traced_memory()[1] < 2 * 8 * size * 200
    finally:
        tracemalloc.stop()


def mapped(path, mode, inputs):
    np.save(path, bdf2(inputs) - (mode == "c"))
    states = np.load(path, mmap_mode=mode)
    if mode == "c":  # a change that only memory has
        states += 1
    return states


def test_a_run_may_come_as_states_as_blocks_or_as_a_mapped_file(stream, tmp_path):
    stream()
    for run in (
        lambda inputs: iter(bdf2(inputs).tolist()),
        lambda inputs: iter(np.split(bdf2(inputs), [1, 1, 17])),
        partial(mapped, tmp_path / "read.npy", "r"),
        partial(mapped, tmp_path / "changed.npy", "c"),
    ):
        assert_allclose(run_solver(run).run(INPUTS), bdf2(INPUTS), atol=1e-14)


def failing(inputs):
    yield from bdf2(inputs)[:5]
    raise OSError("the licence has gone")


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (lambda u: iter(bdf2(u)[1:]), "gave 40 states; expected 41"),
        (lambda u: iter(lambda: np.zeros(NODES).tolist(), None), "more than the 41 states"),
        (lambda u: iter(bdf2(u).T), r"After 0 states.* shape \(41,\)"),
        (lambda u: iter([*bdf2(u)[:7], np.full(NODES, np.nan)]), "from state 7 on holds NaN"),
        (lambda u: iter([["a"] * NODES]), "real numbers"),
        (failing, "raised OSError: the licence has gone"),
    ],
)
def test_a_faulty_stream_is_refused_with_its_cause(run, cause):
    solver = run_solver(run)
    for _ in range(2):  # the first has not kept the solver's turn
        with pytest.raises(romcert.SolverError, match=cause):
            solver.run(INPUTS)


def counted(calls, run=bdf2):
    return run_solver(lambda inputs: calls.append(len(inputs)) or run(inputs))


def test_a_job_too_large_for_the_disk_is_refused_before_any_run(tmp_path, monkeypatch):
    monkeypatch.setenv("ROMCERT_SCRATCH", str(tmp_path))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=9 * 10**9))
    solver = romcert.RunSolver(pytest.fail, state_size=10**6, input_size=2, dt=1.0)
    for work in (romcert.learn, romcert.plan):
        with pytest.raises(
            romcert.OutOfReach, match=r"GB of scratch disk.* 9.0 GB. Set ROMCERT_SCRATCH"
        ):
            work(solver, horizon=500, input_range=(0, 1))


def test_a_disk_that_fills_up_ends_the_job_and_is_not_blamed_on_the_solver(monkeypatch, tmp_path):
    calls = []
    with small_disk(tmp_path / "disk", 1) as disk:
        stream_everything(monkeypatch, disk)
        solver = counted(calls, lambda inputs: (len(calls) == 3 and fill(disk), bdf2(inputs))[1])
        with pytest.raises(romcert.OutOfReach, match=r"No space left on device.*ROMCERT_SCRATCH"):
            romcert.learn(solver, **OPTIONS)
        assert len(calls) == 3
        assert not open_files(disk)


def test_a_temporary_folder_in_memory_is_no_scratch_disk(monkeypatch, tmp_path):
    mounts = [SimpleNamespace(mountpoint=str(tmp_path), fstype="tmpfs")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("ROMCERT_SCRATCH", raising=False)
    monkeypatch.setattr("romcert.scratch.IN_MEMORY", 0)
    assert Scratch.holding(1).folder == Path("/var/tmp").resolve()
    mounts.append(SimpleNamespace(mountpoint="/", fstype="ramfs"))
    with pytest.raises(romcert.OutOfReach, match="every temporary folder is in memory"):
        Scratch.holding(1)


def test_a_streamed_job_resumes_from_runs_that_were_kept_in_bands(stream, tmp_path):
    def interrupt(progress):
        if progress.stage == "testing superposition":
            raise KeyboardInterrupt

    stream()
    calls, kept = [], {"answers": tmp_path / "answers"}
    wanted = romcert.learn(counted(calls), **OPTIONS)
    whole = calls.count(HORIZON)
    with pytest.raises(KeyboardInterrupt):
        romcert.learn(counted(calls), **OPTIONS, **kept, progress=interrupt)
    calls.clear()
    found = romcert.learn(counted(calls), **OPTIONS, **kept)
    assert calls.count(HORIZON) == whole - 3 + 1  # one of the three is made again, to compare
    assert_allclose(found.predict(INPUTS).states(), wanted.predict(INPUTS).states(), atol=1e-9)
