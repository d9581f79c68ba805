import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from tests.support.checks import (
    bounded_steps,
    rounded,
    solver_of,
    three_inputs,
    tightness,
    trajectory,
)

PLACES = np.linspace(0, 1, 133)


def relative_bound(model, problem):
    distance = np.linalg.norm(problem.run(problem.training_input), axis=1).max()
    return model.predict(problem.training_input).error_bound.max() / distance


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-8])
def test_a_tolerance_gives_the_smallest_rank_that_meets_it(heat, tolerance):
    model = romcert.learn(heat.solver, inputs=heat.training_inputs, tolerance=tolerance)
    smaller = romcert.learn(heat.solver, inputs=heat.training_inputs, rank=model.rank - 1)
    assert relative_bound(model, heat) <= tolerance < relative_bound(smaller, heat)


@pytest.mark.parametrize(
    ("digits", "steps", "cause"), [(6, None, "noise"), (None, 85, "max_steps")]
)
def test_an_unreachable_tolerance_says_what_is_reachable(heat, digits, steps, cause):
    solver = rounded(heat, digits)
    options = {"inputs": heat.training_inputs, "max_steps": steps, "affine": bool(steps)}
    with pytest.raises(romcert.OutOfReach, match=cause) as refusal:
        romcert.learn(solver, tolerance=1e-9, **options)
    reachable = float(re.search(r"of (\S+) is reachable", str(refusal.value))[1])
    assert relative_bound(romcert.learn(solver, tolerance=reachable, **options), heat) <= reachable


@pytest.mark.parametrize(
    ("budget", "affine", "enough"),
    [
        (5, True, False),
        (40, True, False),
        (90, True, True),
        (900, False, False),
        (1600, False, True),
    ],
)
def test_the_budget_is_kept_and_every_step_is_counted(heat, budget, affine, enough):
    calls = []
    solver = solver_of(lambda x, u: calls.append(1) or heat.A @ x + heat.B @ u)
    options = {"inputs": heat.training_inputs, "rank": 6, "max_steps": budget, "affine": affine}
    if not enough:
        with pytest.raises(romcert.OutOfReach, match="too few"):
            romcert.learn(solver, **options)
    else:
        model = romcert.learn(solver, **options)
        assert model.provenance["steps"] == len(calls)
        tightness(model, heat.run(heat.test_input), heat.test_input)
    assert len(calls) <= budget


def test_a_range_alone_gives_a_model_for_any_input_in_it(heat):
    model = romcert.learn(heat.solver, horizon=500, input_range=(-2, 2), tolerance=1e-3)
    farthest = np.linalg.norm(heat.run(np.full(500, 2.0)), axis=1).max()
    for signal in three_inputs(heat):
        inputs = 2 * np.sign(signal)
        tightness(model, heat.run(inputs), inputs)
        assert model.predict(inputs).error_bound.max() <= 1e-3 * farthest


def test_initial_states_old_and_new_without_any_input(heat):
    solver, nothing = solver_of(lambda x, u: heat.A @ x + 0.01, inputs=0), np.empty((200, 0))
    starts = np.array([5 + PLACES, np.sin(3 * PLACES), PLACES**2])
    model = romcert.learn(solver, horizon=200, initial_state=starts, rank=8)
    for start in starts:
        assert (
            tightness(model, trajectory(solver, nothing, start), 200, initial_state=start)[1] < 1.05
        )
    new = starts[0] + 1e-3 * np.cos(40 * PLACES)
    assert np.isfinite(
        tightness(model, trajectory(solver, nothing, new), 200, initial_state=new)[1]
    )


def test_a_given_basis_gives_the_galerkin_model(heat):
    basis = np.linalg.qr(np.vander(PLACES, 5))[0]
    model = romcert.learn(heat.solver, inputs=heat.training_inputs, basis=basis)
    assert_allclose(model.basis, basis, atol=1e-13)
    assert_allclose(model.operators.linear, basis.T @ heat.A @ basis, atol=1e-12)
    assert tightness(model, heat.run(heat.test_input), heat.test_input)[1] < 1.05


@pytest.mark.parametrize("form", ["weights", "sparse", "dense"])
def test_the_bound_is_in_the_given_norm(heat, form):
    mass = np.diag(1 + 100 * PLACES) if form == "weights" else heat.system.E.toarray()
    norm = {"weights": np.diag(mass), "sparse": heat.system.E, "dense": mass}[form]
    model = romcert.learn(heat.solver, inputs=heat.training_inputs, rank=6, norm=norm)
    assert_allclose(model.basis.T @ mass @ model.basis, np.eye(6), atol=1e-12)
    assert tightness(model, heat.run(heat.test_input), heat.test_input, mass)[1] < 1.05


