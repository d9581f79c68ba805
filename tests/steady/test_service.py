"""Steady solvers behind workers, through a coordinator, Redis and a runner."""

import sys
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert_client import Client
from romcert_server import conformance
from romcert_server.remote import RemoteWorker
from romcert_solvers.dry_run import dry_run
from romcert_solvers.loading import open_solver
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.steady import fin_temperatures

PROGRAM = """import math
rate = float(open("deck").read())
values = (f"{math.exp(-rate * i / 4):.9e}" for i in range(5))
print("RESULT", *values, sep="\\n", file=open("out", "w"))
"""
WORKER = f"""kind = "command"
parameters = {{ rate = [0.1, 10] }}
templates = {{ deck = "deck.template" }}
run = {{ files = ["decay.py"], command = ['{sys.executable}', "-S", "decay.py"] }}
[[fields]]
name = "c"
size = 5
read = {{ path = "out", anchor = "RESULT" }}
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "decay.py").write_text(PROGRAM)
    (tmp_path / "deck.template").write_text("<< rate >>")
    (tmp_path / "worker.toml").write_text(WORKER)
    return tmp_path / "worker.toml"


def test_a_program_with_no_dt_is_learned_from_a_job_file(program, lab, coordinator):
    worker, folder = lab.worker(program), program.parent
    reply = httpx.post(f"{worker.url}/v1/solve", json={"parameters": {"rate": 4}}).json()
    assert_allclose(reply["states"], [np.exp(-np.arange(5))], rtol=1e-8)
    step = httpx.post(f"{worker.url}/v1/step", json={})
    assert (step.status_code, "use `solve`" in step.text) == (404, True)
    assert conformance.check([RemoteWorker(worker.url, None)], romcert.JobSpec()).fit

    (folder / "job.toml").write_text(f'solver = "{worker.url}"\ncoverage = 0.8')
    access = {"ROMCERT_URL": coordinator.url, "ROMCERT_TOKEN": TOKEN}
    done = run_cli("learn", folder / "job.toml", **access)
    assert done.returncode == 0, done.stderr
    run = romcert.load(folder / "job.npz").predict(parameters={"rate": 4})
    assert np.linalg.norm(run.states()[-1] - np.exp(-np.arange(5))) <= run.error_bound[-1] < 2e-3


@pytest.mark.parametrize(
    ("options", "template", "message"),
    [
        ({"input_size": 1}, "<< rate >>", "`input_size` needs a `dt`"),
        ({}, "<< rate >> << u[0] >>", "uses 'u', which is none of: .*rate"),
        ({}, "1", "No template passes 'rate'"),
        ({"dt": 1, "input_size": 1}, "<< rate >> << u[0] >>", "If it is steady, leave out `dt`"),
    ],
)
def test_a_worker_file_that_mixes_time_in_is_refused(program, options, template, message):
    (program.parent / "deck.template").write_text(template)
    with ExitStack() as resources, pytest.raises(romcert.InvalidInput, match=message):
        open_solver(program, options, resources)


def test_a_plain_function_with_only_a_size_is_steady():
    target = f"{ROOT}/tests/support/steady.py:fin_temperatures"
    options, shown = {"state_size": 400, "parameters": dict.fromkeys("khq", (1, 3))}, []
    dry_run(open_solver(target, options, ExitStack()), shown.append)
    assert shown[0].startswith("One solve")
    assert f"to {fin_temperatures(2, 2, 2).max():g}" in shown[1]


def test_replicas_share_a_job_and_the_next_job_reuses_its_solves(lab):
    _, redis = lab.redis()
    server = lab.coordinator(ROMCERT_REDIS_URL=redis, ROMCERT_SLOTS="0")
    logs = [lab.folder / f"solves-{index}" for index in range(2)]
    workers = [lab.made_by(f"{ROOT}/tests/support/steady.py:logged_fin", log=log) for log in logs]
    lab.runner(server.url, ROMCERT_REDIS_URL=redis)
    with Client(server.url, token=TOKEN) as client:
        solver = client.add_solver([each.url for each in workers])
        first = client.learn(solver, parameters={"h": 30})
        model = first.wait()
        paid = [len(log.read_text()) for log in logs]
        assert min(paid) >= 10
        assert sum(paid) == model.provenance["steps"]

        client.learn(solver, parameters={"h": 30}).wait()
        sampled = model.provenance["stages"]["sampling the range"]
        assert sum(len(log.read_text()) for log in logs) <= 2 * sum(paid) - sampled + 10

        stored = client.models()[0]
        run = client.predict(stored, parameters={"k": [25, 300], "q": 7}, states=True)
        truth = [fin_temperatures(k, 30, 7) for k in (25, 300)]
        assert (np.linalg.norm(run.states[:, -1] - truth, axis=1) <= run.error_bound[:, -1]).all()
        audit = client.verify(stored, solver, seed=0).result
        assert (audit["passed"], len(audit["error"])) == (True, 32)
