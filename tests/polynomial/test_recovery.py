import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import romcert
from romcert.learning.bases import StreamingPod
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.lattice import Lattice
from romcert_solvers import examples
from tests.support.checks import galerkin, relative, solver_of, trajectory
from tests.support.rod import INPUT, rod


def from_galerkin(problem, model, **parameters):
    wanted = galerkin(problem.solver, model.basis, problem.test_input, **parameters)
    return relative(model.predict(problem.test_input, parameters=parameters).reduced, wanted)


@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 99))
def test_a_lattice_recovers_any_polynomial(variables, degree, seed):
    rng, monomials = np.random.default_rng(seed), terms.complete(variables, degree)
    lattice = Lattice.around(monomials, rng.uniform(-1, 1, variables), rng.uniform(1, 2, variables))
    coefficients = rng.standard_normal((len(monomials), 2))
    assert_allclose(
        lattice.interpolate(monomials(lattice.points()) @ coefficients), coefficients, atol=1e-10
    )


@given(st.integers(2, 60), st.integers(1, 40), st.integers(0, 99))
def test_streaming_pod_equals_the_svd(length, rows, seed):
    rng = np.random.default_rng(seed)
    data = (
        rng.standard_normal((100, length))
        * np.logspace(0, -12, length)
        @ np.linalg.qr(rng.random((length, length)))[0]
    )
    pod = StreamingPod(length, length)
    for start in range(0, 100, rows):
        pod.add(data[start : start + rows])
    assert_allclose(pod.values, np.linalg.svd(data)[1], atol=1e-12)
    assert_allclose(pod.modes @ pod.modes.T, np.eye(length), atol=1e-12)


@pytest.mark.parametrize(
    ("problem", "rank", "degree"),
    [
        (examples.burgers(0.3), 10, 2),
        (examples.burgers(0.3), 25, 2),
        (examples.chafee_infante(), 12, 3),
    ],
)
def test_polynomial_steps_give_the_galerkin_model(problem, rank, degree):
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, rank=rank)
    assert from_galerkin(problem, model) <= 1e-10
    assert model.provenance["exact"]
    assert (model.operators.degree, model.certificate.kind) == (degree, "none")
    assert "calibration" in model.predict(problem.test_input).note

    snapshots = problem.run(problem.training_input)
    again = romcert.learn(
        problem.solver, inputs=problem.training_inputs, basis=model.basis, snapshots=[snapshots]
    )
    assert again.provenance["steps"] <= 1.2 * len(again.operators.monomials) + 60
    assert relative(*(each.predict(problem.test_input).reduced for each in (again, model))) <= 1e-10


@pytest.mark.parametrize("options", [{}, {"parameter_samples": 10}])
def test_a_parameter_range_is_exact_at_unseen_values(options):
    problem = examples.burgers()
    model = romcert.learn(
        problem.solver,
        inputs=problem.training_inputs,
        rank=10,
        parameters={"mu": (0.1, 1)},
        **options,
    )
    assert max(from_galerkin(problem, model, mu=mu) for mu in np.linspace(0.13, 0.97, 7)) <= 1e-9
    with pytest.raises(romcert.InvalidInput, match="outside"):
        model.predict(problem.test_input, parameters={"mu": 1.01})


def test_parameters_of_an_implicit_step_are_interpolated():
    second = np.diff(np.eye(32), 2, axis=0)[:, 1:-1]
    left = np.diag(np.arange(30) < 15)

    def step(x, u, a, b):
        operator = (a * left + b * ~left * np.eye(30)) @ second
        return np.linalg.solve(np.eye(30) - 20 * operator, x + u)

    solver, box = solver_of(step, size=30), {"a": (0.1, 1), "b": (0.1, 1)}
    model = romcert.learn(solver, inputs=[INPUT], rank=12, parameters=box, calibration=[INPUT] * 19)
    truth, run = (
        trajectory(solver, INPUT, a=0.23, b=0.71),
        model.predict(INPUT, parameters={"a": 0.23, "b": 0.71}),
    )
    assert relative(run.states(), truth) < 1e-4
    assert not model.provenance["exact"]
    assert model.certificate.kind == "statistical"


