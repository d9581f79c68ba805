"""Whatever holds a job up shows on it, and what is healthy takes the work."""

import os
import signal
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import romcert
from romcert_client import Client
from romcert_server.dispatch import next_turns
from romcert_server.queue import SPARE
from romcert_server.store.jobs import Turn
from tests.support.foreign import ForeignWorker
from tests.support.processes import ROMCERT, TOKEN, descendants, free_port, until
from tests.support.rod import INPUT

OPTIONS = {"inputs": [INPUT], "rank": 3, "affine": True}
HANGS_ONCE = """
import ctypes, itertools, os, pathlib
import numpy as np
calls, hung = itertools.count(), pathlib.Path(__file__).with_name("hung")
def step(x, u):
    print("a solver may print")
    if next(calls) == 40 and not hung.exists():
        hung.touch()
        {}
    return x + 0.25 * np.diff(np.concatenate([u, x, [0]]), 2)
"""


def shows(job, text):
    until(lambda: text in (job.refresh().notice or ""))
    assert job.seconds_left is None


def python_worker(lab, mishap):
    (lab.folder / "mine.py").write_text(HANGS_ONCE.format(mishap))
    sizes = "--state-size", 40, "--input-size", 1, "--dt", 0.1
    return lab.worker(f"{lab.folder}/mine.py:step", *sizes)


def test_cancel_frees_a_python_worker_that_hangs_with_the_interpreters_lock(patient_client, lab):
    worker = python_worker(lab, "ctypes.PyDLL(None).sleep(10**6)")
    job = patient_client.learn(patient_client.add_solver(worker.url), **OPTIONS)
    until((lab.folder / "hung").exists)
    shows(job, f"{worker.url} takes far longer")
    assert job.cancel().retry().wait(100).rank == 3
    assert job.reused > 0
    until(lambda: len(descendants(worker.popen.pid)) == 2)  # the new process, and the guardian


def test_a_python_solver_that_crashes_is_started_again(patient_client, lab):
    remote = patient_client.add_solver(python_worker(lab, "os._exit(3)").url)
    assert patient_client.learn(remote, **OPTIONS).wait(100).rank == 3
    assert (lab.folder / "hung").exists()


def test_a_worker_does_not_come_back_with_edited_code(client, lab):
    worker = python_worker(lab, "open(__file__, 'a').write('# edited'); os._exit(3)")
    with pytest.raises(romcert.SolverUnreachable, match="edited since it started"):
        client.learn(client.add_solver(worker.url), **OPTIONS).wait(100)


def test_a_stopped_worker_shows_in_place_of_the_time_left(patient_client, lab):
    worker = lab.rod()
    with lab.slowed(0.05):
        job = patient_client.learn(patient_client.add_solver(worker.url), **OPTIONS)
        until(lambda: job.refresh().seconds_left)
        worker.popen.send_signal(signal.SIGSTOP)
    try:
        shows(job, worker.url)
    finally:
        worker.popen.send_signal(signal.SIGCONT)
    assert (job.wait(100).rank, job.attempts) == (3, 1)


def test_a_stopped_attempt_shows_and_is_replaced(lab):
    server = lab.coordinator(ROMCERT_LEASE="8")

    def stop_it(call):
        for pid in descendants(server.popen.pid) if call == 10 else ():
            os.kill(pid, signal.SIGSTOP)

    with Client(server.url, token=TOKEN) as client, ForeignWorker(stop_it) as worker:
        seen, job = [], client.learn(client.add_solver(worker.url), **OPTIONS)
        assert job.wait(100, progress=lambda now: seen.append(now.notice or "")).rank == 3
    assert any("no sign of life" in notice for notice in seen)
    assert job.attempts == 2


