"""Whatever ends a call or its worker also ends the programs that it started."""

import os
import signal
import sys
import threading
from contextlib import suppress

import httpx
import pytest

import romcert
from tests.adapters.test_command import NOTHING, STATE, worker
from tests.support.processes import descendants, is_alive, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads processes from /proc")

FAMILY = """
echo $$ >> {pids}
sleep 600 & echo $! >> {pids}
(setsid sleep 600 & echo $! >> {pids})
(env -i timeout 600 sleep 600 & echo $! >> {pids})
wait
"""
"""A child, a daemon in a new session, and an orphan in a new group with no variables."""
SUBPROCESS = "import subprocess\ndef step(x, u):\n    subprocess.run({command!r})\n"


def family(folder):
    return ["sh", "-c", FAMILY.format(pids=folder / "pids")]


def members(folder):
    path = folder / "pids"
    return until(lambda: path.exists() and len(pids := path.read_text().split()) == 4 and pids)


def ask_in_background(url):
    def ask():
        with suppress(httpx.TransportError):
            httpx.post(
                f"{url}/v1/step", json={"states": STATE.tolist(), "inputs": [[]]}, timeout=99
            )

    threading.Thread(target=ask, daemon=True).start()


def worker_file(kind, folder):
    if kind == "command":
        return worker(family(folder))
    sizes = f'kind = "{kind}"\nstate_size = 3\ninput_size = 0\ndt = 1\n'
    if kind == "process":
        (folder / "family.sh").write_text(family(folder)[-1])
        return sizes + 'command = ["sh", "family.sh"]'
    (folder / "mine.py").write_text(SUBPROCESS.format(command=family(folder)))
    return sizes + 'function = "mine.py:step"'


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        ("command", signal.SIGTERM),
        ("command", signal.SIGHUP),
        ("command", signal.SIGKILL),
        ("process", signal.SIGKILL),
        ("python", signal.SIGKILL),
    ],
)
def test_a_workers_programs_and_folders_end_with_it(kind, ending, lab, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / "worker.toml").write_text(worker_file(kind, tmp_path))
    served = lab.worker(tmp_path / "worker.toml", TMPDIR=str(scratch))
    ask_in_background(served.url)
    assert all(map(is_alive, members(tmp_path)))
    started = [*members(tmp_path), *descendants(served.popen.pid)]
    if signal.getsignal(ending) == signal.SIG_IGN:  # under nohup, which the worker inherits
        ending = signal.SIGTERM
    os.kill(served.popen.pid, ending)
    assert until(lambda: not any(map(is_alive, started)) and not any(scratch.iterdir()))


def test_a_timeout_ends_all_that_the_call_started_and_nothing_else(opened, tmp_path):
    daemon = f"setsid sleep 600 & echo $! > {tmp_path}/daemon; sleep 0.5; cp in out"
    opened(worker(["sh", "-c", daemon])).step(STATE, NOTHING)
    with pytest.raises(romcert.SolverError, match="timeout"):
        opened(worker(family(tmp_path), "timeout = 2")).step(STATE, NOTHING)
    assert until(lambda: not any(map(is_alive, members(tmp_path))))
    pid = int((tmp_path / "daemon").read_text())
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)
