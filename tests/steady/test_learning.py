"""Steady models, against solves that the learning never saw."""

import threading
import time
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime

import romcert
from romcert.learning.steady import likelihood
from romcert.learning.steady.pipeline import Budget
from romcert.model.dynamics.steady import PROFILES
from tests.support.steady import FIN_RANGES, Trial, corner_sets, fin, probed, random_sets

X = np.linspace(0, 1, 30)
RATE = {"rate": (0.1, 100)}


def decay(rate):
    return np.exp(-rate * X)


def test_the_fin_meets_the_default_tolerance_at_unseen_points_and_corners():
    solver = fin()
    model = romcert.learn(solver)
    assert model.provenance["steps"] <= 150
    assert [each.logarithmic for each in model.dynamics.parameters] == [True, True, False]
    corners = Trial.of(model, solver, corner_sets(FIN_RANGES))
    unseen = Trial.of(model, solver, random_sets(model, 200, np.random.default_rng(1)))
    assert corners.coverage == 1
    assert unseen.coverage >= 0.95
    for trial in (corners, unseen):
        assert trial.errors[:, 0].max() <= trial.bounds[:, 0].max() <= 1e-3 * corners.change


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_keeps_its_coverage_on_a_solver_that_jumps(seed):
    solver = probed(lambda a, b: a * X + (a + b > 1.2), 30, {"a": (0, 1), "b": (0, 1)})
    with pytest.warns(UserWarning, match="falls short.*After 100 solves.*`max_steps`"):
        model = romcert.learn(solver, max_steps=100, seed=seed)
    trial = Trial.of(model, solver, random_sets(model, 1000, np.random.default_rng(seed)))
    assert trial.coverage >= 0.95
    assert model.predict(parameters={"a": 0, "b": 0}).note == model.shortfall


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.95, 0.99])
def test_all_attempts_together_stay_within_the_stated_risk(coverage):
    assert sum(coverage ** Budget(coverage, 0).tests(attempt) for attempt in range(50)) <= 0.05


def test_a_small_output_gets_its_own_tolerance_in_a_weighted_norm():
    def solve(rate):
        return np.append(1e4 * X / rate, 1e-3 * np.sin(np.log(rate)))

    solver, weights = probed(solve, 31, RATE), np.linspace(1, 9, 31)
    model = romcert.learn(solver, output_tolerance=[1, 1e-6], norm=weights)
    rates = np.geomspace(0.1, 100, 101)
    run, truth = model.predict(parameters={"rate": rates}), np.array([solve(r) for r in rates])
    assert (np.abs(run.outputs[:, 0, 1] - truth[:, -1]) <= run.output_bound[:, 0, 1]).all()
    assert run.output_bound[:, 0, 1].max() <= 1e-6
    assert (np.sqrt((run.states(0) - truth) ** 2 @ weights) <= run.error_bound[:, 0]).all()


@pytest.mark.parametrize("solve", [lambda rate: 0 * X, lambda rate: X + 300])
def test_a_solver_that_ignores_its_parameters_gives_a_constant(solve):
    run = romcert.learn(probed(solve, 30, RATE)).predict(parameters={"rate": 3})
    assert np.linalg.norm(run.states()[-1] - solve(3)) <= run.error_bound[-1] < 1e-9


def test_a_rank_is_kept_and_its_error_is_bounded():
    solver = probed(decay, 30, RATE)
    model = romcert.learn(solver, rank=2)
    assert (model.rank, model.shortfall) == (2, None)
    assert model.provenance["steps"] < 100
    assert Trial.of(model, solver, {"rate": np.geomspace(0.1, 100, 99)}).coverage == 1


def test_a_tolerance_below_the_printed_digits_is_refused_before_the_budget_is_spent():
    calls = count(1)
    solver = probed(lambda rate: next(calls) and decay(rate).round(3), 30, RATE)
    with pytest.raises(romcert.OutOfReach, match=r"unreachable.*print more digits"):
        romcert.learn(solver, tolerance=1e-5, coverage=0.9)
    assert next(calls) < 250


def test_solves_run_side_by_side_and_give_the_same_model():
    threads = set()

    def solve(rate):
        threads.add(threading.get_ident())
        time.sleep(0.001)
        return decay(rate)

    alone, shared = (romcert.learn(probed(solve, 30, RATE, concurrency=n)) for n in (1, 4))
    assert len(threads) >= 5
    assert_array_equal(alone.dynamics.weights, shared.dynamics.weights)


