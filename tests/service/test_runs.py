"""Whole runs, of solvers that have only their own start or keep a history."""

from contextlib import ExitStack

import httpx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import romcert
from romcert.journal import Stretch
from romcert.learning.keeping.rechecks import StaleAnswers
from romcert.learning.keeping.witnesses import SHORT_RUN, Witness
from romcert.retrying import GuardedSolver
from romcert.solver import OWN_START
from romcert_server import entries
from romcert_server.attempt.journal import RemoteJournal
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from tests.support.processes import ROOT, run_cli, until
from tests.support.rod import INPUT, SIZE, launches, multistep, two_step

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
        self.kept[entry.key] = entry

    def keep_up(self):
        pass


@pytest.fixture
def attempt():
    """The journal of an attempt at a job, and the (paid, reused) steps that it has counted."""
    shelf = Shelf()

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
