"""Calls as jobs of a real Slurm."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import romcert
from romcert.solver import chained
from romcert_solvers.adapters import batch, slurm
from romcert_solvers.cancellation import abandoned, on_queued
from tests.adapters.test_calculix import BAR
from tests.adapters.test_command import NOTHING, STATE, worker
from tests.adapters.test_orphans import ask_in_background
from tests.support.checks import solver_of
from tests.support.decks import calculix
from tests.support.processes import until
from tests.support.programs import require
from tests.support.rod import SIZE, rod
from tests.support.slurm import slurm_cluster

COPY, SLEEP = ["cp", "in", "out"], ["sleep", "600"]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture
def cluster(started, monkeypatch):
    for name, value in started.env.items():
        monkeypatch.setenv(name, value)
    yield started
    started.reset()


@pytest.fixture
def ask():
    """Start a step. Its future has the `notices` so far, and can `leave` as a caller does."""
    futures = []

    def start(solver, state=STATE):
        context, gone, notices = copy_context(), threading.Event(), []
        context.run(abandoned.set, gone)
        context.run(on_queued.set, notices.append)
        futures.append(future := threads.submit(context.run, solver.step, state, NOTHING))
        future.notices, future.leave = notices, gone.set
        return future

    with ThreadPoolExecutor(16) as threads:
        yield start
        for future in futures:
            future.leave()


def queued(command, run="", concurrency=1, **options):
    table = ", ".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
    return f"concurrency = {concurrency}\n" + worker(command, f"{run}\nslurm = {{ {table} }}")


def stand_in(monkeypatch, cluster, folder, name, lines):
    """Run these lines before one of Slurm's commands, for what only a large site does."""
    (script := folder / name).write_text(f'#!/bin/sh\n{lines}\n{cluster.folder}/bin/{name} "$@"')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{cluster.env['PATH']}")


def test_a_job_gets_its_resources_and_the_users_words_but_no_secret(
    cluster, opened, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROMCERT_WORKER_TOKEN", "hush")
    monkeypatch.setenv("SQUEUE_PARTITION", "normal")
    word = 'it\'s $(a) `b` "c" ; \n#SBATCH --hold'
    seen = "$SLURM_JOB_PARTITION $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $ROMCERT_WORKER_TOKEN"
    script = f'cat > out; printf %s "{seen}|$1|$WORD|$PWD" > {tmp_path}/seen'
    run = f'stdin = "in"\nenv = {{ WORD = {json.dumps(word)} }}'
    options = {"partition": "urgent", "cpus": 2, "memory": "50M", "folder": "my 100%j calls"}
    solver = opened(queued(["sh", "-c", script, "sh", word], run, **options))
    assert solver.info.queued
    assert_array_equal(solver.step(STATE, NOTHING), STATE)
    *words, folder = (tmp_path / "seen").read_text().split("|")
    assert words == ["urgent 2 50 ", word, word]
    assert Path(folder).parents[1] == tmp_path / options["folder"]
    assert not Path(folder).exists()


def test_where_calls_run_changes_no_fingerprint(cluster, opened):
    texts = worker(COPY), queued(COPY), queued(COPY, partition="urgent")
    assert len({opened(text).info.fingerprint for text in texts}) == 1


def test_many_calls_wait_at_once_and_the_wait_is_no_part_of_the_timeout(cluster, opened, ask):
    solver = opened(queued(COPY, "timeout = 5", concurrency=8))
    cluster.partition("State=DOWN")
    calls = [ask(solver, STATE + k) for k in range(8)]
    until(lambda: len(cluster.queue("PENDING")) == 8)
    until(lambda: "It waits in Slurm's queue: PartitionDown." in calls[0].notices)
    time.sleep(6)
    cluster.partition("State=UP")
    for k, call in enumerate(calls):
        assert_array_equal(call.result(60), STATE + k)
        assert call.notices[-1] is None


def test_a_job_that_runs_past_its_timeout_is_cancelled(cluster, opened):
    with pytest.raises(romcert.SolverError, match="timeout of 1 s"):
        opened(queued(SLEEP, "timeout = 1")).step(STATE, NOTHING)
    assert not cluster.queue("PENDING,RUNNING")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", "echo no licence; exit 201"], r"(?s)code 201.*no licence.*folder is kept"),
        (["sh", "-c", "kill -KILL $$"], "was killed"),
        (["no-such-solver"], r"(?s)code 127.*no-such-solver"),
    ],
)
def test_a_programs_failure_is_its_own(cluster, opened, command, cause):
    with pytest.raises(romcert.SolverError, match=cause):
        opened(queued(command)).step(STATE, NOTHING)


