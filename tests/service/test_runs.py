"""Whole runs, of solvers that have only their own start or keep a history."""

import gc
import io
import weakref
from contextlib import ExitStack
from itertools import pairwise

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import npy
from romcert.journal import Stretch
from romcert.learning.keeping.rechecks import StaleAnswers
from romcert.learning.keeping.witnesses import SHORT_RUN, Witness
from romcert.retrying import GuardedSolver
from romcert.scratch import Scratch
from romcert.solver import OWN_START
from romcert.wire.queries import NPY
from romcert_server import entries, replies
from romcert_server.attempt.journal import RemoteJournal
from romcert_server.attempt.link import Link
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from tests.support.processes import ROOT, run_cli, until
from tests.support.rod import INPUT, SIZE, launches, multistep, two_step
from tests.support.streaming import coordinates, open_files, shapes, stream_everything

MULTISTEP = f"{ROOT}/tests/support/rod.py:multistep"
SIZES = {"state_size": SIZE, "input_size": 1, "dt": 0.1}


class Shelf:
    """In the place of the coordinator's store, and of the link and the courier that reach it."""

    def __init__(self):
        self.kept = {}

    def call(self, verb, route, body=None):
        if verb == "GET":
            return b"".join(entries.LISTING.pack(key, b"payer") for key in self.kept)
        wanted = [entry for key, entry in self.kept.items() if key in body[0]]
        return b"".join(entries.pack(wanted))

    def post(self, entry):
        self.kept.setdefault(entry.key, entry)

    def keep_up(self):
        pass


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def attempt(shelf):
    """The journal of an attempt at a job, and the (paid, reused) steps that it has counted."""

    def begin(job, *workers):
        pool = resources.enter_context(Pool([RemoteWorker(each.url, None) for each in workers]))
        counted = np.zeros(2)
        journal = RemoteJournal(job, pool, shelf, shelf, lambda *n: np.add(counted, n, counted))
        return journal, counted

    with ExitStack() as resources:
        yield begin


def test_a_run_solver_is_checked_and_takes_no_step():
    solver = romcert.RunSolver(lambda inputs: two_step(inputs)[1:], **SIZES)
    with pytest.raises(romcert.SolverError, match=r"\(60, 40\); expected \(61, 40\)"):
        solver.run(INPUT)
    with pytest.raises(romcert.InvalidInput, match="only runs from its own start"):
        GuardedSolver(solver).step(np.zeros((1, SIZE)), INPUT[:1])
    with pytest.raises(romcert.InvalidInput, match="RunSolver has no option 'batched'"):
        romcert.RunSolver(two_step, batched=True, **SIZES)


def test_an_outage_is_told_from_a_rejection_by_a_short_run():
    asked = []

    class Own:
        info = romcert.SolverInfo(restarts=False, **SIZES)

        def run(self, inputs, parameters):
            asked.append(len(inputs))
            if inputs.max() > 1 or len(asked) == 1:
                raise ValueError("too hot")
            return two_step(inputs)

    solver = GuardedSolver(Own())
    assert_array_equal(solver.run(INPUT), two_step(INPUT))
    with pytest.raises(romcert.SolverError, match="too hot"):
        solver.run(2 * INPUT[:20])
    assert asked[:2] == [60, 60]
    assert set(asked[2:]) == {20, 1}


def test_a_worker_serves_a_plain_run_function(lab, tmp_path):
    sizes = "\n".join(f"{name} = {value}" for name, value in SIZES.items())
    (path := tmp_path / "worker.toml").write_text(
        f'kind = "python"\nfunction = "{ROOT}/tests/support/rod.py:two_step"\n'
        f"restarts = false\n{sizes}"
    )
    url = lab.worker(path).url
    reply = httpx.post(f"{url}/v1/run", json={"inputs": INPUT.tolist()}, trust_env=False)
    assert_array_equal(reply.json()["states"], two_step(INPUT))
    refusal = httpx.post(f"{url}/v1/step", json={}, trust_env=False)
    assert (refusal.status_code, "its own start" in refusal.text) == (404, True)
    assert "A run of 2 steps" in run_cli("worker", path, "--dry-run").stdout


@pytest.mark.parametrize("restarts", [False, True])
def test_stored_runs_are_reused_and_rechecked_by_a_short_run(attempt, lab, tmp_path, restarts):
    log, switch = tmp_path / "log", tmp_path / "switch"
    switch.write_text("1")
    worker = lab.made_by(MULTISTEP, restarts=restarts, log=log, switch=switch, version="1")
    late = np.pad(INPUT[1:51], [(10, 0), (0, 0)])
    stretch = Stretch(np.zeros(SIZE) if restarts else None, late, {})

    first, counted = attempt("first", worker)
    first.runs([stretch], None)
    assert not first.freshly_tested
    first.runs([stretch], 1)
    assert first.freshly_tested
    assert (launches(log), counted.tolist()) == ([60, 60], [120, 0])

    second, counted = attempt("second", worker)
    assert_array_equal(second.runs([stretch], None)[0], two_step(late)[int(restarts) :])
    second.runs([stretch], 1)
    assert not second.freshly_tested
    assert (launches(log)[2:], counted.tolist()) == ([10 + SHORT_RUN, 60], [60, 60])

    switch.write_text("0.999999")
    resumed, counted = attempt("first", worker)
    resumed.runs([stretch], 1)
    assert counted.tolist() == [0, 60]
    with pytest.raises(StaleAnswers):
        resumed.rechecks.of_all()


