"""A large batch is bounded by a smaller model, whose distance from the richer one is charged."""

from functools import cache

import numpy as np
import pytest

import romcert
from romcert.model.certificates.abridged import abridgements

SIZE, STEPS, RUNS = 60, 50, 200


@cache
def subject(seed):
    """A rod with a flow along it, a drift, a start away from rest, and two sources."""
    rng = np.random.default_rng(seed)
    flow = 0.2 * rng.random()
    A = 0.5 * np.eye(SIZE) + (0.24 + flow) * np.eye(SIZE, k=-1) + (0.24 - flow) * np.eye(SIZE, k=1)
    B, drift = rng.standard_normal((SIZE, 2)) * [1, 1e-3], 0.1 * seed * rng.standard_normal(SIZE)
    start, box = seed * np.sin(np.arange(SIZE) / 7), np.array([[-1, 2], [0, 3000.0]])
    solver = romcert.FunctionSolver(
        lambda x, u: A @ x + B @ u + drift, state_size=SIZE, input_size=2, dt=1.0
    )
    job = {"horizon": STEPS, "input_range": box, "outputs": np.eye(SIZE)[[3, 40]], "rank": 5}
    model = romcert.learn(solver, route="reprojection", initial_state=start, **job)

    def run(inputs):
        x = np.tile(start, (len(inputs), 1))
        return np.stack([x, *(x := x @ A.T + u @ B.T + drift for u in inputs.swapaxes(0, 1))], 1)

    shares = rng.random((RUNS, STEPS, 2))
    shares[50:100] = shares[50:100].round()
    shares[100:150] = shares[100:150, :1]
    shares[150:, 5:] = [1 / 3, 0]
    return model, run, box[:, 0] + shares * np.diff(box)[:, 0]


@pytest.mark.parametrize("seed", range(3))
def test_its_bounds_hold_and_are_within_a_percent_of_those_of_single_runs(seed):
    model, run, inputs = subject(seed)
    batch, alone = model.predict(inputs), [model.predict(each) for each in inputs]
    errors = run(inputs) - batch.states()
    assert (np.linalg.norm(errors, axis=2) <= batch.error_bound).all()
    assert (np.abs(errors[..., [3, 40]]) <= batch.output_bound).all()
    of_states = np.array([each.error_bound for each in alone])
    of_outputs = np.array([each.output_bound for each in alone])
    assert (np.abs(batch.error_bound - of_states) <= 0.01 * of_states).all()
    assert (np.abs(batch.output_bound - of_outputs) <= 0.01 * of_outputs.max(1)[:, None]).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_charges_cover_a_small_models_own_error_however_large(seed):
    model, run, inputs = subject(seed)
    known, changes = model.certificate, inputs - model.certificate.rich.base_input
    start = known.start(model, None)[0]
    peaks = np.maximum.accumulate(np.abs(np.pad(changes, [(0, 0), (1, 0), (0, 0)])), axis=1)
    peaks = np.pad(peaks, [(0, 0), (0, 0), (1, 0)], constant_values=1)
    # A wrong idea of the swings gives a poor basis, and so large errors to cover.
    for small in (found := abridgements(known.rich, start, 5, np.array([0, 1e-3]), STEPS)):
        own = small.operators.simulate(start.coordinates @ small.basis, changes)
        rich = (own @ small.basis.T).reshape(-1, len(small.basis))
        states = model.frame.reference + known.changes(model, rich).reshape(RUNS, -1, SIZE)
        errors = np.linalg.norm(run(inputs) - states, axis=2)
        bounds = small.tail + (small.charges * peaks).sum(axis=2)
        assert 0.2 < (errors / (bounds + 1e-12)).max() <= 1
    assert len(found) == 2


def test_a_smaller_model_serves_and_still_sees_an_input_leave_its_range(heat_model):
    low, high = heat_model.input_range[0]
    inputs = np.random.default_rng(0).uniform(low, high, (RUNS, STEPS, 1))
    inputs[70, 30] = high + 1e-3 * (high - low) + np.ptp(heat_model.certificate.input_range)
    batch, first = heat_model.predict(inputs), heat_model.predict(inputs[0])
    assert 1e-9 < np.abs(batch.error_bound[0, 1:] / first.error_bound[1:] - 1).max() < 0.01
    assert batch.note.startswith("Run 70: The bound is infinite from step 31")
    assert np.isfinite(np.delete(batch.error_bound, 70, axis=0)).all()