@pytest.mark.parametrize("cause", ["pre-empted. If", "cancelled"])
def test_a_job_that_the_cluster_ends_gives_no_answer(cluster, opened, ask, tmp_path, cause):
    """Although its program writes a result when it is told to stop, and exits with code 0."""
    script = f"trap 'cp in out; exit 0' TERM; touch {tmp_path}/running; sleep 600 & wait"
    call = ask(opened(queued(["sh", "-c", script], cpus=4)))
    until((tmp_path / "running").exists)
    if cause == "cancelled":
        cluster("scancel", *cluster.queue())
    else:
        cluster("sbatch", "--partition=urgent", "--wrap=true")
    with pytest.raises(romcert.SolverUnreachable, match=rf"Slurm job \d+ was {cause}"):
        call.result(60)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (queued(COPY, partition="nowhere"), "(?i)invalid partition"),
        (queued(COPY, memory="1T"), "node configuration"),
        (queued(COPY, options=["--no-such-option"]), "no-such-option"),
        (queued(COPY, options=["--time=5"]), "set `timeout`"),
        (queued(COPY, options=["-p", "urgent"]), "long form"),
        (queued(COPY, folder="$NOT_SET/calls"), "not set"),
    ],
    ids=range(6),
)
def test_a_job_that_could_never_run_is_refused_at_the_start(cluster, opened, text, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        opened(text)
    assert not cluster.queue()


def test_a_machine_without_slurm_says_so(opened, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(romcert.InvalidInput, match=r"sbatch.*where Slurm's commands work"):
        opened(queued(COPY))


def test_a_later_refusal_is_no_fault_of_the_query(cluster, opened):
    solver = opened(queued(COPY))
    cluster.partition("MaxTime=1")
    with pytest.raises(romcert.SolverUnreachable, match=r"never start.*Partition.*`timeout`"):
        solver.step(STATE, NOTHING)
    assert not cluster.queue("PENDING")
    cluster.partition("State=DRAIN")
    with pytest.raises(romcert.SolverUnreachable, match=r"refused the job.*partition"):
        solver.step(STATE, NOTHING)


def test_a_folder_that_the_nodes_do_not_see_is_named(cluster, opened):
    solver = opened(queued(COPY, folder=str(cluster.unshared)))
    with pytest.raises(romcert.SolverUnreachable, match="set `folder`"):
        solver.step(STATE, NOTHING)


def test_calls_wait_their_turn_under_a_limit_on_jobs(cluster, opened, ask, tmp_path, monkeypatch):
    solver = opened(queued(COPY, concurrency=4))
    limit = f"""
        echo Welcome to cluster 7
        if [ $(squeue --noheader | wc -l) -ge 2 ]; then touch {tmp_path}/refused; exit 1; fi"""
    stand_in(monkeypatch, cluster, tmp_path, "sbatch", limit)
    cluster.partition("State=DOWN")
    calls = [ask(solver) for _ in range(4)]
    until((tmp_path / "refused").exists)
    cluster.partition("State=UP")
    for call in calls:
        assert_array_equal(call.result(60), STATE)


def test_a_call_outlasts_a_silent_controller_but_not_for_ever(
    cluster, opened, tmp_path, monkeypatch
):
    solver, count = opened(queued(COPY)), tmp_path / "count"
    silent = f"echo >> {count}; [ $(wc -l < {count}) -ge 3 ] || {{ echo No contact >&2; exit 1; }}"
    stand_in(monkeypatch, cluster, tmp_path, "squeue", silent)
    assert_array_equal(solver.step(STATE, NOTHING), STATE)
    stand_in(monkeypatch, cluster, tmp_path, "squeue", "echo No contact >&2; exit 1")
    monkeypatch.setattr(batch, "SILENCE", 1)
    with pytest.raises(romcert.SolverUnreachable, match=r"silent.*No contact"):
        solver.step(STATE, NOTHING)


def test_a_job_that_slurm_has_forgotten_is_judged_by_its_files(
    cluster, opened, tmp_path, monkeypatch
):
    solver = opened(queued(COPY))
    stand_in(monkeypatch, cluster, tmp_path, "squeue", 'set -- "$@" --states=PD,R,CG')
    assert_array_equal(solver.step(STATE, NOTHING), STATE)


def test_a_killed_worker_leaves_no_job_of_its_own(cluster, lab, tmp_path):
    stranger = cluster("sbatch", "--parsable", "--hold", "--wrap=true").strip()
    (tmp_path / "worker.toml").write_text(queued(SLEEP, concurrency=3, cpus=4, folder="calls"))
    served = lab.worker(tmp_path / "worker.toml")
    for _ in range(3):
        ask_in_background(served.url)
    until(lambda: len(cluster.queue("PENDING")) == 3 and cluster.queue("RUNNING"))
    served.kill()
    assert until(lambda: cluster.queue() == [stranger] and not any((tmp_path / "calls").iterdir()))


@pytest.fixture
def bar(cluster, lab, client, tmp_path):
    """A CalculiX deck behind a worker that uses the cluster."""
    require("ccx")
    (tmp_path / "bar.inp").write_text(BAR)
    (tmp_path / "worker.toml").write_text("""
        kind = "calculix"
        deck = "bar.inp"
        concurrency = 4
        inputs.power = { amplitude = "POWER", range = [0, 10] }
        inputs.air = { amplitude = "AIR", range = [0, 60] }
        [run.slurm]
    """)
    return client.add_solver(lab.worker(tmp_path / "worker.toml").url)


def test_a_calculix_job_goes_through_slurm_to_a_true_bound(cluster, client, bar, tmp_path):
    """One of its batch jobs is lost on the way."""
    cluster.partition("State=DOWN")
    job = client.learn(bar, tolerance=1e-3)
    cluster("scancel", *until(cluster.queue))
    cluster.partition("State=UP")
    model = job.wait(250)
    assert model.certificate.kind == "deterministic"
    assert "step responses" in model.provenance["method"]

    other = BAR.replace("0., 0., 5., 8., 9., 8.", "0., 9., 4., 0., 9., 10.")
    (tmp_path / "hand.inp").write_text(other)
    times = np.arange(2, 17, 2)
    inputs = np.c_[np.interp(times, [0, 4, 9, 13], [9, 0, 10, 1]), 20 + 2 * times]
    truth, run = calculix(tmp_path / "hand.inp")[1], model.predict(inputs)
    assert (np.linalg.norm(truth - run.states()[1:], axis=1) <= run.error_bound[1:]).all()
    assert run.error_bound.max() < 0.01 * np.linalg.norm(truth[-1] - truth[0])


def test_a_waiting_job_says_so_and_cancelling_it_empties_the_queue(cluster, client, bar):
    cluster.partition("State=DOWN")
    job = client.learn(bar, tolerance=1e-3)
    until(lambda: "Slurm's queue: PartitionDown" in (client.job(job.id).notice or ""))
    assert cluster.queue("PENDING")
    job.cancel()
    assert until(lambda: not cluster.queue())


def test_a_job_that_the_cluster_never_starts_fails_with_the_cause(cluster, client, bar):
    cluster.partition("MaxTime=1")
    with pytest.raises(romcert.SolverUnreachable, match=r"never start.*`timeout`"):
        client.learn(bar, tolerance=1e-3).wait(100)
    assert until(lambda: not cluster.queue())


def test_an_openfoam_case_gives_the_same_through_slurm(cluster, example, tmp_path):
    require("scalarTransportFoam")
    here = example("openfoam")
    (tmp_path / "openfoam").rename(tmp_path / "here")
    there = example("openfoam", ("worker.toml", "[inputs]", "[run.slurm]\n[inputs]"))
    known = cluster.queue("all")
    query = here.info.initial_state[None], np.array([[300.0, 350.0]])
    assert_array_equal(there.step(*query), here.step(*query))
    assert there.info.queued
    assert len(until(lambda: {*cluster.queue("COMPLETED")} - {*known})) == 1


def test_slurms_clock():
    clocks = ["0:00", "1:02", "3:00:01", "2-00:00:05", "INVALID"]
    assert [*map(slurm._seconds, clocks)] == [0, 62, 10801, 172805, 0]


@pytest.mark.parametrize("waits", [[0.02, 0.5], [0.5, 0.02]])
def test_the_luck_of_the_queue_does_not_choose_the_route(waits):
    step, waits = rod().step, list(waits)

    def rollout(x, inputs):
        time.sleep(waits.pop(0) if waits else 0.02)
        return chained(step, x, inputs)

    solver = solver_of(
        lambda x, u: rollout(x, u[None])[0], SIZE, rollout=rollout, wrapped=True, queued=True
    )
    model = romcert.learn(solver, horizon=60, input_range=(-1, 1))
    assert "step responses" in model.provenance["method"]
