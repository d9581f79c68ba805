"""romcert where POSIX, UTF-8, a writable folder or an optional library is missing."""

import ast
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from romcert_client import Client
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.programs import require_root
from tests.support.rod import INPUT

PATHS = [str(ROOT / "tests/support/without_posix"), os.environ.get("PYTHONPATH")]
AS_ON_WINDOWS = {
    "PYTHONPATH": os.pathsep.join(filter(None, PATHS)),
    "PYTHONIOENCODING": "cp1252",
}
LEARN = """
import sys
sys.modules["h5py"] = None
import numpy as np, romcert
step = lambda x, u: x + 0.25 * np.diff(np.concatenate([u, x, [0]]), 2)
solver = romcert.FunctionSolver(step, state_size=20, input_size=1, dt=0.1, name="стержень")
romcert.learn(solver, horizon=60, input_range=(-1, 1), rank=4).save("model.npz")
np.savetxt("inputs.csv", np.ones(60))
"""


def python(program, folder, *before, **env):
    done = subprocess.run(
        [*before, sys.executable, "-c", program],
        cwd=folder,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_stand_in_for_windows_takes_posix_away(tmp_path):
    program = """if True:
        import os, sys
        __package__ = "romcert"
        print(sys.platform, hasattr(os, "killpg"))"""
    assert python(program, tmp_path, **AS_ON_WINDOWS).split() == ["win32", "False"]


def test_the_demo_needs_no_posix(tmp_path):
    done = run_cli("demo", cwd=tmp_path, **AS_ON_WINDOWS)
    assert done.returncode == 0, done.stderr
    assert "never below the error" in done.stdout


def test_learning_and_its_commands_need_no_posix_and_no_h5py(tmp_path):
    python(LEARN, tmp_path, **AS_ON_WINDOWS)
    for command in (
        ["predict", "model.npz", "inputs.csv", "-o", "таблица.csv"],
        ["report", "model.npz"],
        ["init", "job", "-o", "задача.toml"],
    ):
        done = run_cli(*command, cwd=tmp_path, **AS_ON_WINDOWS)
        assert done.returncode == 0, done.stderr


def test_a_runner_and_a_backup_need_no_posix(lab, heat_worker):
    env = AS_ON_WINDOWS | {"ROMCERT_REDIS_URL": lab.redis()[1]}
    server = lab.coordinator(data=lab.folder / "data", **env)
    runner = lab.runner(server.url, **env)
    with Client(server.url, token=TOKEN) as client:
        model = client.learn(client.add_solver(heat_worker.url), inputs=[INPUT], rank=3).wait(100)
        assert_allclose(
            client.predict(client.add_model(model), INPUT).error_bound,
            model.predict(INPUT).error_bound,
        )
    done = run_cli("backup", lab.folder / "copy", "--data", lab.folder / "data", **env)
    assert done.returncode == 0, done.stderr
    assert runner.stop() == 0


def test_our_own_words_fit_a_windows_console():
    """A user's `print(model)` is beyond our reach. Patterns and documentation are never printed."""
    unfit = []
    for path in ROOT.glob("*/romcert*/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        documentation = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in set(nodes) - documentation:
            if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                is_words = len([word for word in text.split() if word.isalpha()]) > 1
                if is_words and text.encode("cp1252", "ignore").decode("cp1252") != text:
                    unfit.append((path.name, node.lineno))
    assert unfit == []


@pytest.mark.parametrize("disk", ["ro", "size=4k"], ids=["read-only", "full"])
def test_prediction_needs_no_folder_to_write_in(disk, heat_model, tmp_path):
    require_root("A disk that cannot be written")
    heat_model.save(tmp_path / "model.npz")
    np.save(tmp_path / "inputs.npy", INPUT)
    (home := tmp_path / "home").mkdir()
    mounts = f"""
        mount -t tmpfs -o {disk} none {home}
        mount --bind -o ro {ROOT}/core {ROOT}/core
        exec "$@"
    """
    program = (
        "import numpy as np, romcert\n"
        "print(*romcert.load('model.npz').predict(np.load('inputs.npy')).error_bound)"
    )
    apart = ["unshare", "--mount", "sh", "-ec", mounts, "sh"]
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    printed = python(program, tmp_path, *apart, **homes)
    assert_allclose(np.array(printed.split(), float), heat_model.predict(INPUT).error_bound)
