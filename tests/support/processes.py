"""Real processes for tests and benchmarks. A lab ends all that it started."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.support.programs import require

ROOT = Path(__file__).parents[2]
ROMCERT = [sys.executable, "-m", "romcert_client"]
TOKEN = "test-token"


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def descendants(pid):
    children = [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]
    return children + [each for child in children for each in descendants(child)]


def run_cli(*arguments, cwd=None, **env):
    command = [*ROMCERT, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=200
    )


class Process:
    """It is up once it prints `ready`. Started again, it takes the same port."""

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

        url = until(announced)[0].split()[-1]
        if "--port" in self.command and url.startswith("http"):
            self.command[self.command.index("--port") + 1] = url.rpartition(":")[2]
        return url

    def wait(self):
        assert self.url
        return self

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        try:
            return self.popen.wait(15)
        finally:
            self.kill()


class Lab:
    def __init__(self, folder):
        self.folder, self.processes = Path(folder), []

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
        return self.start([*ROMCERT, "worker", target, "--port", "0", *options], **env)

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
        return self.made_by(f"{ROOT}/tests/support/rod.py:rod", **arguments)

    def coordinator(self, data=None, **env):
        data = data or self.folder / f"data-{len(self.processes)}"
        return self.start(
            [*ROMCERT, "serve", "--port", "0", "--data", data], **{"ROMCERT_TOKEN": TOKEN} | env
        )

    def runner(self, url, **env):
        return self.start([*ROMCERT, "runner", "--url", url], "Running", ROMCERT_TOKEN=TOKEN, **env)

    def redis(self):
        """The process, and its URL. It keeps nothing over a restart."""
        port = free_port()
        options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--requirepass", "secret"]
        process = self.start([require("redis-server"), *options], "Ready to accept").wait()
        return process, f"redis://:secret@127.0.0.1:{port}/0"
