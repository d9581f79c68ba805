"""Noise, offsets, limits and hidden state."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.sparse.linalg import cg

import romcert
from tests.support.checks import (
    bounded_steps,
    rounded,
    solver_of,
    three_inputs,
    tightness,
    trajectory,
)

JITTER = np.random.default_rng(0)


def kind(solver, inputs, rank=4):
    try:
        return romcert.learn(solver, inputs=inputs, rank=rank).certificate.kind
    except romcert.UnfitSolver:
        return "refused"


def test_seven_digits_keep_the_bound_tight(heat):
    solver = rounded(heat, 7)
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6)
    assert tightness(model, trajectory(solver, heat.test_input), heat.test_input)[1] <= 2.5


def test_seven_digits_at_300_hold_for_tiny_inputs(heat):
    solver, start = rounded(heat, 7, rest=300), np.full(133, 300.0)
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6, initial_state=start)
    for scale in (1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0):
        inputs = scale * heat.test_input
        assert np.isfinite(tightness(model, trajectory(solver, inputs, start), inputs)[1])


@pytest.mark.parametrize("store", [np.float32, lambda x: np.round(x, 5)])
def test_other_number_formats_are_noise_too(heat, store):
    solver = solver_of(lambda x, u: store(heat.A @ store(x) + heat.B @ u))
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=5)
    for inputs in (heat.test_input, 1e-5 * heat.test_input):
        assert np.isfinite(tightness(model, trajectory(solver, inputs), inputs)[1])


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-1.5, 1.5), (-3, 30), (-30, 7), (-12, 12)])
def test_a_clipped_input_never_gets_a_false_bound(heat, low, high):
    level = np.abs(heat.training_input).max()
    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ np.clip(u, low * level, high * level))
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6)
    assert np.isfinite(model.predict(heat.training_input).error_bound).all()
    for scale, signal in itertools.product((1, -1.2, 2, -5, 9, 100), three_inputs(heat)):
        steps = bounded_steps(model, trajectory(solver, scale * signal), scale * signal)
        assert steps == len(signal) or scale != 1
    assert "input leaves" in model.predict(100 * heat.test_input).note


@pytest.mark.parametrize("limit", [3, 8, 20])
def test_a_saturating_state_never_gets_a_false_bound(heat, limit):
    ceiling = limit * np.abs(heat.run(heat.training_input)).max()
    solver = solver_of(lambda x, u: np.minimum(heat.A @ x + heat.B @ u, ceiling))
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6)
    assert model.certificate.kind == "probabilistic"
    for scale, signal in itertools.product((0.1, 1, 3, 9), three_inputs(heat)):
        steps = bounded_steps(model, trajectory(solver, scale * signal), scale * signal)
        assert steps == len(signal) or scale > 0.1 or (limit == 3 and steps > 100)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_results_scale_with_the_state(heat, scale):
    plain, scaled = (
        romcert.learn(
            solver_of(lambda x, u, s=s: heat.A @ x + s * heat.B @ u),
            inputs=heat.training_inputs,
            rank=6,
        )
        for s in (1, scale)
    )
    ours, theirs = scaled.predict(heat.test_input), plain.predict(heat.test_input)
    assert scaled.provenance["steps"] == plain.provenance["steps"]
    assert_allclose(ours.states() / scale, theirs.states(), atol=1e-9)
    assert_allclose(ours.error_bound[2:] / scale, theirs.error_bound[2:], rtol=1e-3)


@pytest.mark.parametrize("only_when_continued", [False, True])
def test_a_history_is_refused(heat, only_when_continued):
    last = {"state": np.zeros(133), "answer": None}

    def step(x, u):
        continued = np.array_equal(x, last["answer"]) or not only_when_continued
        before = last["state"] if continued else x
        last.update(state=x, answer=heat.A @ (4 * x - before) / 3 + heat.B @ u)
        return last["answer"]

    assert kind(solver_of(step), heat.training_inputs) == "refused"


@pytest.mark.parametrize("forcing", [lambda k: np.sin(k / 50), lambda k: k > 60])
def test_a_clock_is_refused(heat, forcing):
    clock = itertools.count()
    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ (u + forcing(next(clock))))
    assert kind(solver, heat.training_inputs) == "refused"


def test_a_rollout_that_differs_from_restarts_gets_no_linear_certificate(heat):
    def rollout(x, inputs):
        return heat.run(inputs, x)[1:] * (1 + 1e-6 * np.arange(len(inputs)))[:, None]

    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ u, rollout=rollout)
    assert romcert.check(solver)["restart fidelity"].passed is False
    with pytest.raises(romcert.UnfitSolver, match="not restartable"):
        romcert.learn(solver, inputs=heat.training_inputs, route="reprojection")
    assert kind(solver, heat.training_inputs) == "none"  # its runs change with time


def test_a_wrapped_program_needs_a_rollout(heat):
    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ u, wrapped=True)
    assert kind(solver, heat.training_inputs) == "refused"


@pytest.mark.parametrize(
    "bend",
    [
        lambda x, u: (x, np.clip(u, -50, 50)),
        lambda x, u: (np.clip(x, -10, 10), u),
        lambda x, u: (x - 1e-12 * x**3, u),
        lambda x, u: (x + 1e-3 * np.abs(x), u),
        lambda x, u: (x + 1e-7 * JITTER.random(133), u),
    ],
    ids=["input", "state", "cubic", "kink", "unrepeatable"],
)
def test_what_is_not_affine_gets_no_linear_certificate(heat, bend):
    def step(x, u):
        x, u = bend(x, u)
        return heat.A @ x + heat.B @ u

    assert kind(solver_of(step), heat.training_inputs) in ("none", "refused")


def test_probes_shrink_to_what_the_solver_accepts(heat):
    def step(x, u):
        if x.min() < 200:
            raise ValueError("the material table ends at 200 K")
        return 300 + heat.A @ (x - 300) + heat.B @ u

    solver, start = solver_of(step), np.full(133, 300.0)
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6, initial_state=start)
    assert (
        tightness(model, trajectory(solver, heat.training_input, start), heat.training_input)[1]
        < 1.05
    )


def test_verify_notices_a_changed_solver(heat, heat_model):
    assert romcert.verify(heat_model, heat.solver, seed=0).passed
    audit = romcert.verify(
        heat_model, solver_of(lambda x, u: heat.A @ x + 1.01 * heat.B @ u), seed=0
    )
    assert not audit.passed
    assert "FAILS" in repr(audit)


def test_an_end_stop_is_found_although_the_state_is_largest_elsewhere():
    """An oscillator's position is extreme when its much larger velocity is zero."""
    step = np.linalg.inv(np.eye(2) - 0.01 * np.array([[0, 1], [-400, -1]]))
    inputs = np.sin(0.15 * np.arange(300))[:, None]
    free = trajectory(solver_of(lambda x, u: step @ (x + np.append(0, u)), size=2), inputs)
    stop = [0.8 * free[:, 0].max(), np.inf]
    solver = solver_of(lambda x, u: np.minimum(step @ (x + np.append(0, u)), stop), size=2)
    assert kind(solver, [inputs], rank=2) == "none"


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_on_a_difference_of_inputs_shrinks_the_range(heat, seed):
    solver = solver_of(
        lambda x, u: heat.A @ x + heat.B[:, 0] * (u[1] + np.clip(u[0] - u[2], -2.1, 2.1)), inputs=3
    )
    training = np.sin(np.outer(np.arange(200), [0.1, 0.2, 0.3]))
    model = romcert.learn(solver, inputs=[training], rank=6, seed=seed)
    assert np.isinf(model.predict(np.tile([1.5, 0, -1.5], (9, 1))).error_bound[1:]).all()


