"""Secrets and data where users share a machine, and machines share a home."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest

import romcert
from romcert.wire import local, presence
from romcert.wire.presence import Machine
from romcert_server.settings import Settings
from romcert_server.sharing import on_one_machine
from tests.support.processes import ROMCERT, descendants, run_cli
from tests.support.programs import require_root

HERE, URL = Machine("login1", "boot-1", "7"), "http://127.0.0.1:8600"


@pytest.fixture
def become(monkeypatch, tmp_path):
    monkeypatch.setenv("ROMCERT_HOME", str(tmp_path))
    return lambda machine: monkeypatch.setattr(Machine, "this", lambda: machine)


@pytest.mark.parametrize(
    "other",
    [Machine("login2", "boot-2", "7"), Machine("login1", "boot-2", "7"), Machine("login2")],
    ids=["another machine", "another of the same name", "not Linux"],
)
def test_a_token_is_not_for_another_machines_port(become, other):
    become(other)
    with local.announced(local.Connection(URL, "secret")):
        become(HERE)
        assert local.find(URL).token is None
        with pytest.raises(romcert.InvalidInput, match=f"started on {other.host}"):
            local.find(token="secret")
        with local.announced(local.Connection("http://127.0.0.1:8601", "mine")):
            assert local.find() == local.Connection("http://127.0.0.1:8601", "mine")
        become(other)
        assert local.find() == local.Connection(URL, "secret")


def test_a_token_is_not_for_a_containers_port(lab):
    require_root("A network of its own")
    lab.coordinator(ROMCERT_TOKEN="").wait()
    env = os.environ | {"ROMCERT_HOME": str(lab.folder / "home")}
    done = subprocess.run(
        ["unshare", "--net", *ROMCERT, "jobs"], env=env, capture_output=True, text=True
    )
    assert "not here" in done.stderr


def test_a_dead_coordinator_is_forgotten(lab, monkeypatch):
    monkeypatch.setenv("ROMCERT_HOME", str(lab.folder / "home"))
    server = lab.coordinator(ROMCERT_TOKEN="")
    url = server.url
    assert local.find(url).token
    server.kill()
    assert local.find(url).token is None
    assert not list((lab.folder / "home/servers").iterdir())


def test_a_second_machine_is_refused_the_data_even_if_it_sees_no_lock(become, lab):
    data = lab.folder / "data"
    become(Machine("login2", "boot-2", "7"))
    with on_one_machine(data):
        for lock in data.rglob("*.lock"):
            lock.unlink()
        for command in (["serve", "--port", 0], ["backup", lab.folder / "copy"]):
            done = run_cli(*command, "--data", data)
            assert (done.returncode, "on login2 is using" in done.stderr) == (1, True)
        assert not list(data.glob("*.sqlite"))
    lab.coordinator(data=data).wait().stop()
    assert not presence.running(data / "in-use")


@pytest.mark.parametrize(
    "later",
    [Machine("login1", "boot-2", "7"), Machine("container", "boot-1", "8")],
    ids=["a reboot", "a new container"],
)
def test_a_crash_on_this_machine_blocks_nothing(become, tmp_path, later):
    become(HERE)
    with on_one_machine(tmp_path):
        (left,) = presence.running(tmp_path / "in-use")
    left.touch()
    become(later)
    with on_one_machine(tmp_path):
        assert not left.exists()


@pytest.mark.parametrize("flag", [["--token", "hush-123"], ["--token=hush-123"]])
def test_a_token_on_the_command_line_leaves_the_process_list(lab, flag):
    worker = lab.worker("romcert_solvers.examples:heat", *flag)
    for token, status in ("hush-123", 200), ("wrong", 401):
        reply = httpx.get(f"{worker.url}/v1/info", headers={"Authorization": f"Bearer {token}"})
        assert reply.status_code == status
    for pid in (worker.popen.pid, *descendants(worker.popen.pid)):
        assert b"hush" not in Path(f"/proc/{pid}/cmdline").read_bytes()


@pytest.mark.parametrize(
    "url",
    [
        "redis://queue.invalid:6379/0",
        "rediss://queue.invalid",
        "redis://:@queue.invalid",
        "redis://hush@queue.invalid",
        "redis://192.0.2.1",
        "redis://[2001:db8::1]",
        "redis://?host=queue.invalid",
        "redis://localhost.invalid",
        "redis://:hush/hush@queue.invalid",
    ],
)
def test_a_redis_that_anyone_could_write_to_is_refused(url):
    """Reading the settings opens no connection."""
    with pytest.raises(romcert.InvalidInput, match="password") as refusal:
        Settings.read(redis_url=url)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret@queue.invalid/0",
        "rediss://queue.invalid?password=secret",
        "redis://localhost",
        "redis://127.0.0.1:6380",
        "redis://[::1]",
        "unix:///run/redis.sock",
    ],
)
def test_a_private_redis_is_accepted(url):
    assert Settings.read(redis_url=url).redis_url == url
