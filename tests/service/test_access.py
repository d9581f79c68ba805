import json
import re
import stat

import httpx
import pytest

import romcert
from romcert.wire import api
from romcert_client import Client
from romcert_server import policy
from tests.support.processes import TOKEN, run_cli
from tests.support.rod import INPUT


def test_every_route_but_the_health_check_needs_the_token(coordinator):
    with httpx.Client(base_url=coordinator.url) as http:
        assert http.get("/healthz").status_code == 200
        paths = http.get("/openapi.json", auth=("", TOKEN)).json()["paths"]
        routes = [
            (verb, path) for path, verbs in paths.items() for verb in verbs if path != "/healthz"
        ]
        for verb, path in [
            *routes,
            ("get", "/docs"),
            ("get", "/openapi.json"),
            ("post", "/v1/attempts/x/claim"),
        ]:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                reply = http.request(verb, re.sub(r"{\w+}", "x", path), headers=headers)
                assert (reply.status_code, reply.headers["content-type"]) == (
                    401,
                    "application/problem+json",
                )
        assert "POST /v1/jobs" in http.get("/docs", auth=("", TOKEN)).text


def test_a_read_only_token_may_only_fetch_and_predict(coordinator, client, heat_model, heat_worker):
    record = client.add_model(heat_model)
    with Client(coordinator.url, token="reader") as reader:
        assert reader.model(record).rank == 6
        assert reader.predict(record, INPUT).outputs.shape == (61, 2)
        for write in (
            lambda: reader.delete_model(record),
            lambda: reader.add_solver(heat_worker.url),
            lambda: reader.learn("abc", inputs=[INPUT]),
        ):
            with pytest.raises(api.Forbidden):
                write()


def test_a_generated_token_is_private_and_found_by_the_local_cli(lab):
    server = lab.coordinator(data=lab.folder / "data", ROMCERT_TOKEN="").wait()
    token = lab.folder / "data" / "token"
    assert stat.S_IMODE(token.stat().st_mode) == 0o600
    assert run_cli("jobs", ROMCERT_HOME=str(lab.folder / "home")).stdout.startswith("id")
    assert "token" in run_cli("jobs", "--url", server.url).stderr
    assert token.read_text() not in server.log


def test_a_workers_token_appears_nowhere(coordinator, client, lab):
    secret = "worker-secret-123"
    url = lab.worker("romcert_solvers.examples:heat", ROMCERT_WORKER_TOKEN=secret).url
    with pytest.raises(romcert.SolverError, match="needs its token"):
        client.add_solver(url)
    job = client.learn(client.add_solver(url, token=secret), inputs=[INPUT], rank=2)
    job.wait()
    routes = [
        "solvers",
        "jobs",
        "models",
        f"jobs/{job.id}/spec",
        f"models/{job.model}/file",
        f"models/{job.model}/page",
    ]
    texts = [
        coordinator.log,
        *(client.transport.send("GET", f"/v1/{route}").text for route in routes),
    ]
    assert not any(secret in text for text in texts)
    events = [json.loads(line) for line in coordinator.log.splitlines() if job.id in line]
    assert events[0]["event"] in ("job submitted", "attempt began")


def test_a_worker_off_loopback_needs_a_token():
    done = run_cli("worker", "romcert_solvers.examples:heat", "--host", "0.0.0.0")
    assert (done.returncode, "needs a token" in done.stderr) == (1, True)


def permitted(url, allowed=(), addresses=("10.0.0.5",)):
    """The policy alone: nothing is looked up, and nothing is connected to."""
    return policy.permitted_addresses(policy.parse(url), allowed, lambda _: list(addresses))


@pytest.mark.parametrize(
    "url",
    [
        "ftp://a",
        "file:///etc",
        "a:9001",
        "http://",
        "http://u:p@a",
        "http://a?x=1",
        "http://a:99999",
    ],
)
def test_the_policy_refuses_other_urls(url):
    with pytest.raises(romcert.InvalidInput, match="URL"):
        permitted(url)


@pytest.mark.parametrize(
    "address", ["169.254.0.7", "fe80::1", "::ffff:169.254.0.7", "0.0.0.0", "224.0.0.1"]
)
def test_the_policy_refuses_link_local_addresses_behind_any_name(address):
    with pytest.raises(romcert.InvalidInput, match="link-local"):
        permitted("http://solver", ["solver"], ["10.0.0.5", address])


def test_the_allow_list_takes_names_and_networks():
    assert (
        permitted("https://a.lab.test", ["*.lab.test"])
        == permitted("http://b", ["10.0.0.0/24"])
        == ["10.0.0.5"]
    )
    for allowed in (["*.lab.test"], ["10.1.0.0/16"]):
        with pytest.raises(romcert.InvalidInput, match="ROMCERT_ALLOWED_WORKERS"):
            permitted("http://lab.test.other", allowed)
