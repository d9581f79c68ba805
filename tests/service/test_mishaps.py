"""What a job does when its workers fail or are swapped, and whose answers that costs."""

from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.learning.keeping.witnesses import Witness, Witnesses
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from romcert_solvers.loading import open_solver
from tests.support.processes import ROOT, until
from tests.support.rod import INPUT, SIZE, calls, flip, rod

OPTIONS = {"inputs": [INPUT], "rank": 4}
PROBES = np.random.default_rng(0).uniform(0, 1, (200, SIZE)), np.ones((200, 1))


@pytest.fixture
def switch(tmp_path):
    flip(path := tmp_path / "switch", "1")
    return path


def pool_of(*workers, **options):
    return Pool([RemoteWorker(each.url, None) for each in workers], **options)


def assert_is_undisturbed(model):
    found, wanted = model.predict(INPUT), romcert.learn(rod(), **OPTIONS).predict(INPUT)
    assert np.isfinite(wanted.error_bound).all()
    assert_allclose(found.states(), wanted.states(), atol=1e-10)
    assert_allclose(found.error_bound, wanted.error_bound, rtol=1e-4, atol=1e-10)


def test_failures_by_chance_leave_a_job_as_it_is(client, lab):
    remote = client.add_solver([lab.rod(flaky=0.05).url for _ in range(2)])
    assert_is_undisturbed(client.learn(remote, **OPTIONS).wait())


@pytest.mark.parametrize("length", [1, 3, 12])
def test_the_pool_waits_out_an_outage(lab, switch, length):
    with pool_of(lab.rod(switch=switch)) as pool:
        before = pool.step(*PROBES)
        flip(switch, f"outage of {length}")
        assert_array_equal(pool.step(*PROBES), before)
    assert switch.read_text() == "1"


def test_an_outage_that_lasts_is_no_rejection(lab, switch):
    notices = []
    with pool_of(lab.rod(switch=switch), patience=0.5, on_wait=notices.append) as pool:
        pool.step(*PROBES)
        flip(switch, "raise")
        with pytest.raises(romcert.SolverUnreachable, match="collapsed"):
            pool.step(*PROBES)
    assert "collapsed" in notices[-1]


def test_a_replica_that_fails_everything_leaves_its_work_to_the_others(lab, switch):
    with pool_of(lab.rod(switch=switch), lab.rod()) as pool:
        before = pool.step(*PROBES)
        flip(switch, "raise")
        assert_array_equal(pool.step(*PROBES), before)


def test_a_rejection_costs_two_controls_and_no_waiting(lab):
    notices = []
    with pool_of(lab.rod(floor=0), on_wait=notices.append) as pool:
        pool.step(*PROBES)
        with pytest.raises(romcert.SolverError, match="table ends"):
            pool.step(-PROBES[0], PROBES[1])
        assert pool.check_steps == 2
    assert not any(notices)


def test_a_long_rollout_is_one_call(lab, tmp_path):
    (tmp_path / "clock.py").write_text(
        "import numpy as np, romcert\n"
        "solver = romcert.FunctionSolver(\n"
        "    np.add, rollout=lambda x, u: np.arange(len(u))[:, None] + 0 * x,\n"
        "    state_size=500, input_size=1, dt=1)"
    )
    with pool_of(lab.worker(f"{tmp_path}/clock.py:solver")) as pool:
        states = pool.rollout(np.zeros(500), np.zeros((5000, 1)))
    assert_array_equal(states[:, 0], np.arange(5000))


def test_a_stranger_on_the_port_costs_no_answer(patient_client, lab):
    client, worker, stranger = patient_client, lab.rod(version="1"), lab.rod(size=7).wait()
    remote = client.add_solver(worker.url)
    shared = client.learn(remote, **OPTIONS).finish() and client.learn(remote, **OPTIONS).finish()
    with lab.slowed(0.05):
        job = client.learn(remote, seed=1, **OPTIONS)
        until(lambda: job.refresh().steps > 5)
        for each in (worker, stranger):
            each.kill()
    stranger.command[-1] = worker.command[-1]
    stranger.start()
    with pytest.raises(romcert.SolverChanged, match="state_size"):
        job.wait()
    stranger.kill()
    worker.start().wait()
    assert job.retry().finish().reused > 5
    assert client.learn(remote, **OPTIONS).finish().reused == shared.reused > 0


