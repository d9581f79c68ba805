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
    for arguments in [job], [url, "--input-range", 0, 15, "--input-range=270", 330]:
        done = check(*arguments)
        assert done.exit_code == 0, done.output
        assert seen.pop().input_range.tolist() == [[0, 15], [270, 330]]


def test_no_value_is_lost_by_repeating_an_option():
    assert "more than once" in check("job.toml", "--token", "a", "--token", "b").output
    with pytest.raises(romcert.InvalidInput, match="more than one value"):
        raise check("http://127.0.0.1:1", "-p", "h=1", "-p", "h=2").exception


def test_a_bad_spec_raises_our_error():
    with pytest.raises(romcert.InvalidInput, match="rank"):
        romcert.JobSpec(rank=-1)
