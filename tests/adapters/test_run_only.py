"""Programs that cannot restart get a true bound through the service, with default options."""

import numpy as np
import pytest
from scipy.signal import lfilter

import romcert
from tests.support import oscillator
from tests.support.processes import ROOT, run_cli
from tests.support.programs import require
from tests.support.rod import INPUT, launches, two_step

MULTISTEP = f"{ROOT}/tests/support/rod.py:multistep"


def assert_certified(model, inputs, truth):
    run = model.predict(inputs)
    assert model.certificate.kind not in ("none", "statistical")
    assert (np.linalg.norm(truth - run.states(), axis=1) <= run.error_bound).all()
    assert run.error_bound.max() <= 0.05 * np.linalg.norm(truth - truth[0], axis=1).max()


def fresh(horizon, input_range, size=1):
    """Random levels, each held for three steps."""
    levels = np.random.default_rng(7).uniform(*input_range, (horizon, size))
    return levels.repeat(3, axis=0)[:horizon]


def test_calculix_dynamic(client, lab, example):
    require("ccx")
    worker = lab.worker(ROOT / "examples/calculix-dynamic/worker.toml")
    model = client.learn(client.add_solver(worker.url)).wait()
    inputs = fresh(60, (-100, 100))
    assert_certified(model, inputs, example("calculix-dynamic").run(inputs))


def test_openfoam_with_the_backward_scheme(example):
    require("scalarTransportFoam")
    solver = example("openfoam", ("system/fvSchemes", "default Euler", "default backward"))
    inputs = fresh(40, (290, 320), size=2)
    assert_certified(romcert.learn(solver), inputs, solver.run(inputs))


def test_a_linear_fmu(client, lab, opened, tmp_path):
    oscillator.build(tmp_path)
    solver = opened(oscillator.WORKER)
    remote = client.add_solver(lab.worker(tmp_path / "worker.toml").url)
    model = client.learn(remote, horizon=60, input_range=(-1, 1)).wait()
    inputs = fresh(60, (-1, 1), size=2)
    assert_certified(model, inputs, solver.run(inputs))


@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_ends_with_its_test_runs_and_the_next_reuses_its_responses(
    client, lab, tmp_path, restarts
):
    log = tmp_path / "log"
    remote = client.add_solver(lab.made_by(MULTISTEP, restarts=restarts, log=log, version="1").url)
    first = client.learn(remote, horizon=60, input_range=(-1, 1)).wait()
    assert "comparing replicas and stored answers" not in first.provenance["stages"]
    assert launches(log)[-1] > 30
    second = client.learn(remote, horizon=60, input_range=(-1, 1))
    assert_certified(second.wait(), INPUT, two_step(INPUT))
    assert second.reused >= 60


def test_the_check_passes_a_solver_that_does_not_restart(lab):
    done = run_cli("check", lab.made_by(MULTISTEP).url)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "answers in JSON and binary" in done.stdout


def test_a_rank_above_the_entries_shown_suits_only_a_linear_solver():
    def showing(gauge):
        def run(inputs):
            return gauge(lfilter([1], [1, -1.4, 0.45], np.append(0, inputs)))[:, None]

        return romcert.RunSolver(run, state_size=1, input_size=1, dt=1.0)

    job, inputs = {"horizon": 30, "input_range": (-1, 1), "rank": 2}, fresh(30, (-1, 1))
    model = romcert.learn(linear := showing(np.positive), **job)
    assert model.rank == 2
    assert_certified(model, inputs, linear.run(inputs))
    with pytest.raises(romcert.InvalidInput, match="nonlinear model is at most 1"):
        romcert.learn(showing(np.tanh), **job)
