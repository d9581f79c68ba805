import http.server
import io
import json
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import romcert
from romcert_client import Client
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from tests.support.processes import TOKEN


def test_json_binary_and_rollout_agree_with_the_matrices(heat_worker, heat):
    rng, url = np.random.default_rng(0), heat_worker.url
    states, inputs = rng.random((3, 133)), rng.random((3, 1))
    wanted = states @ heat.A.T + inputs @ heat.B.T
    body = {"states": states.tolist(), "inputs": inputs.tolist(), "parameters": {}}
    assert_allclose(httpx.post(f"{url}/v1/step", json=body).json()["states"], wanted, atol=1e-13)

    stream = io.BytesIO()
    np.save(stream, states)
    np.save(stream, inputs)
    reply = httpx.post(
        f"{url}/v1/step", content=stream.getvalue(), headers={"Content-Type": "application/x-npy"}
    )
    assert_allclose(np.load(io.BytesIO(reply.content)), wanted, atol=1e-13)

    run = {"state": body["states"][0], "inputs": body["inputs"]}
    for route in ("rollout", "chain"):
        second = httpx.post(f"{url}/v1/{route}", json=run).json()["states"][1]
        assert_allclose(second, heat.A @ wanted[0] + heat.B @ inputs[1], atol=1e-13)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"states": [[1]], "inputs": [[1]]}', "shape (1, 1)"),
        ('{"states": [[NaN]], "inputs": []}', "NaN"),
        ("{", "JSON"),
    ],
)
def test_a_bad_request_gets_problem_details(heat_worker, content, cause):
    reply = httpx.post(f"{heat_worker.url}/v1/step", content=content)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert cause in reply.json()["detail"]


def test_a_web_page_cannot_use_a_worker_without_a_token(heat_worker):
    url = heat_worker.url
    assert httpx.get(f"{url}/v1/info", headers={"Host": "rebound.test"}).status_code == 403
    assert (
        httpx.post(
            f"{url}/v1/step", content="{}", headers={"Origin": "http://site.test"}
        ).status_code
        == 403
    )


@contextmanager
def mock_worker(status, body, **headers):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, json.dumps({"protocol": 1, "state_size": 2, "input_size": 1, "dt": 1}))

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(status, body, **headers)

        def reply(self, status, text, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, '{"states": [[1, 2, 3]]}', "shape"),
        (200, '{"states": [[1, NaN]]}', "NaN"),
        (200, '{"states": [[1, null]]}', "real numbers"),
        (200, "<html>", "no `states`"),
        (200, " " * 100_000, "longer than was asked"),
        (307, "", "no redirect"),
        (500, "Authorization: Bearer hush", r"Bearer \[token\]"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_reply_is_an_error_that_names_it(status, body, cause, monkeypatch):
    monkeypatch.setattr("romcert.retrying.FIRST_PAUSE", 0)
    with (
        mock_worker(status, body, Location="/elsewhere") as url,
        Pool([RemoteWorker(url, "hush")]) as pool,
        pytest.raises(romcert.SolverError, match=cause),
    ):
        pool.step(np.zeros((1, 2)), np.zeros((1, 1)))


@pytest.mark.parametrize("api", ["worker", "coordinator"])
def test_schemathesis_finds_no_server_error(api, heat_worker, lab, heat_model):
    """The allow-list keeps the coordinator from calling any of the generated URLs."""
    url, headers, known = heat_worker.url, {"Authorization": f"Bearer {TOKEN}"}, {}
    if api == "coordinator":
        url = lab.coordinator(ROMCERT_SLOTS="0", ROMCERT_ALLOWED_WORKERS="nowhere.invalid").url
        with Client(url, token=TOKEN) as client:
            known = {"models": client.add_model(heat_model).id}
    schema = schemathesis.openapi.from_url(f"{url}/openapi.json", headers=headers)
    schema.config.generation.update(modes=list(schemathesis.GenerationMode))
    for operation in (each.ok() for each in schema.get_all_operations()):
        modes = (
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @settings(max_examples=25)
        @given(st.one_of(*modes))
        def no_server_error(case):
            if case.method.upper() == "POST" and case.path.startswith("/v1/models/{id}/"):
                case.path_parameters["id"] = known["models"]
                if isinstance(case.body, dict) and isinstance(case.body.get("horizon"), int):
                    case.body["horizon"] %= 100  # a long one is valid, and only slow
            assert case.call(headers=headers, timeout=100).status_code < 500

        no_server_error()
