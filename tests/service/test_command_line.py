import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import yaml
from numpy.testing import assert_allclose

import romcert
from romcert_client import Client
from tests.support.processes import (
    ROMCERT,
    ROOT,
    TOKEN,
    descendants,
    free_port,
    is_alive,
    run_cli,
    until,
)
from tests.support.programs import require
from tests.support.rod import INPUT


def test_from_a_job_file_to_a_verified_prediction(coordinator, heat_worker, heat, tmp_path):
    def cli(*arguments):
        done = run_cli(*arguments, cwd=tmp_path, ROMCERT_URL=coordinator.url, ROMCERT_TOKEN=TOKEN)
        assert done.returncode == 0, done.stderr
        return done.stdout

    rows = "".join(
        f"{k / 100};{value}\r\n".replace(".", ",") for k, value in enumerate(INPUT[:, 0])
    )
    (tmp_path / "u.csv").write_text("Zeit;Fluss\r\n" + rows, encoding="utf-8-sig")
    np.save(tmp_path / "u.npy", INPUT)
    np.savetxt(tmp_path / "sensor.txt", np.eye(133)[-1])
    scipy.io.mmwrite(tmp_path / "mass.mtx", heat.system.E)
    (tmp_path / "job.toml").write_text(f"""
        solver = "{heat_worker.url}"
        name = "from a file"
        rank = 6
        route = "reprojection"
        outputs = "sensor.txt"
        norm = "mass.mtx"
        inputs = ["u.csv", {{ kind = "step" }}, {{ kind = "sine", frequency = 2 }},
                  {{ kind = "chirp", end_frequency = 9 }}, {{ kind = "random", count = 2 }}]
    """)
    assert "in all" in cli("learn", "job.toml", "--plan")
    assert "probabilistic" in cli("learn", "job.toml")
    assert "from a file" in cli("jobs")
    id = next(line for line in cli("models").splitlines() if "from a file" in line).split()[0]
    cli("models", id, "-o", "copy.json", "--delete")

    run = romcert.load(tmp_path / "job.npz").predict(INPUT)
    cli("predict", "job.npz", "u.csv", "-o", "out.csv")
    table = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)
    assert table.dtype.names == ("time", "output_1", "output_1_bound", "error_bound")
    assert_allclose(table["output_1"], run.outputs[:, 0], atol=1e-14)
    assert (np.abs(table["output_1"] - heat.run(INPUT)[:, -1]) <= table["output_1_bound"]).all()
    cli("predict", "copy.json", "u.npy", "-o", "out.npz", "--states")
    assert_allclose(np.load(tmp_path / "out.npz")["states"], run.states(), atol=1e-14)
    cli("predict", "job.npz", "u.npy", "-o", "out.npy", "--no-bound")
    assert_allclose(np.load(tmp_path / "out.npy"), run.outputs)
    assert "The bound holds" in cli("verify", "job.npz", heat_worker.url)


def test_check_exits_with_1_for_an_unfit_solver(lab, heat_worker, tmp_path):
    fit = run_cli("check", heat_worker.url)
    assert fit.returncode == 0
    assert all(
        name in fit.stdout
        for name in (
            "protocol",
            "repeatability",
            "hidden state",
            "restart",
            "degree",
            "noise",
            "speed",
        )
    )
    (tmp_path / "clock.py").write_text(
        "import itertools\nk = itertools.count()\nstep = lambda x, u: x / 2 + next(k)"
    )
    worker = lab.worker(
        f"{tmp_path}/clock.py:step", "--state-size", 3, "--input-size", 1, "--dt", 1
    )
    unfit = run_cli("check", worker.url)
    assert (unfit.returncode, "Pass time as an input" in " ".join(unfit.stdout.split())) == (
        1,
        True,
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "missing.npz", "u.csv"], "Cannot read missing.npz"),
        (["learn", "missing.toml"], "Cannot read"),
        (["worker", "no.such.module:step"], "Cannot import"),
        (["runner"], "ROMCERT_REDIS_URL"),
        (["jobs", "--url", "http://127.0.0.1:{port}"], "romcert serve"),
        (["check", "http://127.0.0.1:{port}"], "unreachable"),
    ],
)
def test_errors_are_messages_not_tracebacks(arguments, cause, tmp_path):
    done = run_cli(*(word.format(port=free_port()) for word in arguments), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_the_demo_cleans_up_on_ctrl_c(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [*ROMCERT, "demo"], cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}
    ) as demo:
        started = until(lambda: len(found := descendants(demo.pid)) >= 3 and found)
        demo.send_signal(signal.SIGINT)
    assert until(lambda: not any(map(is_alive, started)))
    assert not list(scratch.iterdir())


def test_the_compose_file_is_valid_and_its_commands_work(lab):
    (no_secrets := lab.folder / "empty.env").touch()

    def compose(**secrets):
        command = [
            require("docker-compose"),
            "--env-file",
            no_secrets,
            "-f",
            ROOT / "docker-compose.yml",
            "config",
        ]
        return subprocess.run(command, env=os.environ | secrets, capture_output=True, text=True)

    secrets = {"ROMCERT_TOKEN": TOKEN, "REDIS_PASSWORD": "secret", "ROMCERT_WORKER_TOKEN": "hush"}
    for left_out in secrets:
        assert left_out in compose(**secrets | {left_out: ""}).stderr
    services = yaml.safe_load(compose(**secrets).stdout)["services"]
    assert "ports" not in services["redis"]

    ports = {port: str(free_port()) for port in ("6379", "8600", "9001")}
    local = ports | {"0.0.0.0": "127.0.0.1", "/data": str(lab.folder / "data")}
    local |= {"@redis:": "@127.0.0.1:", "//coordinator:": "//127.0.0.1:"}
    text = re.sub(
        "|".join(map(re.escape, local)), lambda found: local[found[0]], json.dumps(services)
    )
    for name, ready in (
        ("redis", "Ready"),
        ("coordinator", "Serving"),
        ("runner", "Running"),
        ("worker", "Serving"),
    ):
        program, *arguments = (service := json.loads(text)[name])["command"]
        command = (
            [*ROMCERT, *arguments]
            if program == "romcert"
            else [require(program), *arguments, "--bind", "127.0.0.1"]
        )
        lab.start(command, ready, **service.get("environment", {})).wait()
    with Client(f"http://127.0.0.1:{ports['8600']}", token=TOKEN) as client:
        solver = client.add_solver(f"http://127.0.0.1:{ports['9001']}", token="hush")
        job = client.learn(solver, inputs=[INPUT], rank=3, route="reprojection")
        assert job.wait().certificate.kind == "probabilistic"
