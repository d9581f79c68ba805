"""The manual's code runs, and its links and options are real."""

import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from docs import api_reference, option_tables
from romcert_server.settings import Settings
from tests.support.checks import tightness, trajectory
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.rod import INPUT, rod

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/released-docs").glob("*.md"))
"""The Python blocks of the released manual. They stand for users' programs: never edit them."""


def code(page, label="python"):
    return "\n".join(
        re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )


def programs(label="python"):
    """The code of each page, as it is and as it was released, without repeats."""
    found = {code(page, label): str(page.relative_to(ROOT)) for page in [*RELEASED, *PAGES]}
    return [pytest.param(text, id=page) for text, page in found.items() if text]


@pytest.mark.parametrize("program", programs())
def test_the_python_of_a_page_runs(program, coordinator, heat_worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROMCERT_URL", coordinator.url)
    monkeypatch.setenv("ROMCERT_TOKEN", TOKEN)
    exec(program.replace("http://127.0.0.1:9001", heat_worker.url), names := {})
    assert isinstance(names["model"], romcert.Model)


def test_the_commands_of_the_first_model_run(coordinator, heat_worker, tmp_path):
    np.savetxt(tmp_path / "inputs.csv", INPUT)
    lines = code(ROOT / "docs/first-model.md", "sh").replace(
        "http://127.0.0.1:9001", heat_worker.url
    )
    for line in filter(None, lines.splitlines()[2:]):
        done = run_cli(
            *line.partition("#")[0].split()[1:],
            cwd=tmp_path,
            ROMCERT_URL=coordinator.url,
            ROMCERT_TOKEN=TOKEN,
        )
        assert done.returncode == 0, done.stderr
        job = tmp_path / "job.toml"
        job.write_text(job.read_text().replace("http://127.0.0.1:9001", heat_worker.url))
    assert (tmp_path / "model.html").exists()


@pytest.mark.parametrize("program", programs("python worker"))
def test_the_standard_library_worker_works_unchanged(program, client, lab):
    worker = lab.start([sys.executable, "-S", "-c", program])
    assert run_cli("check", worker.url).returncode == 0
    model = client.learn(client.add_solver(worker.url), inputs=[INPUT], rank=5).wait()
    assert tightness(model, trajectory(rod(size=50), -INPUT), -INPUT)[1] < 1.05


@pytest.mark.parametrize("program", programs("python numpy"))
def test_numpy_alone_evaluates_a_model_and_its_bound(program, heat, heat_model, tmp_path):
    exec(program, names := {})
    heat_model.save(tmp_path / "model.npz")
    states, bounds = zip(*names["predict"](tmp_path / "model.npz", heat.test_input), strict=True)
    run = heat_model.predict(heat.test_input)
    assert_allclose(states, run.states()[1:], atol=1e-12)
    assert_allclose(bounds, run.error_bound[1:], rtol=1e-8)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_option_and_setting_is_documented():
    jobs, deployment = ((ROOT / "docs" / name).read_text() for name in ("jobs.md", "deployment.md"))
    assert [name for name in romcert.JobSpec.model_fields if f"`{name}`" not in jobs] == []
    assert [name for name in Settings.model_fields if f"{name.upper()}`" not in deployment] == []


def test_the_option_tables_are_current():
    text = option_tables.PAGE.read_text(encoding="utf-8")
    assert option_tables.updated(text) == text, "Run `python docs/option_tables.py`."


def test_the_python_reference_is_current():
    text = api_reference.PAGE.read_text(encoding="utf-8")
    assert api_reference.page() == text, "Run `python docs/api_reference.py`."
    assert re.findall(r"^\| (.*) \|  \|$", text, re.MULTILINE) == [], "These need a docstring."


def test_slides_are_redrawn(tmp_path):
    slides = ["11", "13", "21", "22", "40"]
    subprocess.run([sys.executable, ROOT / "examples/slides.py", tmp_path, *slides], check=True)
    assert sorted(path.stem for path in tmp_path.iterdir()) == [
        f"slide-{number}" for number in slides
    ]
