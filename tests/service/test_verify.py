"""One prediction is audited through the service, and from the command line."""

import numpy as np
import pytest

import romcert
from romcert.wire import api
from tests.support.processes import run_cli
from tests.support.rod import INPUT, SIZE, calls, flip, rod


@pytest.fixture(scope="module")
def model():
    return romcert.learn(rod(), inputs=[INPUT], rank=5)


def test_a_sample_is_spread_over_the_replicas_and_never_stored(client, lab, model, tmp_path):
    logs = [tmp_path / name for name in "ab"]
    remote = client.add_solver([lab.rod(log=log, seconds=0.1, version="1").url for log in logs])
    stored = client.add_model(model)
    first = client.verify(stored, remote, -INPUT)
    assert (first.kind, first.model, first.result["passed"]) == ("verify", None, True)
    assert len(first.result["sampled"]) == 32
    assert first.text == repr(romcert.verify(model, rod(), -INPUT, sample=32))
    assert min(len(calls(log)) for log in logs) >= 8
    assert 32 <= first.steps == sum(len(calls(log)) for log in logs) <= 34
    assert client.verify(stored.id, remote, -INPUT, sample=4).reused == 0


@pytest.mark.parametrize("sample", [8, None])
def test_an_audit_gives_its_verdict_on_a_changed_solver(client, lab, model, tmp_path, sample):
    flip(switch := tmp_path / "switch", "1")
    remote, stored = client.add_solver(lab.rod(switch=switch).url), client.add_model(model)
    assert client.verify(stored, remote, sample=sample, seed=0).result["passed"]
    flip(switch, "0.8")
    found = client.verify(stored, remote, INPUT, sample=sample, initial_state=0.0)
    assert (found.state, found.result["passed"]) == ("succeeded", False)
    assert "FAILS" in found.text


def test_a_wrong_audit_is_refused_by_name(client, heat_worker, model):
    remote, stored = client.add_solver(heat_worker.url), client.add_model(model)
    with pytest.raises(api.NotFound, match="no model"):
        client.verify("missing", remote, INPUT)
    for cause, arguments, options in [
        ("add_model", (model, remote, INPUT), {}),
        (r"expected \(steps, 1\)", (stored, remote, np.ones((5, 2))), {}),
        ("sample", (stored, remote, INPUT), {"sample": 0}),
        ("rank: there is no such option", (stored, remote, INPUT), {"rank": 3}),
        ("takes a `solver`", (stored, None, INPUT), {}),
        ("another solver", (stored, remote, INPUT), {}),
    ]:
        with pytest.raises(romcert.InvalidInput, match=cause):
            client.verify(*arguments, **options)
    with pytest.raises(romcert.InvalidInput, match="only a `verify` job"):
        client.transport.send("POST", "/v1/jobs", json={"audit": {"model": stored.id}})


def test_the_command_audits_a_sample_from_the_given_state(lab, tmp_path):
    start, log = np.linspace(0.2, 0, SIZE), tmp_path / "calls"
    model = romcert.learn(rod(), inputs=[INPUT], initial_state=start, rank=5)
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "u.npy", INPUT)
    np.save(tmp_path / "start.npy", start)

    def verify(worker, state):
        options = "--inputs", "u.npy", "--sample", 6, "--initial-state", state
        return run_cli("verify", "model.npz", worker.url, *options, cwd=tmp_path)

    passed = verify(worker := lab.rod(log=log), "start.npy")
    assert (passed.returncode, len(calls(log))) == (0, 6), passed.stderr
    assert verify(worker, 1e6).returncode == 1  # out of scope, so there is no bound to audit
    failed = verify(lab.rod(cubic=0.05), "start.npy")
    assert (failed.returncode, "FAILS" in failed.stdout) == (1, True)
