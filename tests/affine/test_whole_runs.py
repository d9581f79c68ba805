"""The test runs of the linear route are checked as they arrive, and may go side by side."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.learning import oracle
from tests.support.checks import solver_of, tightness, trajectory

JOB = {"horizon": 60, "input_range": (0, 1), "route": "reprojection"}
SIGNAL = np.random.default_rng(0).random((60, 1))


def step(x, u):
    return x + 0.25 * np.diff(np.concatenate([u, x, [0]]), 2)


@pytest.mark.parametrize(("stretch", "concurrency"), [(1, 1), (7, 2)])
def test_the_model_does_not_depend_on_how_runs_arrive(monkeypatch, stretch, concurrency):
    whole = romcert.learn(solver_of(step, 40), **JOB)
    monkeypatch.setattr(oracle, "LONGEST_STRETCH", stretch)
    model = romcert.learn(solver_of(step, 40, concurrency=concurrency), **JOB)
    assert model.provenance["stages"] == whole.provenance["stages"]
    assert_allclose(model.predict(SIGNAL).error_bound, whole.predict(SIGNAL).error_bound, rtol=1e-6)


@pytest.mark.parametrize("number", [1, 7, 8, 60])
def test_one_wrong_step_is_named_wherever_a_stretch_ends(monkeypatch, number):
    monkeypatch.setattr(oracle, "LONGEST_STRETCH", 7)
    stages, taken = [], []

    def faulty(x, u):
        taken.append(stages[-1] == "running the solver")
        return step(x, u) + 0.5 * (taken[-1] and sum(taken) == number)

    with pytest.raises(romcert.RomcertError, match=f"At step {number} of a run"):
        romcert.learn(solver_of(faulty, 12), progress=lambda now: stages.append(now.stage), **JOB)


def test_runs_that_fail_side_by_side_are_made_alone_and_more_gently():
    stages = []

    def tender(x, u):
        if stages[-1:] == ["running the solver"] and u[0] > 0.9 and x[2] > 0.4:
            raise ValueError("too hot")
        return step(x, u)

    solver = solver_of(tender, 12, concurrency=2)
    model = romcert.learn(solver, progress=lambda now: stages.append(now.stage), **JOB)
    assert "2 whole run(s)" in model.certificate.assumptions[1].evidence
    tightness(model, trajectory(solver_of(step, 12), SIGNAL), SIGNAL)


def test_no_run_is_held_in_memory(monkeypatch):
    size, horizon, held = 2000, 1000, []
    monkeypatch.setattr(oracle, "CHUNK_VALUES", 20 * size)

    def watch(now):
        if now.stage == "running the solver" and not tracemalloc.is_tracing():
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[1])

    try:
        solver = solver_of(lambda x, u: 0.5 * x + u, size)
        romcert.learn(solver, progress=watch, **JOB | {"horizon": horizon})
    finally:
        tracemalloc.stop()
    assert 0 < max(held) < 8 * size * horizon / 4