def test_fields_of_different_scales_each_get_a_useful_bound(heat):
    units = np.repeat([1e5, 1e-3], [66, 67])
    fields = [{"name": "p", "size": 66, "scale": 1e5}, {"name": "c", "size": 67, "scale": 1e-3}]
    solver = solver_of(lambda x, u: units * (heat.A @ (x / units) + heat.B @ u), fields=fields)
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=8, norm="fields")
    run, truth = model.predict(heat.test_input), trajectory(solver, heat.test_input)
    for name, part in {"p": np.s_[:, :66], "c": np.s_[:, 66:]}.items():
        error = np.linalg.norm((truth - run.states())[part], axis=1)
        assert (error <= run.field_bound[name]).all()
        assert run.field_bound[name].max() < 1e-3 * np.linalg.norm(truth[part], axis=1).max()


def test_past_the_horizon_the_bound_goes_on_only_if_the_solver_provably_contracts(heat):
    longer = np.vstack([heat.test_input] * 10)
    for damping, lasts in (1, False), (0.9, True):
        solver = solver_of(lambda x, u, damping=damping: damping * heat.A @ x + heat.B @ u)
        model = romcert.learn(solver, inputs=heat.training_inputs, rank=6)
        steps = bounded_steps(model, trajectory(solver, longer), longer)
        assert steps == (len(longer) if lasts else 500)


def test_a_solver_declared_affine_has_no_range(heat):
    model = romcert.learn(heat.solver, inputs=heat.training_inputs, rank=6, affine=True)
    assert tightness(model, heat.run(1e6 * heat.test_input), 1e6 * heat.test_input)[1] < 1.05


def test_an_unstable_galerkin_model_is_not_delivered():
    matrix, basis = np.array([[0.9, 5], [0, 0.9]]), np.ones((2, 1)) / 2**0.5
    solver, inputs = solver_of(lambda x, u: matrix @ x + u, size=2), np.ones((100, 1))
    model = romcert.learn(solver, inputs=[inputs], basis=basis)
    assert (basis.T @ matrix @ basis).item() > 1 > abs(model.operators.linear.item())
    assert tightness(model, trajectory(solver, inputs), inputs)[1] < 1.05


def test_a_growing_solver_keeps_its_growth():
    solver = solver_of(lambda x, u: [1.01, 0.5] * x + u, size=2)
    model = romcert.learn(solver, inputs=[np.ones(100)], rank=2)
    assert_allclose(np.sort(np.linalg.eigvals(model.operators.linear)), [0.5, 1.01])


def test_a_plan_spends_only_the_checks(heat):
    calls = []
    solver = solver_of(lambda x, u: calls.append(1) or heat.A @ x + heat.B @ u)
    plan = romcert.plan(solver, inputs=heat.training_inputs, rank=8)
    assert len(calls) == plan.stages[0].steps
    spent = romcert.learn(solver, inputs=heat.training_inputs, rank=8).provenance["steps"]
    assert spent / 2 < plan.steps < 2 * spent


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 200}, "only 133"),
        ({"rank": 3, "tolerance": 0.1}, "not both"),
        ({"ranks": 3}, "ranks: there is no such option"),
        ({"inputs": [np.ones((9, 2))]}, r"expected \(steps, 1\)"),
        ({"inputs": [[np.nan]]}, "NaN"),
        ({"inputs": []}, "needs `inputs`"),
        ({"initial_state": np.ones(5)}, "initial_state has shape"),
        ({"norm": -np.ones(133)}, "positive"),
        ({"norm": np.ones((133, 133)) - 0.5 * np.eye(133)}, "positive definite"),
        ({"basis": np.ones((133, 2))}, "depends on the ones before"),
        ({"outputs": np.ones((133, 2))}, "Transpose"),
        ({"horizon": 10**9}, "horizon"),
        ({"lag": 2, "continuous": True}, "continuous model has no"),
        ({"lag": 2, "growth": "contraction"}, "do not combine"),
        ({"observed": [0, 0]}, "twice"),
        ({"calibration": [np.ones(5)]}, "needs 19"),
        ({"calibration": [np.ones(5)] * 19}, "repeats"),
        ({"degree": 4, "rank": 100}, "4,780,230 unknowns"),
    ],
)
def test_a_bad_job_is_refused_before_any_query(options, message):
    solver = solver_of(lambda x, u: pytest.fail("The solver was asked."))
    with pytest.raises(romcert.InvalidInput, match=message):
        romcert.learn(solver, **{"inputs": [np.ones(9)]} | options)


def test_a_signal_as_nested_lists_is_one_signal(heat):
    model = romcert.learn(heat.solver, inputs=heat.training_input.tolist(), rank=3)
    assert model.provenance["horizon"] == len(heat.training_input)


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda solver, model: romcert.learn(solver.step, inputs=[np.ones(9)]), "FunctionSolver"),
        (lambda solver, model: romcert.learn(solver, inputs=[np.zeros(9)]), "all zero"),
        (lambda solver, model: romcert.verify("model.npz", solver), "romcert.load"),
        (lambda solver, model: romcert.verify(model, "http://worker"), "Client"),
        (lambda solver, model: model.predict([1], parameters=0.3), "by its name"),
    ],
)
def test_a_mistaken_argument_gets_its_remedy(heat, heat_model, mistake, remedy):
    with pytest.raises(romcert.InvalidInput, match=remedy):
        mistake(heat.solver, heat_model)
