import numpy as np
import opinf
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert_solvers import examples
from tests.support.checks import relative, solver_of

SQUARE = {"fields": {"q": 63}, "lift": {"q": "q", "w": "q^2"}, "unlift": {"q": "q"}}


def test_formulas_travel_through_the_service_and_equal_the_built_in_lift(client, lab):
    problem = examples.cubic_reaction()
    options = {"horizon": 200, "initial_state": problem.initial_states(5, 0), "rank": 8}
    remote = client.add_solver(lab.worker("romcert_solvers.examples:cubic_reaction").url)
    served = client.learn(remote, lift=SQUARE, **options).wait()
    built_in = romcert.learn(problem.solver, lift="quadratic", **options)
    assert relative(served.predict(200).states(), built_in.predict(200).states()) < 1e-6
    assert not served.provenance["exact"]


def test_an_opinf_lifter_works_in_process_but_cannot_be_saved(tmp_path):
    problem = examples.cubic_reaction()
    start = problem.initial_states(5, 0)
    model = romcert.learn(
        problem.solver, horizon=200, initial_state=start, rank=10, lift=opinf.lift.QuadraticLifter()
    )
    assert relative(model.predict(200).states(), problem.run(np.empty((200, 0)), start[0])) < 1e-2
    with pytest.raises(romcert.InvalidInput, match="formulas"):
        model.save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_lift_that_does_not_invert_is_refused_before_any_query():
    solver, wrong = (
        solver_of(lambda x, u: pytest.fail("asked"), size=63),
        SQUARE | {"unlift": {"q": "w"}},
    )
    with pytest.raises(romcert.InvalidInput, match="round trip"):
        romcert.learn(solver, inputs=[np.ones(5)], initial_state=3.0, lift=wrong)


@pytest.mark.parametrize("offers_rhs", [True, False])
def test_a_continuous_model_has_the_projected_right_hand_side(offers_rhs):
    problem = examples.burgers(0.3)
    bare = romcert.FunctionSolver(
        problem.solver.step, state_size=128, input_size=1, dt=1e-4, batched=True
    )
    model = romcert.learn(
        problem.solver if offers_rhs else bare,
        inputs=[problem.training_input[:3000]],
        rank=10,
        continuous=True,
    )
    points, operators = np.random.default_rng(0).standard_normal((20, 11)), model.operators
    wanted = problem.solver.rhs(points[:, :10] @ model.basis.T, points[:, 10:]) @ model.basis
    assert relative(operators.monomials(points) @ operators.coefficients.T, wanted) <= 1e-9


def test_bursts_give_the_derivative_of_an_exact_stepper():
    rates = np.array([-1.0, -3.0])
    solver = solver_of(
        lambda x, u: np.exp(0.01 * rates) * x + np.expm1(0.01 * rates) / rates * u, size=2
    )
    model = romcert.learn(
        solver, inputs=[np.sin(np.arange(200) / 9)], basis=np.eye(2), continuous=True
    )
    assert_allclose(model.operators.linear, np.diag(rates), atol=1e-6)
    assert_allclose(model.operators.input, 1, atol=1e-6)