@pytest.mark.parametrize("threshold", [10, 1, 0.1])
def test_a_cut_in_threshold_is_not_noise(heat, threshold):
    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ (u * (abs(u) > threshold)))
    assert kind(solver, heat.training_inputs) == "none"


def test_a_threshold_too_small_to_matter_is_charged_as_noise(heat):
    solver = solver_of(lambda x, u: heat.A @ x + heat.B @ (u * (abs(u) > 1e-4)))
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=4)
    for inputs in (heat.test_input, np.full((500, 1), 0.99e-4)):
        tightness(model, trajectory(solver, inputs), inputs)


@pytest.mark.parametrize("seed", range(6))
def test_fixed_decimals_in_a_single_entry_are_measured(seed):
    solver, inputs = solver_of(lambda x, u: np.round(0.9 * x + u, 6), size=1), np.ones((99, 1))
    model = romcert.learn(solver, inputs=[inputs], rank=1, seed=seed)
    for scale in (0.1, 1e-5, 3e-7):
        assert np.isfinite(tightness(model, trajectory(solver, scale * inputs), scale * inputs)[1])


def test_an_iterations_tolerance_is_noise(heat):
    left = heat.system.E - 0.01 * heat.system.A
    solver = solver_of(
        lambda x, u: cg(left, heat.system.E @ x + 0.01 * heat.system.B @ u, rtol=1e-10)[0]
    )
    model = romcert.learn(solver, inputs=heat.training_inputs, rank=6)
    assert tightness(model, trajectory(solver, heat.test_input), heat.test_input)[1] < 1.1


