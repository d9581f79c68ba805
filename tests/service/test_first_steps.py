"""A newcomer's ordinary mistakes get their cause, and the next step."""

import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest

import romcert
from romcert.amounts import parameters_of
from romcert.jobfile import JobFile
from romcert.system import Quantity
from romcert_client import Client, service_commands
from romcert_server.remote import RemoteWorker
from romcert_solvers import examples, starters
from romcert_solvers.loading import read_adapter
from tests.support.processes import free_port, run_cli


def test_the_version_is_shown():
    assert run_cli("--version").stdout == f"romcert {romcert.__version__}\n"


def test_the_starting_job_suits_the_first_example(tmp_path):
    heat, job = examples.heat(20), JobFile.read(starters.write("job", tmp_path / "job.toml"))
    model = romcert.learn(heat.solver, **job.model_extra)
    assert romcert.verify(model, heat.solver, seed=0).passed


def test_a_deck_in_place_of_a_worker_file():
    with pytest.raises(romcert.InvalidInput, match="romcert init calculix"):
        read_adapter("bracket.inp", {})


def test_a_null_character_in_a_path(tmp_path):
    (file := tmp_path / "job.toml").write_text(r'inputs = [{ file = "a\u0000.csv" }]')
    with pytest.raises(romcert.InvalidInput, match="u0000"):
        JobFile.read(file)


def test_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as first:
        port = str(first.getsockname()[1])
        done = run_cli("worker", "romcert_solvers.examples:heat", "--port", port)
    assert "choose another --port" in done.stderr


def test_a_worker_that_was_not_started():
    with pytest.raises(romcert.RomcertError, match="Is `romcert worker` running"):
        RemoteWorker(f"http://127.0.0.1:{free_port()}", None).connect()


def test_a_table_in_place_of_a_url(tmp_path):
    (tmp_path / "worst.csv").write_text("1\n")
    assert "--inputs" in run_cli("verify", "model.npz", "worst.csv", cwd=tmp_path).stderr


def test_the_line_for_a_forgotten_parameter_can_be_pasted():
    solver = romcert.FunctionSolver(
        lambda x, u, h: h * x + u, state_size=1, input_size=1, dt=1, parameters={"h": (0.01, 0.2)}
    )
    with pytest.raises(romcert.InvalidInput, match="a value or a range") as caught:
        romcert.learn(solver, horizon=5, input_range=(0, 1))
    line = str(caught.value).partition(": ")[2]
    assert tomllib.loads(line) == {"parameters": {"h": [0.01, 0.2]}}


def test_a_parameter_may_be_given_in_any_unit():
    known = [Quantity("h", "mW/(mm2 K)"), Quantity("air", "K"), Quantity("share")]
    found = parameters_of(known, ["h = 50 W/m2K", "air=25 degC", "share=0.5"])
    assert found == pytest.approx({"h": 0.05, "air": 298.15, "share": 0.5})
    for text, cause in (
        ("h=50 W", "differ in kind"),
        ("h=0,05", "no number"),
        ("H=1 K", "no parameter 'H'"),
    ):
        with pytest.raises(romcert.InvalidInput, match=cause):
            parameters_of(known, [text])


def test_a_table_in_place_of_a_model(tmp_path):
    (tmp_path / "duty.csv").write_text("time,power\n0,1\n")
    with pytest.raises(romcert.InvalidInput, match=r"A model is the \.npz"):
        romcert.load(tmp_path / "duty.csv")


def test_a_check_does_not_wait_for_libraries_that_it_has_no_use_for():
    code = "import sys, romcert_server.conformance; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_worker_file_in_place_of_a_job_file(tmp_path):
    with pytest.raises(romcert.InvalidInput, match="is a worker file"):
        JobFile.read(starters.write("calculix", tmp_path / "worker.toml"))


def test_the_advice_after_an_interrupt_saves_the_model():
    job = Mock(id="17", **{"finish.side_effect": KeyboardInterrupt})
    with pytest.raises(SystemExit, match=r"romcert jobs 17 --wait -o 'my board\.npz'"):
        service_commands._follow(job, Path("my board.npz"))


def test_a_job_file_with_no_solver(tmp_path):
    (job := tmp_path / "job.toml").write_text('horizon = "2 min"')
    with pytest.raises(romcert.InvalidInput, match="a line like solver ="):
        service_commands.learn(job)


def test_a_worker_in_place_of_the_coordinator(heat_worker):
    with Client(heat_worker.url) as client, pytest.raises(romcert.InvalidInput, match="no coord"):
        client.jobs()


def test_no_summary_of_a_command_is_cut_short():
    assert "..." not in run_cli("--help", COLUMNS="80").stdout.partition("Commands:")[2]
