"""The compiled loops, against their formulas in NumPy and against one another."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import documents
from romcert.model.dynamics import Operators
from romcert.model.dynamics.filters import Filters
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.startup import Startup, in_blocks
from romcert.model.dynamics.steady import PROFILES, Kernel
from romcert.model.parameters import Parameter
from tests.support.models import FORMS, random_model
from tests.support.rod import rod

RANGE = (Parameter("h", 1, 3),)


def stepped(operators, start, inputs):
    states = [start]
    for held in inputs:
        states.append(operators.linear @ states[-1] + operators.input @ held + operators.constant)
    return np.array(states)


def sparse_step(rng, order, inputs):
    """Whole rows and columns are zero, as in triangles and banks of filters."""
    kept = np.outer(rng.random(order) < 0.7, rng.random(order) < 0.7)
    linear = np.eye(order) - kept * rng.random((order, order)) / order
    return Operators.affine(linear, rng.standard_normal((order, inputs)), rng.random(order))


@settings(max_examples=40, deadline=None)
@given(st.integers(1, 70), st.integers(0, 9), st.sampled_from([1, 2, 4, 5, 13, 130]))
def test_an_affine_model_of_any_size_in_any_batch(order, inputs, runs):
    rng = np.random.default_rng(order)
    operators, signals = sparse_step(rng, order, inputs), rng.random((runs, 5, inputs))
    starts = rng.random((runs, order))
    wanted = [stepped(operators, *each) for each in zip(starts, signals, strict=True)]
    assert_allclose(operators.simulate(starts, signals), wanted, atol=1e-12)


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 3), st.sampled_from([1, 6, 140]))
def test_filters_with_start_up_steps_at_a_design_for_each_run(order, rank, lag, runs):
    rng = np.random.default_rng(order)
    step, base = sparse_step(rng, order, 2 * (lag + 1)), np.array([300.0, -1])
    bank = Startup.of(step, base) if lag else step
    readout, powers = rng.standard_normal((3, rank, order)), Monomials(1, ((), (0,), (0, 0)))
    filters, designs = Filters(bank, powers, readout, 2, RANGE), rng.uniform(1, 3, runs)
    signals = base + rng.random((runs, 6, 2))
    found = filters.run({"h": designs}, np.zeros(rank), signals, 1.0)
    for run in (0, runs - 1):
        blocks = in_blocks(signals[run] - base, lag) if lag else signals[run]
        mix = np.tensordot((designs[run] - 2) ** np.arange(3), readout, 1)
        wanted = stepped(step, np.zeros(order), blocks) @ mix.T
        assert_allclose(found[run], wanted, atol=1e-9)
    stepper = filters.stepper({"h": designs[-1]}, np.zeros(rank), 1.0)
    assert_allclose([stepper.advance(row[None])[1] for row in signals[-1]], wanted[1:], atol=1e-9)


@pytest.mark.parametrize("steps", [5, 3000])
def test_a_polynomial_at_a_design_for_each_run_is_that_of_each_design(steps):
    model, rng = random_model(**FORMS["parametric"], lag=1), np.random.default_rng(0)
    signals, designs = rng.uniform(-1, 1, (19, steps, 2)), rng.uniform(0.1, 10, 19)
    batch = model.predict(signals, parameters={"mu": designs, "nu": 1})
    for run in (0, 18):
        fixed = model.operators.at({"mu": designs[run], "nu": 1})
        assert_allclose(batch.reduced[run], fixed.simulate(np.zeros(5), signals[run]), atol=1e-13)


@pytest.mark.parametrize("theta", [0, 0.5])
def test_sampled_inputs_were_at_their_first_value_before_the_start(theta):
    plain = random_model(lag=2, theta=theta)
    sampled = replace(plain, dynamics=replace(plain.operators, sampled=True))
    sampled = romcert.load(documents.to_json(sampled.to_tree()))
    signals = np.random.default_rng(0).uniform(-1, 1, (19, 6, 2))
    found = sampled.predict(signals).reduced
    for run in (0, 18):
        past = np.tile(np.append(np.zeros(5), signals[run, 0]), (2, 1))
        wanted = plain.operators.simulate(np.zeros(5), signals[run], past)
        assert_allclose(found[run], wanted, atol=1e-13)
    assert_allclose(sampled.predict(signals[-1]).reduced, wanted, atol=1e-13)
    moments = map(sampled.session().step, signals[-1])
    assert_allclose([now.reduced for now in moments], wanted[1:], atol=1e-13)


@pytest.mark.parametrize("form", [{"degree": 1}, {"lag": 2}, {"theta": 0.5}, {"continuous": True}])
def test_a_session_goes_on_after_a_step_that_raised(form):
    model, inputs = random_model(**form), np.random.default_rng(0).uniform(-1, 1, (3, 2))
    session = model.session()
    first = session.step(inputs[0])
    with pytest.raises(romcert.InvalidInput, match=r"NaN at index \[1\]"):
        session.step([0, np.nan])
    with pytest.raises(romcert.InvalidInput, match="shape"):
        session.step(1.0)
    if form != {"degree": 1}:
        with pytest.raises(romcert.Diverged):
            session.step([1e200, 1e200])
    moments = [first, *map(session.step, inputs[1:])]
    assert_allclose([now.reduced for now in moments], model.predict(inputs).reduced[1:], atol=1e-8)


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_the_steady_kernel_is_the_product_of_its_factors(profile):
    rng = np.random.default_rng(0)
    shares, lengths = rng.dirichlet(np.ones(3), 4), np.array([1e-6, 0.1, 1, 30])
    kernel = Kernel(profile, shares, lengths, rng.uniform(-1, 1, 4), 0.3, 1e-9)
    a, b = rng.uniform(-1, 1, (7, 4)), rng.uniform(-1, 1, (37, 4))
    b[0] = a[0]
    wanted = 0.3 + kernel.envelope(a, b) * np.prod([*kernel.factors(a, b)], axis=0)
    assert_allclose(kernel(a, b), wanted, 1e-14, 1e-14)


def test_a_batch_has_the_statistical_bounds_and_the_ends_of_its_runs():
    family = {"kind": "random", "count": 4, "steps": 40, "max_frequency": 0.5}
    model = romcert.learn(rod(cubic=0.05), inputs=[family], rank=4, outputs=np.eye(40)[:2])
    known = model.certificate
    signals = known.example * np.linspace(0.9, 1, 11)[:, None, None]
    signals[3, 20:], signals[9, 30] = signals[3, 20], 5
    batch, alone = model.predict(signals), [model.predict(each) for each in signals]
    assert_allclose(batch.error_bound, [run.error_bound for run in alone], 1e-6)
    assert_allclose(batch.output_bound, [run.output_bound for run in alone], 1e-6, 1e-14)
    assert_array_equal(np.flatnonzero(np.isinf(batch.error_bound[:, -1])), [3, 9])
    assert batch.note == f"Run 3: {alone[3].note}"

    rich = known.companion.stepper(model.initial_state, {}, model.dt).advance(signals[0])
    apart = known.companion.frame.expand(rich) - alone[0].states()
    wanted = np.column_stack([np.linalg.norm(apart, axis=1), np.abs(apart[:, :2])])
    assert_allclose(known.companion.distances(model, alone[0].reduced, rich), wanted, atol=1e-10)


@pytest.mark.parametrize(("order", "inputs"), [(1, 0), (3, 1), (7, 2), (12, 5), (45, 1), (45, 0)])
@pytest.mark.parametrize("lag", [0, 2])
def test_long_predictions_leap_and_give_the_states_of_single_steps(order, inputs, lag):
    rng, lag = np.random.default_rng(order), lag * bool(inputs)
    step, base = sparse_step(rng, order, inputs * (lag + 1)), 300 + rng.random(inputs)
    bank, start = Startup.of(step, base) if lag else step, rng.random(order)
    readout = rng.standard_normal((2, 4, order))
    filters = Filters(bank, Monomials(1, ((), (0,))), readout, inputs, RANGE)
    signals = base + rng.random((6, 1237, inputs))
    blocks = in_blocks(signals[-1] - base, lag) if lag else signals[-1]
    wanted = stepped(step, start, blocks)
    within = {"atol": 1e-10 * np.abs(wanted).max()}
    assert_allclose(bank.run({}, start, signals, 1.0)[-1], wanted, **within)
    assert_allclose(bank.run({}, start, signals[-1], 1.0), wanted, **within)
    mixed = stepped(step, 0 * start, blocks) @ (readout[0] + readout[1] / 2).T
    assert_allclose(filters.run({"h": 2.5}, np.zeros(4), signals[-1], 1.0), mixed, **within)


@pytest.mark.parametrize("order", [2, 45])
def test_a_prediction_that_leaps_names_the_step_that_overflows(order):
    doubling = Operators.affine(2 * np.eye(order), np.ones((order, 1)), np.zeros(order))
    with pytest.raises(romcert.Diverged, match="step 1024 "):
        doubling.run({}, np.ones(order), np.zeros((2000, 1)), 1.0)
