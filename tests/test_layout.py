import re
import subprocess
import sys

from tests.support.processes import ROOT


def test_no_test_imports_a_benchmark():
    """Benchmarks build on `tests.support`. Tests of their results are in `benchmarks/checks`."""
    importing = re.compile(r"^\s*(from|import) benchmarks", re.MULTILINE)
    assert [p for p in (ROOT / "tests").rglob("*.py") if importing.search(p.read_text())] == []


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "romcert_client", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"httpx", "numpy", "pydantic", "rich", "stamina"}
