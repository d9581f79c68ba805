"""In process, a folder keeps a job's answers: an interruption loses none, and none goes stale."""

import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.learning.keeping import folder, sources
from romcert.solver import chained
from tests.support.checks import tightness, trajectory

SIZE, INPUT = 12, np.sin(np.arange(30) / 3)[:, None]
JOB = {"horizon": 30, "input_range": (-1, 1), "rank": 4}


class Rod:
    """It counts its steps, and may be interrupted at one. `rates` is data, not code."""

    def __init__(self, stop=None, cubic=0.0, rate=0.25):
        self.steps, self.stops, self.cubic, self.rates = 0, [stop], cubic, np.full(SIZE, rate)

    def step(self, x, u, k=1.0):
        if self.steps in self.stops:
            raise KeyboardInterrupt
        self.steps += 1
        return x + k * self.rates * np.diff(np.concatenate([u, x, [0]]), 2) - self.cubic * x**3

    def rows(self, states, inputs):
        return np.array([*map(self.step, states, inputs)])

    def rollout(self, state, inputs):
        return chained(self.rows, state, inputs)

    def run(self, inputs):
        return np.vstack([np.zeros(SIZE), self.rollout(np.zeros(SIZE), inputs)])

    def solve(self, k):
        return np.sqrt(self.step(np.arange(SIZE) ** 2.0, [1.0], k) + 100)

    def solver(self, kind="step", **info):
        sizes = {"state_size": SIZE, "input_size": 1, "dt": 0.1} | info
        return {
            "step": lambda: romcert.FunctionSolver(self.step, **sizes),
            "batch": lambda: romcert.FunctionSolver(self.rows, batched=True, **sizes),
            "rollout": lambda: romcert.FunctionSolver(self.step, rollout=self.rollout, **sizes),
            "run": lambda: romcert.RunSolver(self.run, **sizes),
            "solve": lambda: romcert.SteadySolver(self.solve, state_size=SIZE, concurrency=2),
        }[kind]()


def interrupted(work, rod, *arguments, **info):
    with pytest.raises(KeyboardInterrupt):
        work(rod.solver(*arguments, **info))


@pytest.mark.parametrize("share", [0.2, 0.9])
@pytest.mark.parametrize("kind", ["step", "batch", "rollout", "run", "solve", "cubic"])
def test_a_resumed_job_pays_for_the_rest_and_gives_the_same_model(tmp_path, kind, share):
    job, asked = JOB, {"inputs": INPUT}
    if kind == "solve":
        job, asked = {"parameters": {"k": (0.5, 2)}}, {"parameters": {"k": 0.7}}
    elif kind == "cubic":
        job = {"inputs": [INPUT], "rank": 2, "degree": 3, "calibration": []}
    rod, kind = partial(Rod, cubic=0.05 * (kind == "cubic")), kind.replace("cubic", "step")
    wanted = romcert.learn((whole := rod()).solver(kind), **job)
    learn = partial(romcert.learn, answers=tmp_path, **job)
    interrupted(learn, first := rod(int(share * whole.steps)), kind)
    model = learn((second := rod()).solver(kind))
    # A few are asked again, and so is the call of the user's function that was under way.
    under_way = 0 if kind in ("step", "solve") else (2 + (kind == "run")) * JOB["horizon"]
    assert first.steps + second.steps <= whole.steps + 20 + under_way
    assert_array_equal(model.predict(**asked).states(), wanted.predict(**asked).states())


def test_a_killed_process_leaves_its_answers(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, sys, numpy as np, romcert\n"
        "steps, stops = 0, [int(sys.argv[1])]\n"
        "def step(x, u):\n"
        "    global steps\n"
        "    steps += 1\n"
        "    if steps in stops: os.kill(os.getpid(), 9)\n"
        "    return x + 0.25 * np.diff(np.concatenate([u, x, [0]]), 2)\n"
        "solver = romcert.FunctionSolver(step, state_size=12, input_size=1, dt=0.1)\n"
        f"model = romcert.learn(solver, answers='kept', **{JOB})\n"
        "print(model.provenance['steps'] - steps)\n"
    )
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True)
    assert run([sys.executable, "job.py", "80"]).returncode == -signal.SIGKILL
    assert 70 <= int(run([sys.executable, "job.py", "0"]).stdout) < 80


@pytest.mark.parametrize("version", [None, "not raised"])
@pytest.mark.parametrize("stop", [10, 90])
def test_a_solver_with_edited_data_gets_no_stale_answer(tmp_path, caplog, stop, version):
    learn = partial(romcert.learn, answers=tmp_path, **JOB)
    interrupted(learn, Rod(stop), version=version)
    edited = Rod(rate=0.25 + 1e-9).solver(version=version)
    model = learn(edited)
    assert_array_equal(model.basis, romcert.learn(edited, **JOB).basis)
    assert "Starting afresh" in caplog.text
    tightness(model, trajectory(edited, INPUT), INPUT)


