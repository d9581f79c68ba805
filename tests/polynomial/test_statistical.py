from dataclasses import replace

import numpy as np
import pytest

import romcert
from romcert.learning import validate_job
from romcert.learning.polynomial.calibration import conformal_factors
from romcert.learning.polynomial.screening import is_as_stable
from romcert.spec import JobSpec
from romcert_solvers import examples
from tests.support.checks import trajectory
from tests.support.rod import rod


@pytest.fixture(scope="module")
def problem():
    return examples.semi_implicit_burgers()


@pytest.fixture(scope="module")
def model(problem):
    options = {"rank": 10, "calibration": problem.signals(99, 5), "outputs": np.eye(256)[[50, 150]]}
    return romcert.learn(problem.solver, inputs=problem.training_inputs, **options)


def test_the_quantile_covers_exchangeable_scores_as_promised():
    scores = np.random.default_rng(0).exponential(size=(40, 20_000))
    assert np.mean(scores[-1] <= conformal_factors(scores[:-1], 0.95)) == pytest.approx(
        0.95, abs=0.005
    )


def test_new_runs_are_covered_by_a_tight_bound(problem, model):
    covered, ratios = [], []
    for inputs in problem.signals(60, 6):
        run, truth = model.predict(inputs), problem.run(inputs)
        error = np.linalg.norm(truth - run.states(), axis=1)
        outputs = np.abs(truth[:, [50, 150]] - run.outputs) <= run.output_bound
        covered.append([(error <= run.error_bound).all(), outputs.all()])
        ratios.append(run.error_bound.sum() / error.sum())
    assert np.mean(covered, axis=0).min() >= 0.85
    assert np.median(ratios) <= 2


def test_a_run_that_stops_early_gets_the_same_bound(problem, model):
    whole, early = (model.predict(problem.test_input[:steps]).error_bound for steps in (400, 30))
    np.testing.assert_allclose(early, whole[:31], rtol=1e-9)


def test_an_audit_passes_the_solver_and_fails_a_changed_one(problem, model):
    assert romcert.verify(model, problem.solver, problem.test_input, sample=16).passed
    changed = romcert.FunctionSolver(
        lambda x, u: problem.solver.step(x[None], 1.2 * u[None])[0],
        state_size=256, input_size=1, dt=model.dt,
    )  # fmt: skip
    assert not romcert.verify(model, changed, problem.test_input, sample=16).passed


def test_outside_the_calibration_the_bound_is_infinite(problem, model):
    inputs = problem.test_input
    longer = model.predict(np.vstack([inputs, inputs]))
    assert np.isfinite(longer.error_bound).sum() == 401
    spiked = model.predict(np.where(np.arange(400)[:, None] == 99, 2.5, inputs))
    assert np.isfinite(spiked.error_bound).sum() == 100
    assert "input leaves" in spiked.note
    assert np.isinf(model.predict(inputs, initial_state=np.full(256, 0.01)).error_bound).all()


def test_a_declared_family_calibrates_by_itself():
    solver, family = (
        rod(cubic=0.05),
        {"kind": "random", "count": 3, "steps": 50, "max_frequency": 0.5},
    )
    model = romcert.learn(solver, inputs=[family], rank=4)
    assert (model.certificate.kind, model.certificate.runs) == ("statistical", 19)
    plan = romcert.plan(solver, inputs=[family], rank=4)
    assert 0.9 * model.provenance["steps"] <= plan.steps <= 1.5 * model.provenance["steps"]


@pytest.mark.parametrize(
    "options",
    [
        {"lag": 2},
        {"observed": np.arange(0, 40, 2), "lag": 1},
        {"lift": "quadratic"},
        {"continuous": True},
    ],
)
def test_memory_lifts_and_continuous_time_combine_with_parameters_and_calibration(options):
    solver = romcert.FunctionSolver(
        lambda x, u, mu: x + 0.25 * mu * np.diff(np.concatenate([u, x, [0]]), 2) - 0.02 * x * x,
        state_size=40, input_size=1, dt=0.1,
    )  # fmt: skip
    family = {
        "kind": "random",
        "count": 8,
        "steps": 30,
        "max_frequency": 0.3,
    }
    model = romcert.learn(solver, inputs=[family], rank=4, parameters={"mu": (0.6, 1)}, **options)
    inputs = 0.4 * np.sin(np.arange(30) / 9 + 1)[:, None]
    run = model.predict(inputs, parameters={"mu": 0.7})
    truth = trajectory(solver, inputs, mu=0.7)[:, options.get("observed", slice(None))]
    assert (np.linalg.norm(truth - run.states(), axis=1) <= run.error_bound).all()
    assert run.error_bound.max() < 0.5 * np.linalg.norm(truth, axis=1).max()


def test_a_companion_that_diverges_on_new_signals_of_the_family_is_refused():
    solver, family = rod(cubic=0.05), {"kind": "random", "steps": 50, "max_frequency": 0.5}
    model = romcert.learn(solver, inputs=[family], calibration=[], rank=3)
    _, (*_, route) = validate_job(solver.info, JobSpec.of({"inputs": [family]}))
    wild = replace(model.operators, coefficients=-50 * model.operators.coefficients)
    assert is_as_stable(route.problem, model, model.frame, model.operators)
    assert not is_as_stable(route.problem, model, model.frame, wild)