def test_trajectory_reprojection_agrees_or_reports_its_rank():
    problem = examples.burgers(0.3)
    options = {"inputs": problem.training_inputs, "method": "trajectory"}
    assert from_galerkin(problem, romcert.learn(problem.solver, rank=8, **options)) < 1e-9
    with pytest.raises(romcert.OutOfReach, match="rank deficient"):
        romcert.learn(problem.solver, inputs=[np.ones(300)], rank=8, method="trajectory")


def test_stated_terms_that_miss_one_are_not_called_exact():
    problem = examples.burgers(0.3)
    options = {"inputs": [problem.training_input[:2000]], "rank": 5, "method": "designed"}
    assert romcert.learn(problem.solver, terms=["x", "u", "xx", "xu"], **options).provenance[
        "exact"
    ]
    assert not romcert.learn(problem.solver, terms=["x", "u", "xx"], **options).provenance["exact"]


def test_an_implicit_step_is_fitted_in_its_own_form():
    problem = examples.implicit_burgers()
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, rank=24)
    assert (
        relative(model.predict(problem.test_input).states(), problem.run(problem.test_input))
        <= 2e-5
    )
    assert (model.operators.theta, model.provenance["exact"]) == (1, False)


def test_the_rank_follows_energy_or_tolerance():
    solver = rod(cubic=0.05)
    truth = trajectory(solver, INPUT)
    squares = np.linalg.svd(truth)[1] ** 2
    by_energy = romcert.learn(solver, inputs=[INPUT], energy=0.9999)
    assert by_energy.rank == 1 + np.argmax(squares.cumsum() >= 0.9999 * squares.sum())
    states = romcert.learn(solver, inputs=[INPUT], tolerance=1e-4).predict(INPUT).states()
    assert (
        np.linalg.norm(states - truth, axis=1).max() <= 1e-4 * np.linalg.norm(truth, axis=1).max()
    )


def test_snapshots_alone_give_plain_operator_inference(tmp_path):
    inputs, solver = np.random.default_rng(0).uniform(-1, 1, (300, 1)), rod(size=4, cubic=0.05)
    np.save(tmp_path / "run.npy", trajectory(solver, inputs))
    model = romcert.learn(snapshots=[str(tmp_path / "run.npy")], inputs=[inputs], rank=4, degree=3)
    assert relative(model.predict(INPUT).states(), trajectory(solver, INPUT)) < 1e-6
    assert (model.provenance["exact"], model.provenance["steps"]) == (False, 0)

    few = {
        "snapshots": [trajectory(solver, inputs[:20])],
        "inputs": [inputs[:20]],
        "rank": 4,
        "degree": 3,
    }
    with pytest.raises(romcert.OutOfReach, match="20 of 56 unknowns"):
        romcert.learn(**few)
    with pytest.warns(UserWarning, match="falls short"):
        assert "rank deficient" in romcert.learn(**few, ridge="auto").provenance["evidence"]


def test_runs_too_large_for_memory_give_the_same_model(monkeypatch):
    options = {"inputs": [INPUT], "rank": 5}
    wanted = romcert.learn(rod(cubic=0.05), **options).predict(INPUT).states()
    monkeypatch.setattr("romcert.learning.polynomial.recordings.IN_MEMORY", 0)
    monkeypatch.setattr("romcert.learning.polynomial.recordings.CHUNK_VALUES", 1)
    assert (
        relative(romcert.learn(rod(cubic=0.05), **options).predict(INPUT).states(), wanted) < 1e-9
    )