def test_a_wrong_version_costs_other_jobs_no_answer_and_its_own_job_no_resume(
    client, lab, switch, tmp_path
):
    log = tmp_path / "calls"
    remote = client.add_solver(lab.rod(switch=switch, log=log, version="1").url)
    shared = client.learn(remote, **OPTIONS).finish() and client.learn(remote, **OPTIONS).finish()

    flip(switch, "0.9")
    with lab.slowed(0.02):
        before, job = len(calls(log)), client.learn(remote, **OPTIONS)
        until(lambda: len(calls(log)) > before + 60 and job.refresh().steps > 60 and not job.reused)
        job.cancel()
    found = job.retry().wait().predict(INPUT)
    wanted = romcert.learn(rod(switch=switch), **OPTIONS).predict(INPUT)
    assert_allclose(found.states(), wanted.states(), atol=1e-10)
    assert job.reused > 40

    flip(switch, "1")
    assert client.learn(remote, **OPTIONS).finish().reused == shared.reused > 0


def test_a_swap_that_breaks_no_call_is_noticed(client, lab, switch):
    remote = client.add_solver(lab.rod(switch=switch, cubic=0.05).url)
    with lab.slowed(0.05):
        job = client.learn(remote, **OPTIONS)
        until(lambda: job.refresh().planned)
        flip(switch, "0.9")
    with pytest.raises(romcert.SolverChanged, match="must not change"):
        job.wait()
    found, wanted = job.retry().wait(), romcert.learn(rod(switch=switch, cubic=0.05), **OPTIONS)
    assert_allclose(found.predict(INPUT).states(), wanted.predict(INPUT).states(), atol=1e-9)


def test_witnesses_stand_at_the_extremes():
    def query(spread, given, mu):
        return Witness.of_row(
            "step", np.array([0, spread]), np.array([given]), {"mu": mu}, np.ones(2)
        )

    witnesses = Witnesses()
    for row in (0, 0, 0.1), (9, 1, 0.5), (2, 1, 0.1), (1, -7, 0.5), (1, 1, 0.9), (3, 3, 0.4):
        witnesses.note(query(*row))
    kept = {(each.states[0, 1], each.inputs[0, 0], each.parameters["mu"]) for each in witnesses}
    assert kept == {(9, 1, 0.5), (1, -7, 0.5), (2, 1, 0.1), (1, 1, 0.9)}


def info_of(path, text):
    path.write_text(text)
    with ExitStack() as resources:
        return open_solver(path, {}, resources).info


def test_only_matrices_have_a_version_by_default_and_are_linear(tmp_path):
    def matrices(decay, more=""):
        np.savez(tmp_path / "system.npz", A=-decay * np.eye(2), B=np.ones((2, 1)))
        return info_of(tmp_path / "w.toml", f'kind="matrices"\nfile="system.npz"\ndt=1\n{more}')

    def program(text, more=""):
        (tmp_path / "step.sh").write_text(text)
        head = 'kind="process"\ncommand=["sh", "step.sh"]\nstate_size=1\ninput_size=1\ndt=1'
        return info_of(tmp_path / "w.toml", f"{head}\n{more}")

    systems = matrices(1), matrices(1), matrices(2), matrices(1, 'scheme="discrete"')
    assert all(each.linear and each.version for each in systems)
    assert [each.version == systems[0].version for each in systems] == [True, True, False, False]

    first, edited, declared = program("a"), program("b"), program("a", 'version="7"')
    assert (first.version, first.linear) == (None, False)
    assert first.fingerprint != edited.fingerprint
    assert (declared.version, declared.fingerprint) == ("7", None)

    for function in ("romcert_solvers.examples:heat", f"{ROOT}/tests/support/rod.py:rod"):
        made = info_of(tmp_path / "w.toml", f'kind="python"\nfunction="{function}"')
        assert (made.version, made.linear, bool(made.fingerprint)) == (None, False, True)
