import io
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import romcert
from romcert.files import documents
from romcert.wire import api
from romcert_client import Client
from romcert_server.store import Store
from romcert_server.store.database import Database
from tests.support.processes import ROMCERT, ROOT, TOKEN, run_cli, until
from tests.support.programs import require, require_root
from tests.support.rod import INPUT, calls, rod


def test_wait_outlasts_a_restart_of_the_coordinator(lab):
    worker, server = lab.rod(), lab.coordinator()
    with Client(server.url, token=TOKEN) as client, ThreadPoolExecutor() as threads:
        with lab.slowed(0.05):
            job = client.learn(client.add_solver(worker.url), inputs=[INPUT], rank=3)
            waiting = threads.submit(job.wait, 200)
            until(lambda: client.job(job.id).steps > 20)
            server.stop()
        server.start()
        assert waiting.result().rank == 3
        assert (job.attempts, job.reused >= 20) == (2, True)


def test_a_stopping_runner_does_not_take_back_its_own_jobs(lab):
    worker, server = lab.rod(seconds=1), lab.coordinator(ROMCERT_SLOTS="8")
    with Client(server.url, token=TOKEN) as client:
        job = client.learn(client.add_solver(worker.url), inputs=[INPUT], rank=3)
        until(lambda: job.refresh().steps)
    server.stop()
    assert server.log.count("attempt began") == 1


def test_a_pause_of_the_coordinator_costs_no_lease(lab):
    worker, server = lab.rod(), lab.coordinator(ROMCERT_LEASE="4")
    with Client(server.url, token=TOKEN) as client:
        with lab.slowed(0.05):
            job = client.learn(client.add_solver(worker.url), inputs=[INPUT], rank=3, affine=True)
            before = until(lambda: job.refresh().steps)
            server.popen.send_signal(signal.SIGSTOP)
            time.sleep(5)
            server.popen.send_signal(signal.SIGCONT)
            until(lambda: job.refresh().steps > before + 50)
        assert (job.wait().rank, job.attempts) == (3, 1)


def test_a_job_whose_attempts_get_nowhere_fails(tmp_path):
    jobs = Store(tmp_path, 0).jobs
    job, tickets = jobs.add("learn", None, "doomed", io.BytesIO(), None, "", lambda: None), []
    while queued := jobs.tickets("queued"):
        tickets += queued
        jobs.claim(queued[0], "runner")
        with pytest.raises(api.Conflict):
            jobs.claim(queued[0], "another runner")
        jobs.release(queued[0], "It crashed.", max_attempts=3)
    assert "3 attempts in a row" in jobs.get(job.id).error.detail
    with pytest.raises(api.Conflict):
        jobs.report(tickets[0], steps=1)


def test_migrations_run_once_and_a_newer_store_is_refused(tmp_path):
    first = "CREATE TABLE t (a); INSERT INTO t VALUES (1)"
    Database(tmp_path / "db", [first])
    assert Database(tmp_path / "db", [first, "ALTER TABLE t ADD b DEFAULT 2"]).rows(
        "SELECT * FROM t"
    ) == [(1, 2)]
    with pytest.raises(romcert.InvalidInput, match="newer romcert"):
        Database(tmp_path / "db", [first])


def test_a_backup_of_a_running_coordinator_opens_whole(lab, heat_worker):
    server = lab.coordinator(data=lab.folder / "data")
    with Client(server.url, token=TOKEN) as client:
        model = (
            job := client.learn(client.add_solver(heat_worker.url), inputs=[INPUT], rank=2)
        ).wait()
    assert (
        "Another coordinator" in run_cli("serve", "--port", 0, "--data", lab.folder / "data").stderr
    )
    assert run_cli("backup", lab.folder / "copy", "--data", lab.folder / "data").returncode == 0
    with Client(lab.coordinator(data=lab.folder / "copy").url, token=TOKEN) as client:
        assert np.array_equal(client.job(job.id).wait().basis, model.basis)