def test_a_run_is_stored_in_bands_and_reused_only_whole(attempt, shelf, lab, tmp_path, monkeypatch):
    worker = lab.made_by(MULTISTEP, restarts=False, log=(log := tmp_path / "log"), version="1")
    stream_everything(monkeypatch, tmp_path, band=7 * SIZE)

    def launches_after_a_job():
        with Scratch(tmp_path) as scratch:
            (run,) = attempt("job", worker)[0].runs([Stretch(None, INPUT, {}, scratch)], None)
            assert_array_equal(run[:], two_step(INPUT))
            assert not isinstance(run, np.ndarray)
        return launches(log).count(len(INPUT))

    assert (launches_after_a_job(), len(shelf.kept)) == (1, 9)
    assert launches_after_a_job() == 1
    del shelf.kept[[*shelf.kept][4]]
    assert (launches_after_a_job(), launches_after_a_job()) == (2, 2)


def test_a_worker_streams_a_run_that_it_keeps_on_disk(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("ROMCERT_SCRATCH", str(folder := tmp_path / "scratch"))
    size, inputs = 340_000, np.random.default_rng(0).uniform(0, 10, (100, 2))
    worker = lab.made_by(f"{ROOT}/tests/support/streaming.py:long_rod", size=size)
    refusal = httpx.post(
        f"{worker.url}/v1/run",
        content=b"".join(npy.encode(inputs)),
        headers={"Content-Type": NPY},
        trust_env=False,
    )
    assert refusal.json()["title"] == "SolverUnreachable"
    assert "ROMCERT_SCRATCH" in refusal.text
    folder.mkdir()
    with Pool([RemoteWorker(worker.url, None)]) as pool, Scratch(folder) as scratch:
        run = pool.record("run", OWN_START, inputs, {}, scratch)
        assert_allclose(run[:, ::997], 300 + coordinates(inputs) @ shapes(size)[:, ::997])
    until(lambda: not open_files(folder, worker.popen.pid))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<f8", ">f4"])
def test_a_reply_is_read_however_it_is_cut(order, kind, monkeypatch, tmp_path):
    stream_everything(monkeypatch, tmp_path, band=3 * SIZE)
    states, file = two_step(INPUT).astype(kind, order), io.BytesIO()
    np.save(file, states)
    cuts = [0, *sorted(np.random.default_rng(0).integers(file.tell(), size=300)), None]
    pieces = [file.getvalue()[start:stop] for start, stop in pairwise(cuts)]
    assert_array_equal(np.vstack([*replies.from_npy(iter(pieces), *states.shape)]), states)
    for faulty, cause in ((pieces[:-9], "cut short"), ([*pieces, b"!"], "stray")):
        with pytest.raises(romcert.InvalidInput, match=cause):
            [*replies.from_npy(iter(faulty), *states.shape)]


def test_replicas_are_compared_by_short_runs(attempt, lab, tmp_path):
    log, switch = tmp_path / "log", tmp_path / "switch"
    switch.write_text("1")
    workers = lab.made_by(MULTISTEP), lab.made_by(MULTISTEP, log=log, switch=switch)
    stretches = [Stretch(None, level * INPUT, {}) for level in (0, 0.5, 1)]

    def run_until_both_work(job):
        journal, _ = attempt(job, *workers)
        log.unlink(missing_ok=True)
        until(lambda: journal.runs(stretches, None) and launches(log).count(len(INPUT)) > 1)
        return journal.runs(stretches, None)

    assert_array_equal(run_until_both_work("job"), [two_step(each.inputs) for each in stretches])
    assert [steps for steps in launches(log) if steps != len(INPUT)] == [1 + SHORT_RUN]

    switch.write_text("0.9999")
    with pytest.raises(romcert.SolverChanged, match="Replicas must agree"):
        run_until_both_work("other")


def test_a_run_that_depends_on_its_length_is_not_taken_for_another_solver():
    def adaptive(query):
        return two_step(query[2], factor=1 + 1e-3 / len(query[2]))

    answers = adaptive(query := ("run", OWN_START, INPUT, {}))
    witness = Witness.of_run(*query, answers)
    assert witness.repeated_by(adaptive)
    assert not witness.repeated_by(lambda query: multistep().run(query[2]))


def test_a_band_is_freed_as_soon_as_it_is_delivered():
    """Otherwise a whole run would pile up between two collections of garbage."""

    class Coordinator(httpx.BaseTransport):
        def handle_request(self, request):
            return httpx.Response(200, content=iter([b""]))

    link, band = Link("http://127.0.0.1", "token", "ticket"), np.zeros(9)
    link._http = httpx.Client(base_url="http://127.0.0.1", transport=Coordinator())
    alive, body = weakref.ref(band), [band.view(np.uint8).data]
    gc.disable()
    try:
        link.call("POST", "answers", body)
        del band, body
        assert alive() is None
    finally:
        gc.enable()
