import pytest
from typer.testing import CliRunner

import romcert
from romcert_server import conformance
from romcert_server.__main__ import app

PICKY = """
def step(x, u):
    assert 0 <= u[0] <= 15 and 270 <= u[1] <= 330
    return x / 2 + u
"""
SOLVER = romcert.FunctionSolver(lambda x, u: x, state_size=2, input_size=2, dt=1)
THICK = """
import romcert

def step(x, u, gap):
    assert gap == 0.0025 and 290 <= u[0] <= 305
    return x / 2 + u

solver = romcert.FunctionSolver(
    step, state_size=1, input_size=1, dt=1, input_names=["air [K]"],
    parameters={"gap": (0.001, 0.01)}, units={"gap": "m"},
)
"""


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


def test_check_takes_a_range_for_each_input_or_a_job_file(lab, tmp_path, monkeypatch):
    (tmp_path / "picky.py").write_text(PICKY)
    sizes = "--state-size", 2, "--input-size", 2, "--dt", 1
    url = lab.worker(f"{tmp_path}/picky.py:step", *sizes).url
    (job := tmp_path / "job.toml").write_text(
        f'solver = "{url}"\nrank = 1\nhorizon = 9\ninput_range = [[0, 15], [270, 330]]'
    )
    seen, real = [], conformance.check
    monkeypatch.setattr(conformance, "check", lambda w, spec: seen.append(spec) or real(w, spec))
    in_turn = [url, "--input-range", 0, 15, "--input-range=270", 330]
    by_name = [url, "--input-range", "input_2=270..330", "--input-range=INPUT_1=0..15"]
    for arguments in [job], in_turn, by_name:
        done = check(*arguments)
        assert done.exit_code == 0, done.output
        assert seen.pop().in_numbers(SOLVER.info).input_range.tolist() == [[0, 15], [270, 330]]


def test_check_takes_units(lab, tmp_path):
    (tmp_path / "thick.py").write_text(THICK)
    url = lab.worker(f"{tmp_path}/thick.py:solver").url
    done = check(url, "-p", "gap=2.5 mm", "--input-range", "20 degC", "30 degC")
    assert done.exit_code == 0, done.output
    with pytest.raises(romcert.InvalidInput, match="differ in kind"):
        raise check(url, "-p", "gap=2.5 K").exception


def test_no_value_is_lost_by_repeating_an_option():
    assert "more than once" in check("job.toml", "--token", "a", "--token", "b").output
    with pytest.raises(romcert.InvalidInput, match="given twice"):
        raise check("http://127.0.0.1:1", "-p", "h=1", "-p", "h=2").exception


def test_a_bad_spec_raises_our_error():
    with pytest.raises(romcert.InvalidInput, match="rank"):
        romcert.JobSpec(rank=-1)
