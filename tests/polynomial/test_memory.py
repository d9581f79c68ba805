import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from tests.support.checks import relative, solver_of, trajectory
from tests.support.rod import INPUT, rod


@pytest.mark.parametrize("observed", [None, np.arange(0, 12, 2)])
def test_linear_memory_has_its_closed_form(observed):
    rng, lag = np.random.default_rng(0), 5
    A, B = 0.15 * rng.standard_normal((12, 12)), rng.standard_normal((12, 2))
    selection = np.eye(12)[slice(None) if observed is None else observed]
    basis = np.linalg.qr(rng.standard_normal((len(selection), 3)))[0]
    solver = solver_of(lambda x, u: A @ x + B @ u, size=12, inputs=2)
    model = romcert.learn(
        solver, inputs=[rng.uniform(-1, 1, (30, 2))], basis=basis, lag=lag, observed=observed
    )

    Q = selection.T @ basis
    hidden = A @ (np.eye(12) - Q @ Q.T)
    wanted = [
        Q.T @ np.linalg.matrix_power(hidden, k) @ np.hstack([A @ Q, B]) for k in range(lag + 1)
    ]
    operators = model.operators
    assert_allclose(
        [np.hstack([operators.linear, operators.input]), *operators.delays], wanted, atol=1e-12
    )
    checks = model.provenance["stages"]["checking the solver"]
    assert model.provenance["steps"] == (3 + 2) * (lag + 1) + checks + 1


def test_an_unstable_truncation_is_not_delivered():
    A = np.array([[0.5, 0.8], [0.8, -0.5]])
    solver = solver_of(lambda x, u: A @ x + [u[0], 0], size=2)
    options = {"inputs": [INPUT], "basis": np.eye(2)[:, :1]}
    with pytest.raises(romcert.OutOfReach, match="unstable"):
        romcert.learn(solver, lag=1, **options)
    assert (
        np.abs(romcert.learn(solver, lag="auto", **options).predict(np.ones(5000)).reduced).max()
        < 100
    )


def test_the_learner_never_sees_hidden_entries():
    """Two solvers store their hidden entries with opposite signs, so only those differ."""
    inner, observed = rod(cubic=0.05), np.arange(0, 40, 2)

    def learned(sign):
        signs = np.where(np.arange(40) % 2, sign, 1)

        def step(x, u):
            restarted = x.tobytes() not in answers
            answer = signs * inner.step((x if restarted else signs * x)[None], u[None])[0]
            answers.add(answer.tobytes())
            return answer

        answers = set()
        return romcert.learn(
            solver_of(step, size=40), inputs=[INPUT, 1 - INPUT], rank=3, observed=observed
        )

    first, second = learned(1), learned(-1)
    assert first.basis.shape == (20, 3)
    assert_array_equal(first.basis, second.basis)
    assert_array_equal(first.operators.coefficients, second.operators.coefficients)


def test_a_run_at_rest_does_no_harm():
    solver, observed = rod(size=6, cubic=0.05), [0, 1]
    model = romcert.learn(solver, inputs=[0 * INPUT, INPUT], rank=2, observed=observed)
    assert relative(model.predict(INPUT).states(), trajectory(solver, INPUT)[:, observed]) < 0.1
