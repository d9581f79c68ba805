"""Jobs over a range of parameters, through real processes."""

import numpy as np
from numpy.testing import assert_allclose

import romcert
from romcert_client import Client
from tests.support import gated, networks
from tests.support.processes import ROOT, TOKEN, run_cli, until

RANGE = {"horizon": 40, "input_range": networks.BOX, "parameters": {"h": (1, 2)}, "coverage": 0.8}
JOBS = {"network": (RANGE, 10), "decay": ({"coverage": 0.8}, 20)}
"""The options, and the call at which the service is killed."""
PAID = {"network": 8 * 40 + 30, "decay": 19}
"""The steps before that call: two corners and a sweep."""


def test_a_parametric_and_a_steady_job_resume_after_a_kill(lab):
    server, logs = lab.coordinator(ROMCERT_SLOTS="2"), {n: lab.folder / n for n in JOBS}
    workers = {
        name: lab.made_by(f"{ROOT}/tests/support/gated.py:{name}", log=logs[name], stop=stop)
        for name, (_, stop) in JOBS.items()
    }

    def calls(name):
        return logs[name].read_text().split() if logs[name].exists() else []

    with Client(server.url, token=TOKEN) as client:
        jobs = {n: client.learn(client.add_solver(workers[n].url), **JOBS[n][0]) for n in JOBS}
        until(lambda: all(len(calls(name)) == stop for name, (_, stop) in JOBS.items()), 300)
        until(lambda: all(jobs[name].refresh().steps >= steps for name, steps in PAID.items()))
        server.kill()
        for log in logs.values():
            log.with_suffix(".open").touch()
        server.start().wait()
        found = {name: job.wait() for name, job in jobs.items()}
        assert all(job.refresh().attempts >= 2 for job in jobs.values())

    for name, (options, _) in JOBS.items():
        whole = lab.folder / f"{name}-whole"
        wanted = romcert.learn(getattr(gated, name)(whole), **options)
        needed = whole.read_text().split()
        assert set(calls(name)) == set(needed)
        # One call was under way. Three solves check the solver at the resume, and at the end.
        assert len(calls(name)) - len(needed) <= 1 + 6 * (name == "decay")
        asked = (
            {"parameters": {"rate": 3}}
            if name == "decay"
            else {"inputs": np.ones((40, 2)), "parameters": {"h": 1.3}}
        )
        ours, theirs = (each.predict(**asked) for each in (found[name], wanted))
        assert_allclose(ours.states(), theirs.states(), atol=1e-9)
        assert_allclose(ours.error_bound, theirs.error_bound, rtol=1e-4)


def test_a_design_is_certified_from_the_command_line(client, coordinator, lab):
    worker, stored = lab.made_by(f"{ROOT}/tests/support/networks.py:served"), lab.folder / "m.npz"
    remote = client.add_solver(worker.url)
    (model := client.learn(remote, **RANGE).wait()).save(stored)
    access = {"ROMCERT_URL": coordinator.url, "ROMCERT_TOKEN": TOKEN}
    done = run_cli("certify", stored, worker.url, "-p", "h=2", **access)
    assert done.returncode == 0, done.stderr
    assert client.job(done.stdout.split()[1]).reused >= 3 * 40  # the corner's step responses

    chosen = romcert.load(lab.folder / "m-certified.npz")
    assert (model.certificate.kind, chosen.certificate.kind) == ("statistical", "deterministic")
    run = networks.run_of(networks.network(0), digits=7)
    assert networks.worst_ratio(chosen, run, {"h": 2}, np.random.default_rng(0)) <= 1
