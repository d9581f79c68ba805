import shutil
import time
from contextlib import ExitStack

import pytest

from romcert_solvers.loading import open_solver
from tests.support.processes import ROOT


@pytest.fixture(autouse=True)
def _real_time(monkeypatch):
    """Programs work in other processes."""
    monkeypatch.setattr("romcert.learning.oracle.time", time)


@pytest.fixture
def opened(tmp_path):
    """The solver of a worker file with this text, beside any other files."""

    def open_text(text, **files):
        for name, content in files.items():
            (tmp_path / name.replace("_", ".")).write_text(content)
        (tmp_path / "worker.toml").write_text(text)
        return open_solver(tmp_path / "worker.toml", {}, resources)

    with ExitStack() as resources:
        yield open_text


@pytest.fixture
def example(tmp_path):
    """The solver of an example, after some (file, old, new) edits."""

    def open_example(name, *edits):
        shutil.copytree(ROOT / "examples" / name, tmp_path / name)
        for file, old, new in edits:
            path = tmp_path / name / file
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        return open_solver(tmp_path / name / "worker.toml", {}, resources)

    with ExitStack() as resources:
        yield open_example
