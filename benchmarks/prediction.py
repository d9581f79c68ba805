"""Prediction, against opinf, pyMOR and this machine's matrix product."""

import numpy as np
import opinf
from pymor.algorithms.timestepping import ImplicitEulerTimeStepper
from pymor.analyticalproblems.functions import GenericFunction
from pymor.core.logger import set_log_levels
from pymor.models.basic import InstationaryModel
from pymor.operators.constructions import LincombOperator, VectorOperator
from pymor.operators.numpy import NumpyMatrixOperator
from pymor.parameters.functionals import ConstantParameterFunctional, ProjectionParameterFunctional
from pymor.reductors.parabolic import ParabolicRBReductor

import romcert
from benchmarks.table import Row, seconds
from romcert.learning.polynomial import terms
from romcert.model import Model
from romcert.model.dynamics.polynomial import Operators
from romcert.model.frame import Frame
from romcert.system import System, named
from romcert_solvers import examples

STEPS = 20_000
TARGETS = {(10, 1): 100, (10, 2): 100, (10, 3): 100, (20, 1): 50, (20, 2): 50}


def both_models(rank, degree):
    """The same random operators, with one linear input, as our model and as opinf's."""
    monomials = terms.monomials({(d, 0) for d in range(1, degree + 1)} | {(0, 1)}, rank, 1)
    coefficients = 1e-3 * np.random.default_rng(0).standard_normal((rank, len(monomials)))
    coefficients[:, :rank] -= 0.1 * np.eye(rank)
    frame = Frame(np.zeros(rank), np.eye(rank))
    system = System(1.0, named((), 1, "input"))
    ours = Model("random", system, frame, Operators(monomials, coefficients, 1), frame.reference)

    kinds, degrees = opinf.operators, np.array([len(term) for term in monomials.terms])
    theirs = [
        kinds.LinearOperator(ours.operators.linear),
        kinds.InputOperator(ours.operators.input),
    ]
    higher = {2: kinds.QuadraticOperator, 3: kinds.CubicOperator}
    theirs += [higher[d](coefficients[:, degrees == d]) for d in range(2, degree + 1)]
    return ours, opinf.models.DiscreteModel(theirs)


def one_trajectory(rank, degree):
    (ours, theirs), inputs = (
        both_models(rank, degree),
        np.random.default_rng(1).standard_normal((STEPS, 1)),
    )

    def peer():
        return theirs.predict(np.zeros(rank), STEPS + 1, np.append(inputs, 0)[None])

    assert np.allclose(peer().T, ours.predict(inputs).reduced)
    own = seconds(lambda: ours.predict(inputs, bound=False), 15)
    work, detail = (
        f"One trajectory, degree {degree}, n = {rank}",
        f"{own / STEPS * 1e6:.3f} µs a step",
    )
    return Row(work, seconds(peer, 2) / own, "× opinf", TARGETS[rank, degree], detail=detail)


def batch():
    model, square = both_models(20, 2)[0], np.random.default_rng(0).random((2000, 2000))
    inputs = np.random.default_rng(1).standard_normal((1000, 1000, 1))
    rate = (
        2
        * model.operators.coefficients.size
        * inputs.size
        / seconds(lambda: model.predict(inputs, bound=False), 7)
    )
    peak = 2 * 2000**3 / seconds(lambda: square @ square)
    detail = f"{rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s"
    return Row(
        "1,000 trajectories, quadratic, n = 20",
        100 * rate / peak,
        "% of matrix product",
        50,
        detail=detail,
    )


def pymor_solve(problem, model):
    """pyMOR's reduced solve with its parabolic estimate, on our basis, with a varying input."""
    system, inputs = problem.system, problem.test_input
    mass, space = NumpyMatrixOperator(system.E.tocsc()), NumpyMatrixOperator(system.E).source
    count, (steps, _) = system.B.shape[1], inputs.shape
    loads = [VectorOperator(space.from_numpy(column)) for column in system.B.toarray().T]
    full = InstationaryModel(
        steps * system.dt,
        space.zeros(),
        NumpyMatrixOperator(-system.A.tocsc()),
        LincombOperator(
            loads, [ProjectionParameterFunctional("u", count, i) for i in range(count)]
        ),
        mass=mass,
        time_stepper=ImplicitEulerTimeStepper(steps),
        products={"l2": mass},
    )
    basis = space.from_numpy(model.basis)
    reduced = ParabolicRBReductor(
        full, basis, coercivity_estimator=ConstantParameterFunctional(1.0)
    ).reduce()
    signal = GenericFunction(
        lambda t: inputs[np.clip(np.rint(t[..., 0] / system.dt).astype(int) - 1, 0, steps - 1)],
        1,
        (count,),
    )
    return lambda: reduced.solve(mu={"u": signal}, return_error_estimate=True)


def with_bound(problem, rank):
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, rank=rank)
    own = seconds(lambda: model.predict(problem.test_input), 30)
    work, detail = (
        f"Prediction with its bound, {model.name}",
        f"{own / len(problem.test_input) * 1e6:.2f} µs a step",
    )
    return Row(work, seconds(pymor_solve(problem, model), 2) / own, "× pyMOR", 100, detail=detail)


def long_runs():
    problem = examples.heat()
    model = romcert.learn(
        problem.solver,
        inputs=problem.training_inputs,
        rank=8,
        norm=problem.system.E,
        growth="contraction",
    )
    signals = [np.sin(np.arange(steps) / 40) for steps in (10**4, 10**6)]
    assert np.isfinite(model.predict(signals[1]).error_bound).all()
    short, long = (
        seconds(lambda signal=signal: model.predict(signal)) / len(signal) for signal in signals
    )
    return Row(
        "Time per step with the bound, K = 10⁶", long / short, "× that at K = 10⁴", at_most=1.5
    )


def measure():
    set_log_levels({"pymor": "ERROR"})
    yield from (one_trajectory(*case) for case in TARGETS)
    yield batch()
    yield with_bound(examples.heat(), 8)
    yield with_bound(examples.implicit_pipe(), 12)
    yield long_runs()
