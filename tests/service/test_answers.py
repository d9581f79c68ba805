"""Answers are paid for once, and never mixed between solvers."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.learning import run_job
from romcert.learning.affine.defects import CONFIRMED
from romcert.solver import chained
from romcert_client import Client
from romcert_server.entries import Entry
from romcert_server.store import Store
from tests.support.checks import solver_of
from tests.support.processes import ROOT, TOKEN, until
from tests.support.rod import INPUT, calls, cooling, flip, rod


def assert_is_model_of(model, solver, rank):
    wanted = romcert.learn(solver, inputs=[INPUT], rank=rank).predict(INPUT).states()
    assert_allclose(model.predict(INPUT).states(), wanted, atol=1e-9)


def test_another_rank_reuses_answers_but_not_checks(client, lab, tmp_path):
    log = tmp_path / "calls"
    remote = client.add_solver(lab.rod(log=log, size=300, version="1").url)
    client.learn(remote, inputs=[INPUT], rank=8).wait()
    before, job = len(calls(log)), client.learn(remote, inputs=[INPUT], rank=5)
    model = job.wait()
    stages = model.provenance["stages"]
    assert stages["checking the solver"] <= len(calls(log)) - before == job.steps - job.reused
    assert stages["comparing replicas and stored answers"] <= 6
    assert model.provenance["simulations"] == job.steps / len(INPUT)
    assert job.reused > 50
    assert_is_model_of(model, rod(size=300), 5)


def test_without_a_version_no_other_job_reuses_an_answer(client, lab):
    remote = client.add_solver(lab.rod().url)
    first, second = (client.learn(remote, inputs=[INPUT], rank=4).finish() for _ in range(2))
    assert (second.reused, second.steps) == (0, first.steps)


def test_calibration_runs_are_paid_for_by_each_job(client, lab):
    remote = client.add_solver(lab.rod(cubic=0.05, version="1").url)
    family = {"kind": "random", "count": 20, "steps": 30, "max_frequency": 1}
    for _ in range(2):
        job = client.learn(remote, inputs=[INPUT], calibration=[family], rank=3)
        stages = job.wait().provenance["stages"]
    assert job.reused >= len(INPUT)
    assert job.steps - job.reused >= stages["calibrating"] >= 20 * 30


@pytest.mark.parametrize(("resumed", "info"), [(False, {"version": "1"}), (True, {})])
def test_answers_of_a_changed_solver_are_not_reused(client, lab, tmp_path, resumed, info):
    (switch := tmp_path / "switch").write_text("1")
    remote = client.add_solver(lab.rod(switch=switch, **info).url)
    if resumed:
        with lab.slowed(0.02):
            job = client.learn(remote, inputs=[INPUT], rank=4)
            until(lambda: job.refresh().steps > 35)
            job.cancel()
    else:
        client.learn(remote, inputs=[INPUT], rank=4).wait()
    flip(switch, "0.999999")
    job = job.retry() if resumed else client.learn(remote, inputs=[INPUT], rank=4)
    assert_is_model_of(job.wait(), rod(switch=switch), 4)
    assert job.reused == 0


def test_a_job_fans_out_and_routes_round_a_dead_replica(client, lab, tmp_path):
    logs = [tmp_path / name for name in "abc"]
    workers = [lab.rod(log=log, cubic=0.05, seconds=0.01) for log in logs]
    job = client.learn(client.add_solver([each.url for each in workers]), inputs=[INPUT], rank=10)
    until(lambda: len(calls(logs[2])) > 10)
    workers[0].kill()
    assert_is_model_of(job.wait(), rod(cubic=0.05), 10)
    assert min(len(calls(log)) for log in logs[1:]) > 60


def test_runs_go_side_by_side_and_a_resume_continues_each(client, lab, tmp_path):
    logs = [tmp_path / name for name in "abc"]
    workers = [lab.rod(log=log, cubic=0.05) for log in logs]
    options = {"inputs": [INPUT, INPUT[:45] / 2, -INPUT], "rank": 3}
    with lab.slowed(0.08):
        job = client.learn(client.add_solver([each.url for each in workers]), **options)
        until(lambda: job.refresh().steps > 115)
        job.cancel()
    assert min(len(calls(log)) for log in logs) > 20
    found, wanted = job.retry().wait(), romcert.learn(rod(cubic=0.05), **options)
    assert job.reused > 75
    assert_allclose(found.predict(INPUT).states(), wanted.predict(INPUT).states(), atol=1e-9)


def test_replicas_must_agree(client, lab, tmp_path):
    (switch := tmp_path / "switch").write_text("0.9999")
    first, other, smaller = lab.rod(seconds=0.01), lab.rod(switch=switch), lab.rod(size=7)
    with pytest.raises(romcert.InvalidInput, match="state_size"):
        client.add_solver([first.url, smaller.url])
    with pytest.raises(romcert.SolverChanged, match="Replicas must agree"):
        client.learn(client.add_solver([first.url, other.url]), inputs=[INPUT], rank=3).wait()


def test_a_slow_step_outlasts_the_lease_and_the_patience(lab):
    flip(switch := lab.folder / "switch", "stall for 7")
    worker = lab.rod(switch=switch)
    server = lab.coordinator(ROMCERT_LEASE="4", ROMCERT_WORKER_PATIENCE="0.5")
    with Client(server.url, token=TOKEN) as client:
        job = client.learn(client.add_solver(worker.url), inputs=[INPUT], rank=3, affine=True)
        assert (job.wait().rank, job.attempts, switch.read_text()) == (3, 1, "1")


class MemoryJournal:
    def __init__(self, solver):
        self.inner, self.kept, self.answers, self.paid = solver, {}, {}, Counter()

    def solver(self, test):
        def step(x, u):
            if (key := (test, x.tobytes(), u.tobytes())) not in self.answers:
                self.answers[key] = self.inner.step(x[None], u[None])[0]
                self.paid[test is None] += 1
            return self.answers[key]

        return solver_of(step, size=self.inner.info.state_size)

    def runs(self, stretches, test):
        return [chained(self.solver(test).step, run.state, run.inputs) for run in stretches]

    def recall(self, key):
        return self.kept.get(key)

    def keep(self, key, array):
        self.kept[key] = array.copy()


@pytest.mark.parametrize("cubic", [0, 0.05])
def test_a_resume_with_other_arithmetic_pays_for_no_answer_twice(monkeypatch, cubic):
    solver, spec = rod(size=200, cubic=cubic), romcert.JobSpec.of({"inputs": [INPUT], "rank": 6})
    journal = MemoryJournal(solver)
    first, paid = run_job(solver, spec, journal=journal), journal.paid.copy()

    rng = np.random.default_rng(0)
    for name in ("svd", "qr", "eigh"):
        exact = getattr(np.linalg, name)
        monkeypatch.setattr(
            np.linalg,
            name,
            lambda a, exact=exact, **k: exact(a * (1 + 3e-16 * rng.standard_normal(a.shape)), **k),
        )
    second = run_job(solver, spec, journal=journal)
    # The probes that confirm a whole run's defects point along round-off, so they are new queries.
    again = journal.paid - paid
    assert again[True] == 0
    assert again.total() <= (0 if cubic else 2 * CONFIRMED)
    assert_allclose(second.predict(INPUT).states(), first.predict(INPUT).states(), atol=1e-10)


def test_a_resume_certifies_only_the_range_that_it_tests():
    plain, level = rod(size=200), 1.5 * np.abs(INPUT).max()
    solver = solver_of(lambda x, u: plain.step(x[None], u.clip(-level, level)[None])[0], size=200)
    spec, journal = romcert.JobSpec.of({"inputs": [INPUT], "rank": 6}), MemoryJournal(solver)
    first = run_job(solver, spec, journal=journal).certificate

    # An attempt that took another path leaves the queries of other tests behind.
    tested = [array for key, array in journal.kept.items() if key.startswith("testing the range")]
    for array in tested:
        array *= 0.01
    second = run_job(solver, spec, journal=journal).certificate
    assert tested
    assert np.abs(second.input_range).max() <= level
    assert_allclose(second.input_range, first.input_range)
    assert_allclose(second.radius, first.radius)


def test_the_cache_keeps_to_its_limit_and_spares_running_jobs(tmp_path):
    answers = Store(tmp_path, cache_bytes=100_000).answers
    for number, job in enumerate(["running", *["finished"] * 30]):
        answers.add(
            "solver", job, [Entry(bytes([number]) * 16, False, bytes(10_000))], lambda: ["running"]
        )
    kept = [entry.key[0] for entry in answers.fetch("solver", (bytes([n]) * 16 for n in range(31)))]
    assert answers.size <= 100_000
    assert kept[0] == 0
    assert kept[1:] == list(range(32 - len(kept), 31))


def test_a_job_too_large_for_the_cache_keeps_its_first_answers(tmp_path):
    answers, keys = (
        Store(tmp_path, cache_bytes=100_000).answers,
        [bytes([n]) * 16 for n in range(21)],
    )
    for key, job in zip(keys, [*["large"] * 20, "small"], strict=True):
        answers.add("solver", job, [Entry(key, False, bytes(10_000))], lambda: ["large", "small"])
    kept = [entry.key[0] for entry in answers.fetch("solver", keys)]
    assert (kept[:7], kept[-1]) == (list(range(7)), 20)


def test_a_change_is_noticed_although_a_run_starts_at_rest(client, lab, tmp_path):
    (switch := tmp_path / "switch").write_text("1")
    remote = client.add_solver(lab.rod(switch=switch, cubic=0.05, version="1").url)
    options = {"inputs": [np.pad(INPUT, [(10, 0), (0, 0)])], "rank": 4}
    client.learn(remote, **options).wait()
    switch.write_text("0.5")
    found, wanted = (
        client.learn(remote, **options).wait(),
        romcert.learn(rod(switch=switch, cubic=0.05), **options),
    )
    assert_allclose(found.predict(INPUT).states(), wanted.predict(INPUT).states(), atol=1e-9)


def test_runs_without_inputs_differ_by_their_length(client, lab):
    remote = client.add_solver(lab.made_by(f"{ROOT}/tests/support/rod.py:cooling", version="1").url)
    for horizon in (30, 60, 20):
        options = {"horizon": horizon, "initial_state": 1.0, "rank": 3}
        found, wanted = client.learn(remote, **options).wait(), romcert.learn(cooling(), **options)
        assert_allclose(found.predict(9).states(), wanted.predict(9).states(), atol=1e-9)


def test_a_wrong_option_or_a_passing_failure_costs_no_stored_answer(client, lab, tmp_path):
    switches = [tmp_path / name for name in "ab"]
    for switch in switches:
        switch.write_text("1")
    remote = client.add_solver(
        [lab.rod(switch=each, cubic=0.05, version="1").url for each in switches]
    )
    client.learn(remote, inputs=[INPUT], rank=3).wait()
    with pytest.raises(romcert.InvalidInput, match=r"not affine.*does not use `affine`"):
        client.learn(remote, inputs=[INPUT], rank=3, affine=True).wait()
    switches[1].write_text("outage of 3")

    def outage_is_over():
        """A job may end before it has tried the second replica so often."""
        (job := client.learn(remote, inputs=[INPUT], rank=3)).wait()
        assert job.reused > len(INPUT)
        return switches[1].read_text() == "1"

    until(outage_is_over)


def test_a_solver_with_slight_jitter_has_replicas_and_stored_answers(client, lab, tmp_path):
    (switch := tmp_path / "switch").write_text("jitter")
    remote = client.add_solver(
        [lab.rod(switch=switch, cubic=0.05, version="1").url for _ in range(2)]
    )
    for _ in range(2):
        (job := client.learn(remote, inputs=[INPUT], rank=3)).wait()
    assert job.reused >= len(INPUT)