def test_a_solver_that_remembers_is_unfit():
    calls = count()
    solver = probed(lambda rate: decay(rate) + 0.01 * next(calls), 30, RATE)
    assert not romcert.check(solver).fit
    with pytest.raises(romcert.UnfitSolver, match="repeatability"):
        romcert.learn(solver)
    assert romcert.check(probed(decay, 30, RATE)).fit


@pytest.mark.parametrize("concurrency", [1, 3])
def test_designs_that_do_not_converge_are_left_without_a_bound(concurrency, tmp_path):
    def solve(rate, load):
        if rate * load > 30:
            raise RuntimeError("no convergence")
        return load * decay(rate)

    solver = probed(solve, 30, RATE | {"load": (0, 1)}, concurrency=concurrency)
    romcert.learn(solver).save(tmp_path / "model.json")
    model = romcert.load(tmp_path / "model.json")
    assert "The solver failed at" in " ".join(model.certificate.scope)
    lost = model.predict(parameters={"rate": 100, "load": 1})
    assert (lost.error_bound[-1], "failed" in lost.note) == (np.inf, True)

    sets = random_sets(model, 400, np.random.default_rng(0))
    trial = Trial.of(
        model, solver, {k: v[sets["rate"] * sets["load"] <= 30] for k, v in sets.items()}
    )
    bounded = np.isfinite(trial.bounds[:, 0])
    assert trial.coverage >= 0.95
    assert bounded.mean() >= 0.9
    assert trial.bounds[bounded, 0].max() <= 1e-3 * trial.change * 1.1
    audit = romcert.verify(model, solver, sample=60, seed=0)
    assert (audit.passed, len(audit.error) < 60) == (True, True)
    with pytest.raises(romcert.SolverError, match="no convergence"):
        romcert.verify(model, solver, parameters={"rate": 100, "load": 1})


def test_a_solver_that_mostly_fails_ends_the_job_and_names_a_design(monkeypatch):
    monkeypatch.setattr("romcert.retrying.FIRST_PAUSE", 0)
    with pytest.raises(romcert.SolverError, match=r"3 of 3 solves failed. At rate = .*NaN"):
        romcert.learn(probed(lambda rate: X * np.nan, 30, RATE))


def test_a_plan_costs_one_solve_and_is_near_the_job():
    calls = count()
    solver = probed(lambda rate: decay(rate + 0 * next(calls)), 30, RATE)
    plan = romcert.plan(solver)
    assert (next(calls), plan.most) == (1, 563)
    assert romcert.plan(solver, coverage=0.995).most == 500 + 643
    assert plan.steps == pytest.approx(romcert.learn(solver).provenance["steps"], rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 1}, "takes no `horizon`"),
        ({"input_range": (0, 1)}, "loads are `parameters`"),
        ({"degree": 2}, "does not use `degree`"),
        ({"energy": 0.9}, "does not use `energy`"),
        ({"route": "nonlinear"}, "steady"),
        ({"parameters": {"rate": 1}}, "needs a range"),
        ({"parameters": {"rate": (0, 1)}}, r"in \[0.1, 100\] only"),
        ({"max_steps": 40}, "at least 73 solves.*lower `coverage`"),
        ({"coverage": 0.9999}, "Lower it"),
    ],
)
def test_a_job_that_cannot_work_is_refused_without_a_solve(options, message):
    with pytest.raises(romcert.InvalidInput, match=message):
        romcert.learn(probed(pytest.fail, 30, RATE), **options)


def test_only_a_steady_solver_goes_without_dt():
    with pytest.raises(romcert.InvalidInput, match="takes no `dt`"):
        romcert.SteadySolver(decay, state_size=30, dt=1, input_size=0)
    with pytest.raises(romcert.InvalidInput, match="needs a positive one"):
        romcert.FunctionSolver(decay, state_size=30, input_size=0, dt=0)
    with pytest.raises(romcert.InvalidInput, match="loads as parameters"):
        romcert.SteadySolver(decay, state_size=30, input_size=1)


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_the_gradient_of_the_likelihood_matches_differences(profile):
    rng = np.random.default_rng(0)
    points, logs = rng.uniform(-1, 1, (15, 2)), np.append(rng.normal(0, 0.5, 9), -5)
    given = profile, likelihood._Pairs(points), np.sin(points @ rng.normal(size=(2, 3)))
    differences = approx_fprime(logs, lambda at: likelihood._loss(at, *given)[0])
    assert_allclose(likelihood._loss(logs, *given)[1], differences, atol=1e-4)