def test_an_edit_that_shows_only_late_in_a_run_is_noticed(tmp_path, caplog):
    learn = partial(romcert.learn, answers=tmp_path, **JOB)
    romcert.learn((whole := Rod()).solver("run"), **JOB)
    interrupted(learn, Rod(whole.steps - 1), "run")
    (edited := Rod()).rates[-2] = 0.1
    assert_array_equal(edited.run(INPUT[:9]), whole.run(INPUT[:9]))
    tightness(learn(edited.solver("run")), edited.run(INPUT), INPUT)
    assert "Starting afresh" in caplog.text


def test_an_edit_that_no_answer_shows_starts_afresh_too(tmp_path, caplog):
    learn = partial(romcert.learn, answers=tmp_path, **JOB)
    interrupted(learn, Rod(90))
    model = learn((rod := Rod(cubic=1e-300)).solver())
    assert rod.steps == model.provenance["steps"]
    assert "has been edited" in caplog.text


PROGRAM = """
import functools, math
LIMIT, calls = 3.0, 0
class Material:
    def __init__(self): self.melts = 900
    @staticmethod
    def law(x): return x * 1.5
steel = Material()
@functools.cache
def table(i): return i + 4
def make(gain):
    def step(x, u, damping=0.1):
        global calls
        calls += 1
        return [gain * min(steel.law(each), LIMIT) + table(1) + math.sin(u) for each in x]
    return step
step = functools.partial(make(2.5), damping=0.2)
"""


def digest_of(program):
    exec(program, names := {"__name__": "notebook"})
    return sources.digest(romcert.FunctionSolver(names["step"], state_size=1, input_size=1, dt=1))


@pytest.mark.parametrize("old", ["3.0", "900", "1.5", "4", "2.5", "0.2", "min", "sin", " + table"])
def test_an_edit_is_seen_wherever_the_solver_reaches(old):
    new = {"min": "max", "sin": "cos", " + table": " - table"}.get(old, "7")
    assert digest_of(PROGRAM.replace(old, new)) != digest_of(PROGRAM)


def test_comments_counters_and_the_rest_of_a_script_are_no_edit():
    assert digest_of(f"# A remark\n\n{PROGRAM}\nstep([1], 2); other = 5") == digest_of(PROGRAM)


def test_finished_jobs_share_answers_only_with_a_version(tmp_path):
    for version in (None, "1"):
        first, second = Rod(), Rod()
        for rod in (first, second):
            romcert.learn(rod.solver(version=version), answers=tmp_path, **JOB)
        assert second.steps < first.steps if version else second.steps == first.steps


def test_checks_and_audits_resume_too(tmp_path):
    check = partial(romcert.check, answers=tmp_path)
    wanted = romcert.check((whole := Rod()).solver())
    interrupted(check, Rod(whole.steps - 1))
    assert check((rod := Rod()).solver())["repeatability"] == wanted["repeatability"]
    assert rod.steps <= 10

    verify = partial(romcert.verify, romcert.learn(Rod().solver(), **JOB), answers=tmp_path)
    interrupted(verify, Rod(25))
    assert verify((rod := Rod()).solver()).passed
    assert rod.steps <= 10
    interrupted(verify, Rod(25))
    assert not verify(Rod(rate=0.1).solver()).passed


def test_a_folder_that_cannot_serve_is_refused_before_any_step(tmp_path):
    def intrude(_):
        romcert.learn(rod.solver(), answers=tmp_path, **JOB)

    rod = Rod()
    with pytest.raises(romcert.RomcertError, match="another job is using it"):
        romcert.learn(Rod().solver(), answers=tmp_path, progress=intrude, **JOB)
    (file,) = tmp_path.iterdir()
    file.write_text("something else " * 100)
    for place in (file, tmp_path):
        with pytest.raises(romcert.RomcertError, match="Cannot keep answers in"):
            romcert.learn(rod.solver(), answers=place, **JOB)
    assert rod.steps == 0


def test_a_slow_solver_without_a_folder_is_pointed_to_one(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(folder, "SLOW", 1e-9)
    kept = romcert.learn(Rod().solver(), answers=tmp_path, **JOB)
    assert not caplog.text
    assert_allclose(romcert.learn(Rod().solver(), **JOB).basis, kept.basis)
    assert caplog.text.count('answers="FOLDER"') == 1


def test_a_resumed_job_recalls_each_routes_own_choice_of_queries(monkeypatch, tmp_path):
    """Two routes ask in turn whether this program's launches are slow, each by its own rule."""
    monkeypatch.setattr("romcert.learning.oracle.Oracle.timed", lambda _, steps, as_run: steps)

    def step(x, u, loss):
        return x + 0.4 * np.diff(np.concatenate([u, x, [0]]), 2) - loss * np.tanh(4 * x) ** 2

    def rollout(x, inputs, loss):
        return chained(lambda x, u: step(x[0], u[0], loss), x, inputs)

    solver = romcert.FunctionSolver(
        step, rollout=rollout, state_size=SIZE, input_size=1, dt=1, wrapped=True
    )
    job = {"horizon": 40, "input_range": (0, 1), "parameters": {"loss": (0.05, 0.1)}}
    planned = []

    def interrupt(now):
        if now.stage == "recording runs":
            planned.append(now.planned)
            raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            romcert.learn(solver, answers=tmp_path, progress=interrupt, **job)
    assert planned[0] == planned[1]