@pytest.mark.parametrize(("slowness", "stop"), [(100, 3), (500, 1.5)])
@pytest.mark.parametrize(
    "entries", [np.eye(2), [[1, 1], [1, -1]]], ids=["an entry", "a difference"]
)
def test_an_end_stop_that_only_opposed_inputs_reach_is_out_of_scope(slowness, stop, entries):
    def step(x, u):
        lift, tilt = np.linalg.solve(entries, x) * (1 - 1 / slowness) + [
            (u[0] + u[1]) / 2 / slowness,
            (u[0] - u[1]) / 2 / slowness,
        ]
        return entries @ np.array([lift, np.clip(tilt, -stop, stop)])

    solver, times = solver_of(step, size=2, inputs=2), np.arange(3 * slowness)[:, None]
    model = romcert.learn(solver, inputs=[np.sin(times / [9, 13])])
    assert model.certificate.kind == "probabilistic"
    for level in (1, 4, 8):
        inputs = np.tile([level, -level], (len(times), 1))
        assert bounded_steps(model, trajectory(solver, inputs), inputs) == len(times) * (level == 1)


def test_an_end_stop_that_only_resonance_reaches_is_out_of_scope():
    turn = 0.999 * np.array([[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])

    def step(x, u):
        return np.append(np.clip(turn @ x[:2] + u, -900, 900), x[2] + 3 * u)

    solver, times = solver_of(step, size=3), np.arange(600)[:, None]
    model = romcert.learn(solver, inputs=[np.sin(times / 20)], rank=3)
    assert model.certificate.kind == "probabilistic"
    for inputs in (level * np.sign(np.sin(times)) for level in (1, 3, 9)):
        steps = bounded_steps(model, trajectory(solver, inputs), inputs)
        assert steps == (600 if inputs.max() == 1 else 1)


def test_a_wrapped_program_must_run_several_steps_in_one_call(heat):
    options = {"rollout": lambda x, inputs: heat.run(inputs, x)[1:], "wrapped": True}
    for most, wanted in (1, "refused"), (5, "probabilistic"):
        solver = solver_of(lambda x, u: heat.A @ x + heat.B @ u, max_batch=most, **options)
        assert kind(solver, heat.training_inputs) == wanted


@pytest.mark.parametrize("seed", range(6))
def test_a_heaters_cut_out_is_out_of_scope(seed):
    def step(x, u):
        heating = np.maximum(u, 0) * (x[0] < 15) * np.eye(20)[0]
        return x + 0.2 * np.diff(np.concatenate([x[:1], x, [0]]), 2) + heating

    solver, pulses = solver_of(step, size=20), np.arange(300)[:, None] % 100 < 8
    model = romcert.learn(solver, inputs=[pulses], seed=seed)
    assert model.certificate.kind == "probabilistic"
    tightness(model, trajectory(solver, pulses), pulses)
    assert 8 <= bounded_steps(model, trajectory(solver, np.ones((300, 1))), np.ones((300, 1))) < 300


def test_a_contact_that_only_resonance_closes_is_out_of_scope():
    rates = np.zeros((6, 6))
    rates[:4] = np.block(
        [
            [np.zeros((2, 2)), np.eye(2), np.zeros((2, 2))],
            [-np.diag([1, 1.1]), -0.02 * np.eye(2), np.eye(2)],
        ]
    )
    advance = expm(0.3 * rates)[:4]

    def step(x, u):
        overlap = (gap := x[0] - x[1]) - np.clip(gap, -30, 30)
        return advance @ np.append(x, u + overlap * np.array([-2, 2]))

    solver, times = solver_of(step, size=4), 0.3 * np.arange(800)[:, None]
    model = romcert.learn(solver, inputs=[np.sin(0.2 * times)])
    assert model.certificate.kind == "probabilistic"
    tightness(model, trajectory(solver, np.sin(0.2 * times)), np.sin(0.2 * times))
    for inputs in (level * np.sin(times) for level in (1, 2, 4)):
        assert bounded_steps(model, trajectory(solver, inputs), inputs) < 800


@pytest.mark.parametrize("rise", [250, 900])
def test_a_solver_may_reject_the_mirror_image_of_its_training(heat, rise):
    def step(x, u):
        if x.min() < 0:
            raise ValueError("a temperature is below 0 K")
        return 293 + heat.A @ (x - 293) + heat.B @ u

    pulses = 1.0 * (np.arange(300)[:, None] % 100 < 40)
    inputs, start = pulses * rise / heat.run(pulses).max(), np.full(133, 293.0)
    model = romcert.learn(solver := solver_of(step), inputs=[inputs], rank=6, initial_state=start)
    assert tightness(model, trajectory(solver, inputs, start), inputs)[1] < 1.05


def test_rejected_states_do_not_hide_a_clamp_before_them():
    def step(x, u):
        if x.min() < 0:
            raise ValueError("a temperature is below 0 K")
        return np.maximum(293 + 0.99 * (x - 293) + 8 * u, 200)

    heating, start = np.arange(300)[:, None] < 80, [293.0]
    inputs = np.vstack([heating, [[-1]]])
    solver = solver_of(step, size=1, initial_state=start)
    model = romcert.learn(solver, inputs=[inputs], rank=1)
    tightness(model, trajectory(solver, inputs, start), inputs)
    cooling = -np.ones((100, 1))
    assert bounded_steps(model, trajectory(solver, cooling, start), cooling) < 12
