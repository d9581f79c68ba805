"""Real processes for tests and benchmarks. A lab ends all that it started."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from romcert_client import Client
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
ROMCERT = [sys.executable, "-m", "romcert_client"]
TOKEN = "test-token"
_held_ports = []


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return result


def free_port():
    """It refuses connections until a server binds it by its number.

    On Linux it stays this process's own. So no other test gets it before its server is up or while
    that is down, and no coordinator takes a new worker for one that it knew at the same address.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _held_ports.append(holder)
    else:
        holder.close()
    return port


def descendants(pid):
    return [each.pid for each in psutil.Process(pid).children(recursive=True)]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def connected(coordinator):
    """A client that leaves no job behind to hold a slot in the next test."""
    with Client(coordinator.url, token=TOKEN) as client:
        yield client
        for state in ("queued", "running"):
            for job in client.jobs(state=state):
                job.cancel()


def run_cli(*arguments, cwd=None, **env):
    command = [*ROMCERT, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=200
    )


class Process:
    """It is up once it prints `ready`."""

    def __init__(self, command, env, log, ready):
        self.command, self.env, self.log_path, self.ready = [*map(str, command)], env, log, ready
        self.start()

    def start(self):
        self._seen = len(self.log) if self.log_path.exists() else 0
        with self.log_path.open("a") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=ROOT,
            )
        return self

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def url(self):
        """Waits until it is up."""

        def announced():
            assert self.popen.poll() is None, self.log
            return [line for line in self.log[self._seen :].split("\n")[:-1] if self.ready in line]

        return until(announced)[0].split()[-1]

    def wait(self):
        assert self.url
        return self

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        try:
            return self.popen.wait(60)
        finally:
            self.kill()


class Lab:
    def __init__(self, folder):
        self.folder, self.processes = Path(folder), []
        self.brake = self.folder / "brake"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.popen.terminate()
        for process in self.processes:
            process.stop()

    def start(self, command, ready="Serving", **env):
        log = self.folder / f"process-{len(self.processes)}.log"
        env = os.environ | {"ROMCERT_HOME": str(self.folder / "home")} | env
        self.processes.append(Process(command, env, log, ready))
        return self.processes[-1]

    def worker(self, target, *options, **env):
        return self.start([*ROMCERT, "worker", target, "--port", free_port(), *options], **env)

    def made_by(self, function, **arguments):
        """A worker for the solver that a function makes."""
        path = self.folder / f"worker-{len(self.processes)}.toml"
        lines = [f"{name} = {json.dumps(value, default=str)}" for name, value in arguments.items()]
        head = ['kind = "python"', f"function = {json.dumps(function)}", "[arguments]"]
        path.write_text("\n".join(head + lines))
        # The function's file may import the tests' other helpers.
        found = filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])
        return self.worker(path, PYTHONPATH=os.pathsep.join(found))

    def rod(self, **arguments):
        return self.made_by(f"{ROOT}/tests/support/rod.py:rod", brake=self.brake, **arguments)

    @contextmanager
    def slowed(self, seconds):
        """Meanwhile, each step of its rods takes so much longer: time to act on a running job."""
        (draft := self.folder / "brake.draft").write_text(str(seconds))
        draft.replace(self.brake)
        yield
        self.brake.unlink()

    def coordinator(self, data=None, **env):
        data = data or self.folder / f"data-{len(self.processes)}"
        command = [*ROMCERT, "serve", "--port", free_port(), "--data", data]
        return self.start(command, **{"ROMCERT_TOKEN": TOKEN} | env)

    def runner(self, url, **env):
        return self.start([*ROMCERT, "runner", "--url", url], "Running", ROMCERT_TOKEN=TOKEN, **env)

    def redis(self):
        """The process, and its URL. It keeps nothing over a restart."""
        port = free_port()
        options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--requirepass", "secret"]
        process = self.start([require("redis-server"), *options], "Ready to accept").wait()
        return process, f"redis://:secret@127.0.0.1:{port}/0"
