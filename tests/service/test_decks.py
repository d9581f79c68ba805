"""From a deck, unchanged, to the answer on a limit and a VTK series, by the guide's commands."""

import re
import shlex
import shutil
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest

from tests.support.decks import calculix, openfoam
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.programs import require

GUIDE = (ROOT / "docs/decks.md").read_text(encoding="utf-8")


def by_hand(folder):
    """The solver's own numbers for its nodes or cells, and their values after each step."""
    if folder.name == "calculix":
        return calculix(folder / "board.inp")
    states = openfoam(folder)
    return np.arange(states.shape[1]), states


@pytest.mark.parametrize(
    ("name", "program", "answer", "code"),
    [("calculix", "ccx", "holds", 0), ("openfoam", "scalarTransportFoam", "fails", 3)],
)
def test_four_commands_give_the_answer(name, program, answer, code, lab, coordinator, tmp_path):
    require(program)
    folder = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    toml = "".join(path.read_text() for path in folder.glob("*.toml"))
    assert len(toml.splitlines()) <= 25
    block = re.search(rf"```sh\ncd examples/{name}\n(.*?)```", GUIDE, re.DOTALL)[1]
    worker, serve, learn, predict = (shlex.split(line, True)[1:] for line in block.splitlines())
    assert serve == ["serve", "&"]
    url, job = lab.worker(folder / worker[1]).url, folder / "job.toml"
    job.write_text(job.read_text().replace("http://127.0.0.1:9001", url))
    learned = run_cli(*learn, cwd=folder, ROMCERT_URL=coordinator.url, ROMCERT_TOKEN=TOKEN)
    assert learned.returncode == 0, learned.stderr
    done = run_cli(*predict, cwd=folder)
    assert (done.returncode, answer in done.stdout.lower()) == (code, True), done

    ids, truth = by_hand(folder)
    peak, bound, id = re.search(r"([\d.]+) ± (\S+).* at \w+ (\d+)", done.stdout).groups()
    assert abs(float(peak) - truth.max()) <= float(bound) <= 1e-3 * np.ptp(truth)
    assert int(id) == ids[truth.max(axis=0).argmax()]
    _, *files = (
        each.get("file") for each in ElementTree.parse(folder / predict[-1]).iter("DataSet")
    )
    for file, state in zip(files, truth, strict=True):
        grid = meshio.read(folder / file)
        data = grid.point_data or {key: np.hstack(each) for key, each in grid.cell_data.items()}
        assert (np.abs(data["T"] - state) <= data["T_bound"]).all()


@pytest.mark.parametrize("name", ["calculix", "openfoam"])
def test_the_guide_shows_the_examples_as_they_are(name):
    text = (ROOT / "examples" / name / "worker.toml").read_text()
    assert text[text.index("kind =") :] in GUIDE