def test_designed_points_shrink_if_the_solver_rejects_them():
    inner = rod(cubic=0.05)

    def step(x, u):
        if x.min() < -0.05:
            raise ValueError("a negative density")
        return inner.step(x[None], u[None])[0]

    model = romcert.learn(solver_of(step, size=40), inputs=[1 + INPUT], rank=5)
    assert (
        relative(model.predict(1 + INPUT).reduced, galerkin(inner, model.basis, 1 + INPUT)) < 1e-6
    )


def test_a_runge_kutta_step_of_a_cubic_equation_gets_cubic_terms():
    def step(x, u):
        middle = x + 0.05 * (u - x - x**3)
        return x + 0.1 * (u - middle - middle**3)

    solver = solver_of(step, size=1)
    model = romcert.learn(solver, inputs=[2 * INPUT], rank=1)
    assert relative(model.predict(-2 * INPUT).states(), trajectory(solver, -2 * INPUT)) < 2e-2


def test_snapshots_without_inputs_do_not_switch_the_tolerance_off():
    solver = rod(cubic=0.05)
    truth = trajectory(solver, INPUT)
    model = romcert.learn(solver, inputs=[INPUT], snapshots=[truth[::20]], tolerance=1e-4)
    assert relative(model.predict(INPUT).states(), truth) < 1e-3


def test_snapshots_are_never_paired_with_signals_that_the_user_did_not_give():
    snapshots = [trajectory(rod(), INPUT)] * 8
    with pytest.raises(romcert.InvalidInput, match="needs the inputs"):
        romcert.learn(rod(), snapshots=snapshots, input_range=(-1, 1), method="snapshots")


def test_an_accepted_deficiency_is_recorded():
    options = {"inputs": [np.ones(40)], "rank": 8, "method": "trajectory", "ridge": "auto"}
    record = romcert.learn(rod(cubic=0.05), **options).provenance
    assert "rank deficient" in record["evidence"]
    assert not record["exact"]


def test_queries_keep_to_the_range_of_the_inputs():
    solver = solver_of(lambda x, u: rod().step(x[None], np.sqrt(u)[None])[0], size=40)
    model = romcert.learn(solver, horizon=60, input_range=(0, 1), rank=6)
    opening = (1 + INPUT) / 2
    assert relative(model.predict(opening).states(), trajectory(solver, opening)) < 0.1


def test_a_clamp_that_no_run_meets_does_not_spoil_the_model():
    solver = solver_of(lambda x, u: rod().step(x[None], u[None])[0].clip(0), size=40)
    *training, test = ((1 + np.sin(np.arange(80)[:, None] / pace)) / 2 for pace in (5, 9, 20, 7))
    model = romcert.learn(solver, inputs=training)
    assert relative(model.predict(test).states(), trajectory(solver, test)) < 0.01


@pytest.mark.parametrize("form", [{}, {"degree": 1}], ids=["exact", "stated"])
def test_a_training_error_never_passes_for_that_of_new_runs(form):
    solver = solver_of(lambda x, u: rod().step(x[None], u[None])[0] - 0.05 * x**2, size=40)
    *training, test = ((1 + np.sin(np.arange(80)[:, None] / pace)) / 2 for pace in (9, 20, 2))
    alone, validated = (
        romcert.learn(solver, inputs=training, rank=3, **form, **more)
        for more in ({}, {"validation": [test]})
    )

    def share(model, signals):
        runs = np.array([trajectory(solver, each) for each in signals])
        errors = model.predict(np.array(signals)).states() - runs
        return np.linalg.norm(errors, axis=2).max() / np.linalg.norm(runs, axis=2).max()

    assert alone.provenance["validation_error"] is None
    assert "misfit" in repr(alone)
    assert "not fitted to" not in " ".join(repr(alone).split())
    assert alone.provenance["training_error"] == pytest.approx(share(alone, training))
    assert validated.provenance["training_error"] == pytest.approx(share(validated, training))
    assert validated.provenance["validation_error"] == pytest.approx(share(validated, [test]))
