"""Jobs behind a real nginx with TLS. Its idle limit is shortened, and its body limit is its own."""

import time
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.wire import api
from romcert_client import Client, CoordinatorUnreachable
from romcert_server import lines
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker
from romcert_server.uploads import Uploads
from tests.support.foreign import ForeignWorker
from tests.support.processes import TOKEN, Lab
from tests.support.proxy import certify, nginx
from tests.support.rod import INPUT, SIZE, calls, flip, rod

IDLE = 3
OPTIONS = {"inputs": [INPUT[:20]], "rank": 3, "affine": True}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A coordinator and its runner, with nginx's defaults between them, and the authority."""
    with Lab(tmp_path_factory.mktemp("site")) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROMCERT_CA_FILE", certify(lab.folder))
        lines._certificates.cache_clear()
        env = {"ROMCERT_REDIS_URL": lab.redis()[1]}
        lab.direct = lab.coordinator(**env).url
        lab.url, _ = nginx(lab, lab.folder, coordinator=lab.direct, idle=IDLE)
        lab.runner(lab.url, **env)
        yield lab
    lines._certificates.cache_clear()


@pytest.fixture
def client(site):
    with Client(site.url, token=TOKEN) as client:
        yield client


def behind(site, worker, idle=IDLE, **options):
    return nginx(site, site.folder, worker=worker.url, idle=idle, **options)[1]


def assert_is_paid_for_once(model, log, **rod_options):
    wanted = romcert.learn(rod(log=f"{log}.wanted", **rod_options), **OPTIONS)
    assert_allclose(model.predict(INPUT).states(), wanted.predict(INPUT).states(), atol=1e-10)
    found, needed = (Counter(each[2] for each in calls(path)) for path in (log, f"{log}.wanted"))
    compared = model.provenance["stages"].get("comparing replicas and stored answers", 0)
    assert found.total() - compared == needed.total()


def test_a_job_with_60000_states_fits_through_the_default_body_limit(site, client, lab):
    worker = lab.rod(size=60_000, log=(log := lab.folder / "calls"))
    job = client.learn(client.add_solver(behind(site, worker, idle=60)), **OPTIONS)
    assert_is_paid_for_once(job.wait(200), log, size=60_000)
    assert job.attempts == 1


def test_a_step_may_outlast_the_idle_limit(site, client, lab):
    flip(switch := lab.folder / "switch", f"stall for {2 * IDLE}")
    worker = lab.rod(switch=switch, log=(log := lab.folder / "calls"))
    model = client.learn(client.add_solver(behind(site, worker)), **OPTIONS).wait(100)
    assert_is_paid_for_once(model, log)
    assert switch.read_text() == "1"


def test_a_worker_without_pulses_fails_at_once_with_the_setting(site, client):
    with ForeignWorker(lambda _: slow.hang()) as slow:
        job = client.learn(client.add_solver(behind(site, slow)), **OPTIONS)
        with pytest.raises(romcert.SolverUnreachable, match="proxy_read_timeout"):
            job.wait(100)
    assert slow.rows == [1]


def test_batches_shrink_to_the_body_limit_and_a_row_past_it_names_the_setting(site):
    states, inputs = np.random.default_rng(0).random((60, SIZE)), np.ones((60, 1))
    with ForeignWorker() as worker:
        small, tiny = (behind(site, worker, more=f"client_max_body_size {n};") for n in (3000, 99))
        with Pool([RemoteWorker(small, None)]) as pool:
            assert_array_equal(pool.step(states, inputs), rod().step(states, inputs))
        assert sum(worker.rows) == 60
        with (
            Pool([RemoteWorker(tiny, None)]) as pool,
            pytest.raises(romcert.LimitExceeded, match="client_max_body_size"),
        ):
            pool.step(states, inputs)


def test_a_submission_past_the_body_limit_names_the_setting(client):
    with pytest.raises(romcert.LimitExceeded, match="client_max_body_size"):
        client.learn(snapshots=[np.random.default_rng(0).random((200, 1000))])


def test_the_shipped_configuration_takes_large_bodies_and_slow_workers(site):
    with ForeignWorker(lambda call: time.sleep(2 * (call == 1))) as worker:
        urls = nginx(site, site.folder, site.direct, worker.url, more="proxy_read_timeout 1;")
        with Client(urls[0], token=TOKEN) as client:
            signal = np.random.default_rng(0).random((200_000, 1))
            assert client.check(client.add_solver(urls[1]), inputs=[signal]).fit


def test_an_unknown_authority_is_refused_with_the_setting(site, monkeypatch):
    monkeypatch.delenv("ROMCERT_CA_FILE")
    with pytest.raises(CoordinatorUnreachable, match="Set ROMCERT_CA_FILE"):
        Client(site.url, token=TOKEN).transport.send("GET", "/healthz", patience=0)
    monkeypatch.setenv("ROMCERT_CA_FILE", str(site.folder / "server.key"))
    with pytest.raises(romcert.InvalidInput, match="no PEM certificate"):
        Client(site.url, token=TOKEN)


def test_a_certificate_for_another_name_is_refused(site):
    with ForeignWorker() as worker, pytest.raises(romcert.SolverUnreachable, match="mismatch"):
        RemoteWorker(behind(site, worker).replace("localhost", "127.0.0.1"), None).connect()


def test_a_part_may_come_twice_but_not_after_a_gap():
    uploads = Uploads(limit=10)
    for offset, part in (0, b"ab"), (2, b"cd"), (2, b"cd"), (4, b"e"):
        uploads.add("ticket", "model", offset, part)
    assert uploads.take("ticket", "model") == b"abcde"
    with pytest.raises(api.NotFound):
        uploads.add("ticket", "model", 4, b"e")
    with pytest.raises(romcert.LimitExceeded):
        uploads.add("ticket", "model", 0, bytes(11))
