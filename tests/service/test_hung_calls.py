"""A call that hangs goes to another replica, and one that is only slow is paid for once."""

import threading
from contextlib import ExitStack

import numpy as np
import pytest
import uvicorn
from numpy.testing import assert_array_equal

import romcert
from romcert_server import watch
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from romcert_solvers import pulses
from romcert_solvers.app import create_app
from romcert_solvers.cancellation import report_queued
from tests.support.clocks import SteadyClock
from tests.support.foreign import ForeignWorker
from tests.support.processes import free_port, until
from tests.support.rod import SIZE, rod

STATES, INPUTS = np.random.default_rng(0).uniform(0, 1, (40, SIZE)), np.ones((40, 1))
WANTED = rod().step(STATES, INPUTS)
CLOCK = SteadyClock(tick=0.05)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(watch, "time", CLOCK)
    monkeypatch.setattr(watch, "LATE_SECONDS", 0.2)
    monkeypatch.setattr(watch, "OVERDUE_SECONDS", 0.6)
    monkeypatch.setattr("romcert_server.gathering.LOOK_SECONDS", 0.05)
    monkeypatch.setattr(pulses, "PAUSE", 0.05)


@pytest.fixture
def stack():
    with ExitStack() as resources:
        yield resources


@pytest.fixture
def foreign(stack):
    def start(hangs=(), **options):
        def before(number):
            if number in hangs:
                worker.hang()

        worker = ForeignWorker(**{"before": before, "max_batch": 1} | options)
        return stack.enter_context(worker)

    return start


def pool_of(*urls, notices=None, **options):
    return Pool(
        [RemoteWorker(url, None) for url in urls],
        **options,
        on_wait=[].append if notices is None else notices.append,
    )


@pytest.mark.parametrize("call", [2, 3, 9])
def test_another_replica_takes_a_hung_call(foreign, call):
    notices, hanging = [], foreign(hangs=range(call, 999))
    # The other must not finish all the work before the hang.
    other = foreign(before=lambda own: until(lambda: own < 9 or len(hanging.rows) >= call))
    with pool_of(hanging.url, other.url, notices=notices) as pool:
        assert_array_equal(pool.step(STATES, INPUTS), WANTED)
        assert len(hanging.rows) >= call
    assert any(hanging.url in notice and "far longer" in notice for notice in filter(None, notices))
    assert notices[-1] is None


def test_a_lone_worker_with_room_is_asked_again(foreign):
    with pool_of((worker := foreign(hangs=[9], concurrency=2)).url) as pool:
        assert_array_equal(pool.step(STATES, INPUTS), WANTED)
    assert sum(worker.rows) == len(STATES) + 1


def test_a_replica_that_has_recovered_gets_work_again(foreign):
    with pool_of((hanging := foreign(hangs=[9])).url, foreign().url) as pool:
        until(lambda: pool.step(STATES, INPUTS).any() and len(hanging.rows) > 30)


def test_slow_steps_after_quick_ones_are_doubled_at_most_once(foreign):
    slow = threading.Event()
    workers = [foreign(before=lambda _: CLOCK.sleep(slow.is_set())) for _ in range(2)]
    with pool_of(*(each.url for each in workers)) as pool:
        until(lambda: pool.step(STATES, INPUTS).any() and len(pool.roster.up) == 2)
        before = sum(sum(each.rows) for each in workers) - pool.check_steps
        slow.set()
        for row in range(4):
            assert_array_equal(pool.step(STATES[[row]], INPUTS[[row]]), WANTED[[row]])
        assert sum(sum(each.rows) for each in workers) - pool.check_steps <= before + 4 + 1


def test_a_slow_first_call_is_shown_and_not_doubled(foreign):
    notices, slow, idle = [], foreign(before=lambda _: CLOCK.sleep(1), concurrency=2), foreign()
    with pool_of(slow.url, idle.url, notices=notices) as pool:
        pool.step(STATES[:1], INPUTS[:1])
    assert (slow.rows, idle.rows) == ([1], [])
    assert any("first call" in notice for notice in filter(None, notices))


def test_a_replica_that_hangs_from_the_start_gets_the_patience(foreign):
    hanging, healthy = foreign(hangs=range(999), concurrency=4), foreign()
    with pool_of(hanging.url, healthy.url, patience=1) as pool:
        assert_array_equal(pool.step(STATES, INPUTS), WANTED)
    assert sum(healthy.rows) == len(STATES)


def test_a_stand_in_that_differs_is_never_mixed_with_the_replica_that_hung(foreign):
    """At rest, the two agree."""
    with pool_of(foreign(hangs=[2]).url, foreign(factor=0.5).url) as pool:
        pool.step(0 * STATES[:1], 0 * INPUTS[:1])

        def only_the_stand_in_answers():
            assert_array_equal(pool.step(STATES, INPUTS), WANTED / 2)

        with pytest.raises(romcert.SolverChanged):
            until(only_the_stand_in_answers)


def test_a_query_that_hangs_everywhere_takes_three_replicas(foreign):
    stuck, taken = threading.Event(), []

    def before(_):
        if stuck.is_set():
            taken.append(1)
            until(lambda: not stuck.is_set())

    def release():
        until(lambda: len(taken) == 3)
        CLOCK.sleep(1.5)
        stuck.clear()

    with pool_of(*(foreign(before=before).url for _ in range(5))) as pool:
        until(lambda: pool.step(STATES, INPUTS).any() and len(pool.roster.up) == 5)
        stuck.set()
        threading.Thread(target=release).start()
        assert_array_equal(pool.step(STATES[:1], INPUTS[:1]), WANTED[:1])
    assert len(taken) == 3


def serving(stack, step):
    solver = romcert.FunctionSolver(step, state_size=1, input_size=1, dt=1, concurrency=2)
    config = uvicorn.Config(create_app(solver), port=free_port(), log_level="error")
    (thread := threading.Thread(target=(server := uvicorn.Server(config)).run)).start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    until(lambda: server.started)
    return f"http://127.0.0.1:{config.port}"


def test_a_wait_in_a_clusters_queue_is_shown_and_is_no_hang(stack):
    notices, asked = [], []

    def step(x, u):
        asked.append(x[0])
        if x[0] == 7:
            report_queued("All nodes are taken.")
            until(lambda: any("All nodes are taken" in each for each in filter(None, notices)))
            CLOCK.sleep(1.5)
            report_queued(None)
        return x + u

    with pool_of(serving(stack, step), notices=notices) as pool:
        assert [pool.step(np.array([[x]]), INPUTS[:1])[0, 0] for x in (1.0, 7.0)] == [2, 8]
    assert asked == [1, 7]


def test_a_worker_whose_pulses_stop_is_frozen_however_slow_its_steps(stack, monkeypatch):
    notices = []

    def step(x, u):
        monkeypatch.setattr(pulses, "PAUSE", 999)
        until(lambda: any("does not respond" in each for each in filter(None, notices)))
        return x

    with pool_of(serving(stack, step), notices=notices) as pool:
        monkeypatch.setattr(watch, "SILENT_SECONDS", 0.5)
        pool.roster.pace.note(size=1, seconds=3600)
        assert pool.step(INPUTS[:1], INPUTS[:1]) == 1


def test_a_slow_failure_keeps_its_cause(stack):
    def step(x, u):
        if x[0] == 7:
            CLOCK.sleep(0.15)
            raise ValueError("the table ends")
        return x

    with pool_of(serving(stack, step)) as pool:
        pool.step(INPUTS[:1], INPUTS[:1])
        with pytest.raises(romcert.SolverError, match="table ends"):
            pool.step(7 * INPUTS[:1], INPUTS[:1])
