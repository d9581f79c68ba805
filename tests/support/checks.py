"""Answers found without the model, to compare it with."""

import numpy as np
from numpy.testing import assert_allclose

import romcert


def solver_of(step, size=133, inputs=1, **info):
    return romcert.FunctionSolver(step, state_size=size, input_size=inputs, dt=0.01, **info)


def printed(values, digits):
    return np.array([float(f"{value:.{(digits or 17) - 1}e}") for value in values])


def rounded(problem, digits, rest=0.0):
    """A linear problem at rest at this level, whose answers are printed to so many digits."""
    return solver_of(
        lambda x, u: printed(rest + problem.A @ (x - rest) + problem.B @ u, digits), len(problem.A)
    )


def trajectory(solver, inputs, start=None, **parameters):
    states = [np.zeros(solver.info.state_size) if start is None else np.asarray(start, float)]
    for row in inputs:
        states.append(solver.step(states[-1][None], row[None], parameters)[0])
    return np.array(states)


def tightness(model, truth, inputs, mass=None, **options):
    """Assert that the bound is finite and true throughout. Return the error, and bound ÷ error."""
    run, error = _compared(model, truth, inputs, mass, options)
    assert np.isfinite(run.error_bound).all(), run.note
    size = _norms(truth, mass).sum()
    return error.sum() / (size or 1), run.error_bound.sum() / (error.sum() or 1)


def bounded_steps(model, truth, inputs, **options):
    """Assert that the bound is true where it is finite. Return how many steps that is."""
    run, _ = _compared(model, truth, inputs, None, options)
    finite = np.isfinite(run.error_bound)
    assert finite.all() or run.note
    return int(finite[1:].sum())


def _compared(model, truth, inputs, mass, options):
    run = model.predict(inputs, **options)
    error = _norms(truth - run.states(), mass)
    assert (error <= run.error_bound).all()
    return run, error


def _norms(rows, mass):
    return np.sqrt(np.vecdot(rows, rows if mass is None else (mass @ rows.T).T))


def three_inputs(problem):
    """The test input, and a step and white noise within the range of the training."""
    shape, training = problem.test_input.shape, problem.training_input
    noise = np.random.default_rng(0).uniform(training.min(axis=0), training.max(axis=0), shape)
    return problem.test_input, np.tile(training.max(axis=0), (shape[0], 1)), noise


def galerkin(solver, basis, inputs, **parameters):
    states = [np.zeros(basis.shape[1])]
    for row in inputs:
        states.append(solver.step((basis @ states[-1])[None], row[None], parameters)[0] @ basis)
    return np.array(states)


def relative(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def reloaded(model, path, inputs, design):
    """The model from a file, once its session and its batch have repeated the first one's run."""
    model.save(path)
    loaded, run = romcert.load(path), model.predict(inputs, parameters=design)
    session = loaded.session(parameters=design)
    moments = [session.now, *map(session.step, inputs)]
    assert_allclose([each.outputs for each in moments], run.outputs, atol=1e-9)
    assert_allclose([each.output_bound for each in moments], run.output_bound, atol=1e-9)
    batch = loaded.predict([inputs / 2, inputs], parameters=design)
    assert_allclose(batch.error_bound[1], run.error_bound, atol=1e-9)
    return loaded, run
