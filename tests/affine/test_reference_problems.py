import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.model.residual_sum import ResidualSum
from romcert_solvers import examples
from tests.support.checks import three_inputs, tightness
from tests.support.public import TIME_STEPS, public_data, public_problem


def through_the_service(client, worker, problem, rank, **options):
    model = client.learn(
        client.add_solver(worker.url), inputs=problem.training_inputs, rank=rank, **options
    ).wait()
    assert model.certificate.kind == "probabilistic"
    for inputs in three_inputs(problem):
        error, ratio = tightness(model, problem.run(inputs), inputs)
        assert ratio <= 1.05 or error <= 1e-6
    return model


@pytest.mark.parametrize(
    ("name", "rank", "most_steps"),
    [("heat", 8, 136), ("implicit_pipe", 12, 400), ("explicit_pipe", 12, 1500)],
)
def test_the_examples_are_learned_exactly_and_bounded_tightly(client, lab, name, rank, most_steps):
    problem = getattr(examples, name)()
    model = through_the_service(
        client, lab.worker(f"romcert_solvers.examples:{name}"), problem, rank, affine=True
    )
    assert model.provenance["steps"] <= most_steps
    basis, inputs = model.basis, np.eye(model.input_size)
    stepped = problem.solver.step(basis.T, np.zeros((rank, len(inputs))))
    driven = problem.solver.step(np.zeros((len(inputs), len(basis))), inputs)
    assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-13)
    assert_allclose(model.operators.linear, (stepped @ basis).T, rtol=0, atol=1e-11)
    assert_allclose(model.operators.input, (driven @ basis).T, rtol=0, atol=1e-11)


def test_a_default_job_pays_at_most_three_simulations_for_its_tests(client, heat, heat_worker):
    promised, tested = (
        through_the_service(client, heat_worker, heat, 8, affine=affine).provenance["steps"]
        for affine in (True, False)
    )
    assert promised + 2 * 500 <= tested <= promised + 3 * 500


def test_the_steel_rail_is_served_from_its_file(client, lab):
    worker = lab.worker(public_data("rail_1357.mat"), "--dt", TIME_STEPS["rail_1357"])
    model = through_the_service(client, worker, public_problem("rail_1357"), 20)
    assert model.summary()["output_size"] == 6


@pytest.mark.parametrize("rank", [10, 20])
@pytest.mark.parametrize("name", ["building", "iss", "pde", "rail_1357"])
def test_public_benchmarks_are_bounded_in_states_and_outputs(name, rank):
    problem = public_problem(name)
    mass = problem.system.E if name == "rail_1357" else None
    options = {"inputs": problem.training_inputs, "input_range": (-1, 2)}
    model = romcert.learn(problem.solver, rank=rank, norm=mass, **options)
    assert np.abs(np.linalg.eigvals(model.operators.linear)).max() <= 1
    for inputs in three_inputs(problem):
        truth, run = problem.run(inputs), model.predict(inputs)
        error, ratio = tightness(model, truth, inputs, mass)
        assert ratio <= 1.2 or error <= 1e-4
        outputs = truth @ problem.solver.info.outputs.T
        errors = np.abs(outputs - run.outputs)
        assert (errors <= run.output_bound).all()
        large = errors.sum(axis=0) > 1e-4 * np.abs(outputs).sum(axis=0)
        assert (run.output_bound.sum(axis=0) <= 1.2 * errors.sum(axis=0))[large].all()


def test_a_declared_contraction_holds_for_the_rail_only_in_its_own_norm():
    problem = public_problem("rail_1357")
    options = {"inputs": problem.training_inputs, "rank": 10, "growth": "contraction"}
    options |= {"input_range": (-1, 2)}
    model = romcert.learn(problem.solver, norm=problem.system.E, **options)
    longer = np.vstack([problem.test_input] * 3)
    assert model.certificate.kind == "deterministic"
    assert tightness(model, problem.run(longer), longer, problem.system.E)[1] < 1.2
    with pytest.raises(romcert.InvalidInput, match="refute"):
        romcert.learn(problem.solver, **options)


def test_the_residual_sum_has_the_operators_of_its_definition(heat, heat_model):
    estimator, image = ResidualSum.of(heat_model), heat.A @ heat_model.basis
    assert_allclose(estimator.M1, image.T @ image, atol=1e-12)
    assert_allclose(estimator.M2, heat.B.T @ heat.B, atol=1e-12)
    assert_allclose(estimator.M3, heat.B.T @ image, atol=1e-12)
    states = heat_model.predict(heat.test_input).states()
    residuals = states[:-1] @ heat.A.T + heat.test_input @ heat.B.T - states[1:]
    assert_allclose(
        estimator.estimate(heat.test_input)[1:],
        np.linalg.norm(residuals, axis=1).cumsum(),
        atol=1e-9,
    )