@contextmanager
def namespaces():
    """Three machines on one private network. The coordinator's holds the bridge."""
    require_root("creating network namespaces")
    names = {role: f"romcert-{os.getpid()}-{role}" for role in ("coordinator", "runner", "worker")}

    def ip(role, *words):
        subprocess.run([require("ip"), "-n", names[role], *words], check=True)

    try:
        for name in names.values():
            subprocess.run([require("ip"), "netns", "add", name], check=True)
        ip("coordinator", "link", "add", "net", "type", "bridge")
        for number, role in enumerate(names, 1):
            if role != "coordinator":
                ip(
                    "coordinator",
                    "link",
                    "add",
                    role,
                    "type",
                    "veth",
                    "peer",
                    "name",
                    "net",
                    "netns",
                    names[role],
                )
                ip("coordinator", "link", "set", role, "master", "net", "up")
            ip(role, "address", "add", f"10.77.0.{number}/24", "dev", "net")
            ip(role, "link", "set", "net", "up")
            ip(role, "link", "set", "lo", "up")
        yield {role: ["ip", "netns", "exec", name] for role, name in names.items()}, ip
    finally:
        for name in names.values():
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_a_cut_link_between_machines_only_delays_a_job(lab):
    with namespaces() as (on, ip):
        url, log = "http://10.77.0.1:8600", lab.folder / "calls"
        env = {
            "ROMCERT_TOKEN": TOKEN,
            "ROMCERT_URL": url,
            "ROMCERT_LEASE": "4",
            "ROMCERT_WORKER_TOKEN": "hush",
        }
        env["ROMCERT_REDIS_URL"] = "redis://:secret@10.77.0.1:6379/0"
        redis = [
            require("redis-server"),
            "--bind",
            "10.77.0.1",
            "--save",
            "",
            "--requirepass",
            "secret",
        ]
        lab.start([*on["coordinator"], *redis], "Ready to accept").wait()
        (lab.folder / "rod.toml").write_text(
            f'kind = "python"\nfunction = "{ROOT}/tests/support/rod.py:rod"\n'
            f'arguments = {{ brake = "{lab.brake}", log = "{log}" }}'
        )
        for process in [
            lab.start([*on["coordinator"], *ROMCERT, "serve", "--host", "10.77.0.1"], **env),
            lab.start(
                [*on["worker"], *ROMCERT, "worker", lab.folder / "rod.toml", "--host", "10.77.0.3"],
                **env,
            ),
            lab.start([*on["runner"], *ROMCERT, "runner"], "Running", **env),
        ]:
            process.wait()
        (lab.folder / "job.toml").write_text(
            'solver = "http://10.77.0.3:9001"\nhorizon = 60\ninput_range = [-1, 1]\nrank = 4'
        )
        with lab.slowed(0.05):
            learning = lab.start(
                [*on["coordinator"], *ROMCERT, "learn", lab.folder / "job.toml"], **env
            )
            for role, after, seconds in ("worker", 15, 2), ("runner", 40, 6):
                until(lambda after=after: len(calls(log)) > after)
                ip("coordinator", "link", "set", role, "down")
                time.sleep(seconds)
                ip("coordinator", "link", "set", role, "up")
            before = len(calls(log))
            until(lambda: len(calls(log)) > before + 50)
        assert learning.popen.wait(120) == 0, learning.log
    model = romcert.load(lab.folder / "job.npz")
    assert romcert.verify(model, rod(), seed=0).passed
    assert len(calls(log)) <= model.provenance["steps"] + 25


def test_a_store_of_version_1_still_opens_whole(tmp_path):
    store = Store(shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "data"), 10**6)
    (job,) = store.jobs.page(9, 0)
    spec = documents.from_npz(store.jobs.spec_path(job.id).read_bytes())
    assert (job.name, job.state, spec["rank"]) == ("kept", "succeeded", 2)
    info, arrays = store.solvers.stored_info(job.solver)
    assert info.joined(documents.from_npz(arrays)).state_size == 3
    assert store.answers.listing(job.solver, job.id)
    assert romcert.verify(romcert.load(store.models.path(job.model)), rod(size=3), seed=0).passed
