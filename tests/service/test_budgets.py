"""No request ends the coordinator, or holds up the others."""

import io
import json
import socket
import tracemalloc
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import romcert
from romcert.files import documents
from romcert.learning import validate_job
from romcert_client import Client
from romcert_server.calculators import memory
from romcert_server.calculators.parcels import IN_MEMORY
from tests.support.models import random_model
from tests.support.processes import TOKEN, descendants, is_alive, until
from tests.support.rod import rod

ENDLESS = {"inputs": [[k % 2, 0] for k in range(50_000)], "method": "Radau"}
"""Each jump restarts the integrator, so this takes minutes."""


@pytest.fixture(scope="module")
def tight(shared_lab):
    data = shared_lab.folder / "tight"
    server = shared_lab.coordinator(data, ROMCERT_SLOTS="0", ROMCERT_REQUEST_MEMORY=str(6 * 10**8))
    with Client(server.url, token=TOKEN) as client:
        yield client, psutil.Process(server.popen.pid), data / "transfers"
    server.stop()


def calculators(server):
    return {each.pid for each in server.children()}


def post(client, route, body):
    """A connection on which a request is under way."""
    address, content = httpx.URL(client.transport.url), json.dumps(body).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {TOKEN}\r\n"
    connection = socket.create_connection((address.host, address.port))
    connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
    return connection


@pytest.mark.parametrize("option", ["inputs", "calibration", "validation"])
def test_declared_signals_are_refused_before_one_is_drawn(option):
    many = [{"kind": "step", "steps": 10**7}] * 200
    spec = romcert.JobSpec(**{"inputs": [[0.0, 1.0]], option: many})
    tracemalloc.start()
    try:
        with pytest.raises(romcert.LimitExceeded, match=f"size of {option} in bytes"):
            validate_job(rod().info, spec)
        assert tracemalloc.get_traced_memory()[1] < 8 * 10**7
    finally:
        tracemalloc.stop()


def test_a_small_request_for_much_memory_is_refused_and_the_next_is_served(tight):
    client, _, _ = tight
    stored, inputs = client.add_model(model := random_model()), np.ones((3, 2))
    runs = [{"states": np.zeros((5, 3))}]
    with pytest.raises(romcert.LimitExceeded, match=r"600 MB .ROMCERT_REQUEST_MEMORY"):
        client.learn(snapshots=runs, outputs=sparse_rows(3 * 10**8))
    assert_array_equal(client.predict(stored, inputs).outputs, model.predict(inputs).outputs)
    assert client.jobs() == []


def sparse_rows(count):
    return {"shape": (count, 3), "rows": [0], "columns": [0], "values": [1]}


def test_packed_inputs_are_sized_before_they_are_widened(tight):
    client, _, _ = tight
    route, body = f"/v1/models/{client.add_model(random_model()).id}/predict", io.BytesIO()
    document = np.frombuffer(b'{"inputs": {"array": "inputs"}}', np.uint8)
    np.savez_compressed(body, document=document, inputs=np.zeros((5 * 10**7, 2), np.uint8))
    with pytest.raises(romcert.LimitExceeded, match="number of steps"):
        client.transport.send(
            "POST", route, content=body.getvalue(), headers={"Content-Type": documents.NPZ}
        )


def test_large_bodies_and_replies_pass_whole_and_leave_no_file(tight):
    client, _, transfers = tight
    model = random_model(degree=1)
    inputs = np.random.default_rng(0).random((IN_MEMORY // 5, 2))
    found = client.predict(client.add_model(model), inputs)
    assert_array_equal(found.outputs, model.predict(inputs).outputs)
    job = client.learn(snapshots=[found.reduced], rank=2).cancel()
    assert_array_equal(job.settings()["snapshots"][0]["states"], found.reduced)
    job.delete()
    until(lambda: not any(each.is_file() for each in transfers.iterdir()))


def test_predictions_hold_up_no_other_route_and_stop_when_their_callers_leave(tight):
    client, server, _ = tight
    stored = client.add_model(random_model(degree=1, continuous=True))
    with ExitStack() as callers:
        for _ in range(50):
            callers.enter_context(post(client, f"/v1/models/{stored.id}/predict", ENDLESS))
        until(lambda: len(calculators(server)) >= 2)
        assert client.jobs() == []
        assert client.add_model(random_model()).name == "random"
        before = calculators(server)
        assert len(before) <= 5
    until(lambda: before - calculators(server))
    assert client.predict(stored, np.ones((2, 2))).outputs.shape == (3, 2)


def test_a_prediction_is_ended_when_its_time_is_up_and_calculators_end_with_the_server(lab):
    server = lab.coordinator(ROMCERT_SLOTS="0", ROMCERT_REQUEST_SECONDS="5")
    with Client(server.url, token=TOKEN) as client:
        stored = client.add_model(random_model(degree=1, continuous=True))
        with pytest.raises(romcert.LimitExceeded, match=r"more than 5 s .ROMCERT_REQUEST_SECONDS"):
            client.predict(stored, **ENDLESS)
        assert client.exports(stored)
    (left,) = until(lambda: len(found := descendants(server.popen.pid)) == 1 and found)
    server.kill()
    until(lambda: not is_alive(left))


@pytest.mark.parametrize("text", [rb"\ud800", b"\xed\xa0\x80"])
def test_half_a_character_is_refused_wherever_it_stands(client, text):
    model = documents.to_json(random_model("HALF").to_tree())
    job = b'{"spec": {"snapshots": [{"states": [[0], [1]], "parameters": {"HALF": 1}}]}}'
    for route, body in ("models", model), ("jobs", job), ("solvers", b'{"urls": ["HALF"]}'):
        with pytest.raises(romcert.InvalidInput, match="not Unicode"):
            client.transport.send("POST", f"/v1/{route}", content=body.replace(b"HALF", text))


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "2000"}),
        ("0::/a/b", {"a/memory.max": "2000\n", "a/b/memory.max": "max\n"}),
        ("5:cpu:/x\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "2000"}),
    ],
)
def test_the_memory_of_a_container_or_a_service_is_found(tmp_path, groups, files):
    assert memory.allowed(tmp_path) == psutil.virtual_memory().total
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.allowed(tmp_path) == 2000
