"""Answers found without the model, to compare it with."""

import numpy as np

import romcert


def solver_of(step, size=133, inputs=1, **info):
    return romcert.FunctionSolver(step, state_size=size, input_size=inputs, dt=0.01, **info)


def printed(values, digits):
    return np.array([float(f"{value:.{(digits or 17) - 1}e}") for value in values])


def rounded(problem, digits, rest=0.0):
    """A linear problem at rest at this level, whose answers are printed to so many digits."""
    return solver_of(lambda x, u: printed(rest + problem.A @ (x - rest) + problem.B @ u, digits))


def trajectory(solver, inputs, start=None, **parameters):
    states = [np.zeros(solver.info.state_size) if start is None else np.asarray(start, float)]
    for row in inputs:
        states.append(solver.step(states[-1][None], row[None], parameters)[0])
    return np.array(states)


def tightness(model, truth, inputs, mass=None, **options):
    """Assert that the bound holds at every step. Return the relative error, and bound ÷ error."""
    run = model.predict(inputs, **options)

    def norms(rows):
        return np.sqrt(np.vecdot(rows, rows if mass is None else (mass @ rows.T).T))

    error = norms(truth - run.states())
    assert (error <= run.error_bound).all()
    return error.sum() / (norms(truth).sum() or 1), run.error_bound.sum() / (error.sum() or 1)


def three_inputs(problem):
    """The test input, a step, and white noise."""
    shape, level = problem.test_input.shape, np.abs(problem.training_input).max()
    noise = np.random.default_rng(0).uniform(-level, level, shape)
    return problem.test_input, np.full(shape, level), noise


def galerkin(solver, basis, inputs, **parameters):
    states = [np.zeros(basis.shape[1])]
    for row in inputs:
        states.append(solver.step((basis @ states[-1])[None], row[None], parameters)[0] @ basis)
    return np.array(states)


def relative(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
