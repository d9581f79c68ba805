import time

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.wire import api
from romcert_client import Client
from romcert_server.attempt.courier import LONGEST_DELAY
from romcert_server.calls import BATCH_SECONDS
from tests.support.processes import TOKEN, free_port, run_cli, until
from tests.support.rod import INPUT, calls, rod

# With a rollout, a busy machine could make single steps look slow, and send the job to whole runs.
BURGERS_BY_STEPS = """
import romcert
from romcert_solvers.examples import burgers
whole = burgers().solver
solver = romcert.FunctionSolver(
    lambda x, u, **values: whole.step(x, u, values), batched=True,
    state_size=128, input_size=1, dt=whole.info.dt, parameters=whole.info.parameters)
"""


def test_a_job_gives_the_model_that_learning_in_process_gives(client, heat_worker, heat):
    options = {
        "inputs": heat.training_inputs,
        "rank": 8,
        "route": "reprojection",  # or a busy machine could make the worker's steps look slow
        "norm": heat.system.E,
        "outputs": np.ones(133),
    }
    seen, job = [], client.learn(client.add_solver(heat_worker.url), name="warm", **options)
    model = client.job(job.id).wait(progress=seen.append)
    local = romcert.learn(heat.solver, **options).predict(heat.test_input)
    assert_allclose(model.predict(heat.test_input).states(), local.states(), atol=1e-9)
    assert (model.name, seen[-1].state, seen[-1].steps) == (
        "warm",
        "succeeded",
        model.provenance["steps"],
    )
    assert client.solver(job.solver).checks["fit"]

    id, longer = job.refresh().model, np.vstack([heat.test_input] * 2)
    remote = client.predict(id, longer, states=True)
    assert_allclose(remote.states, model.predict(longer).states(), atol=1e-12)
    route = f"/v1/models/{id}"
    as_json = client.transport.send(
        "POST", f"{route}/predict", json={"inputs": longer.tolist()}
    ).json()
    assert_array_equal(np.array(as_json["error_bound"], float), remote.error_bound)
    assert as_json["error_bound"][-1] == "Infinity"
    assert_array_equal(
        romcert.load(client.transport.send("GET", f"{route}/file").content).basis, model.basis
    )

    assert id in [each.id for each in client.models()]
    client.delete_model(id)
    with pytest.raises(api.NotFound):
        client.model(id)


def test_a_nonlinear_parametric_job_runs_through_the_service(client, lab):
    (lab.folder / "steps.py").write_text(BURGERS_BY_STEPS)
    remote = client.add_solver(lab.worker(f"{lab.folder}/steps.py:solver").url)
    family = {"kind": "random", "steps": 300, "offset": 1, "max_frequency": 50}
    options = {"inputs": [family], "rank": 5, "parameters": {"mu": (0.1, 1)}}
    assert client.plan(remote, **options).certificate == "statistical"
    model = client.learn(remote, **options).wait()
    assert (model.certificate.kind, model.provenance["exact"]) == ("statistical", True)


def test_snapshots_need_no_solver(client):
    inputs = np.random.default_rng(0).uniform(-1, 1, (50, 1))
    states = np.vstack([[0], np.convolve(inputs[:, 0], 0.5 ** np.arange(50))[:50, None]])
    model = client.learn(snapshots=[{"states": states, "inputs": inputs}], rank=1, degree=1).wait()
    assert_allclose(model.operators.linear, 0.5, atol=1e-8)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "ZeroDivisionError: the mesh has collapsed"),
        ("nan", "NaN"),
        ("shape", r"shape \(39,\)"),
    ],
)
def test_a_solvers_fault_is_named_in_the_sdk_the_record_and_the_cli(
    client, coordinator, lab, tmp_path, fault, cause
):
    (switch := tmp_path / "switch").write_text(fault)
    job = client.learn(client.add_solver(url := lab.rod(switch=switch).url), inputs=[INPUT], rank=3)
    with pytest.raises(romcert.SolverError, match=cause) as raised:
        job.wait()
    assert (job.state, job.error.detail) == ("failed", str(raised.value))
    (tmp_path / "job.toml").write_text(f'solver = "{url}"\nhorizon = 9\ninput_range = [0, 1]')
    done = run_cli("learn", tmp_path / "job.toml", "--url", coordinator.url, "--token", TOKEN)
    assert done.returncode == 1
    assert str(raised.value) in done.stderr

    switch.write_text("1")
    assert job.retry().wait().rank == 3