def test_a_queued_job_says_why_and_a_healthy_runner_takes_it(lab):
    redis, url = lab.redis()
    env = {"ROMCERT_REDIS_URL": url}
    server = lab.coordinator(**env)

    def runner(at=server.url, **changes):
        settings = env | {"ROMCERT_TOKEN": TOKEN} | changes
        return lab.start([*ROMCERT, "runner", "--url", at], "Running", **settings)

    with Client(server.url, token=TOKEN) as client, ForeignWorker() as worker:
        job = client.learn(client.add_solver(worker.url), **OPTIONS)
        shows(job, "Start `romcert runner`")
        redis.kill()
        shows(job, "coordinator cannot use Redis")
        assert "secret" not in job.notice
        redis.start()
        for cause, fault in {
            "token is missing or wrong": {"ROMCERT_TOKEN": "wrong"},
            "invalid username-password": {"ROMCERT_REDIS_URL": url.replace("secret", "wrong")},
        }.items():
            faulty = runner(**fault)
            shows(job, cause)
            faulty.kill()
        runner(f"http://127.0.0.1:{free_port()}")
        shows(job, "It is unreachable")
        runner()
        assert (job.wait(100).rank, job.attempts) == (3, 1)


def test_a_solver_that_holds_every_slot_does_not_hold_up_another(client):
    with ForeignWorker(lambda _: hanging.hang()) as hanging, ForeignWorker() as healthy:
        jobs = [client.learn(client.add_solver(hanging.url), **OPTIONS) for _ in range(3)]
        try:
            until(lambda: all(job.refresh().state == "running" for job in jobs[:2]))
            shows(jobs[2], "free slot")
            assert client.learn(client.add_solver(healthy.url), **OPTIONS).wait(100).rank == 3
            assert [(job.refresh().state, job.attempts) for job in jobs] == [
                ("running", 1),
                ("running", 1),
                ("queued", 0),
            ]
        finally:
            for job in reversed(jobs):
                job.cancel()


@given(st.text("abc", max_size=30), st.integers(1, 4), st.randoms())
def test_solvers_take_turns_within_one_spare_slot(solvers, slots, rng):
    waiting, running = [Turn(str(n), solver) for n, solver in enumerate(solvers)], []
    served, started = {}, []
    while waiting or running:
        while turns := next_turns(waiting, running, slots, served):
            turn = next(each for each in waiting if each.ticket == next(iter(turns)))
            assert (SPARE in turns[turn.ticket]) == (len(running) == slots)
            held = Counter(each.solver for each in running)
            assert held[turn.solver] == min(held[each.solver] for each in waiting)
            waiting.remove(turn), running.append(turn), started.append(turn.solver)
            served[turn.solver] = len(started)
        holders = {each.solver for each in running}
        assert len(holders) > 1 or {each.solver for each in waiting} <= holders
        assert min(slots, len(running) + len(waiting)) <= len(running) <= slots + 1
        running.remove(rng.choice(running))
    assert set(started[:3]) == set(solvers)


@pytest.mark.parametrize("change", [{"name": "beam"}, {"state_size": 7}, {"dt": 5.0}])
def test_another_solver_at_a_known_url_is_not_taken_for_the_old_one(client, change):
    with ForeignWorker() as worker:
        old = client.add_solver(worker.url)
        worker.info |= change
        with pytest.raises(romcert.SolverChanged, match=f"not the solver.*{next(iter(change))}"):
            client.check(old)
        assert (worker.rows, client.solver(old).checks) == ([], None)
        assert (client.add_solver(worker.url).id == old.id) == ("name" not in change)


def test_a_replica_that_is_down_is_named_while_the_others_work(client):
    def wait_until_seen(_):
        until(lambda: seen)

    with ForeignWorker() as dead, ForeignWorker(wait_until_seen) as alive:
        seen, remote = [], client.add_solver([dead.url, alive.url])
        dead.__exit__()
        job = client.learn(remote, **OPTIONS)
        seen.append(until(lambda: dead.url in (job.refresh().notice or "")))
        assert job.wait(100).rank == 3