def test_an_unreachable_worker_is_named(client, lab):
    with pytest.raises(romcert.SolverUnreachable, match="unreachable"):
        client.add_solver(f"http://127.0.0.1:{free_port()}")
    remote = client.add_solver(url := (worker := lab.rod()).url)
    worker.kill()
    with pytest.raises(romcert.SolverUnreachable, match=url):
        client.learn(remote, inputs=[INPUT]).wait()


def test_a_bad_job_is_refused_at_submission(client, heat_worker):
    remote = client.add_solver(heat_worker.url)
    with pytest.raises(romcert.InvalidInput, match=r"expected \(steps, 1\)"):
        client.learn(remote, inputs=[np.ones((5, 3))])
    with pytest.raises(romcert.InvalidInput, match="continuous"):
        client.learn(remote, inputs=[INPUT], continuous=True, lag=2)
    with pytest.raises(romcert.InvalidInput, match="real numbers"):
        client.transport.send("POST", "/v1/jobs", json={"spec": {"snapshots": ["/etc/hostname"]}})


def test_the_same_key_gives_the_same_job(client, heat_worker):
    remote = client.add_solver(heat_worker.url)
    first = client.learn(remote, key="once", inputs=[INPUT], rank=2)
    assert client.learn(remote, key="once", inputs=[INPUT], rank=2).id == first.id
    with pytest.raises(api.Conflict):
        client.learn(remote, key="once", inputs=[INPUT], rank=3)


def test_cancelling_stops_the_calls_and_a_retry_keeps_the_answers(client, lab, tmp_path):
    log = tmp_path / "calls"
    remote = client.add_solver(lab.rod(log=log).url)
    with lab.slowed(0.07):
        job = client.learn(remote, inputs=[INPUT], rank=4, affine=True)
        until(lambda: job.refresh().steps > 30)
        with pytest.raises(TimeoutError):
            job.wait(0)
        job.cancel()
        before = len(calls(log))
        with pytest.raises(api.JobCancelled):
            job.wait()
        until(lambda: time.time() - calls(log)[-1][0] > 1.5)
    # However busy the machine: the batch under way, and those that start within LONGEST_DELAY.
    assert 0.07 * (len(calls(log)) - before) <= 2 * BATCH_SECONDS + LONGEST_DELAY
    model = job.retry().wait()
    assert job.reused >= 30
    wanted = romcert.learn(rod(), inputs=[INPUT], rank=4, affine=True).predict(INPUT).states()
    assert_allclose(model.predict(INPUT).states(), wanted, atol=1e-10)


def test_a_full_queue_and_a_large_body_are_refused_by_name(lab, heat_worker):
    url = lab.coordinator(ROMCERT_SLOTS="0", ROMCERT_MAX_QUEUE="2", ROMCERT_MAX_BODY="100000").url
    with Client(url, token=TOKEN) as client:
        remote = client.add_solver(heat_worker.url)
        with pytest.raises(romcert.LimitExceeded, match="body's size"):
            client.learn(remote, inputs=[np.ones(20_000)])
        jobs = [client.learn(remote, inputs=[INPUT]) for _ in range(2)]
        with pytest.raises(api.QueueFull, match="queue length"):
            client.learn(remote, inputs=[INPUT])
        with pytest.raises(api.Conflict):
            client.delete_solver(remote)
        jobs[0].cancel().delete()
        assert [job.id for job in client.jobs()] == [jobs[1].id]
        metrics = httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
        assert 'romcert_jobs{state="queued"} 1.0' in metrics
