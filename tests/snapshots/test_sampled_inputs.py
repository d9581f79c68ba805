"""Inputs that were sampled at the times of the states, and not held through each step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import romcert
from romcert.learning.polynomial import terms
from romcert.learning.snapshots.sampled import Substitution, at_middles
from romcert.model.dynamics import Operators
from romcert.model.parameters import Parameter
from tests.support.checks import relative, trajectory
from tests.support.rod import INPUT, rod

TIMES = 0.05 * np.arange(201)
LOADS = [lambda t: 1 + np.sin(2 * t), lambda t: np.cos(t + t**2 / 8), lambda t: t * np.exp(-t / 3)]


def new_load(t):
    return -4 + 3 * np.sin(3 * t)


def run(load):
    def rate(t, q):
        return load(t) - 4 * q[0] + q[1], q[0] - q[1]

    return solve_ivp(rate, TIMES[[0, -1]], [0, 0], "DOP853", TIMES, rtol=1e-9, atol=1e-9).y.T


def learned(**options):
    runs = [{"states": run(load), "inputs": load(TIMES), "times": TIMES} for load in LOADS]
    return romcert.learn(snapshots=runs, **options)


@pytest.fixture(scope="module")
def model():
    return learned()


@pytest.mark.filterwarnings("ignore:.*falls short")
def test_samples_predict_far_better_than_held_inputs_and_stated_terms_stay(model):
    stated, inputs, truth = learned(terms=["x", "u"]), new_load(TIMES[:-1]), run(new_load)
    assert (model.operators.lag, stated.operators.lag) == (1, 0)
    ours, held = (relative(each.predict(inputs).states(), truth) for each in (model, stated))
    assert ours < held / 3
    assert not model.predict(0 * inputs).states().any()


def test_inputs_that_were_held_get_no_delay():
    noise = 1e-4 * np.random.default_rng(0).standard_normal((len(INPUT) + 1, 1))
    states = trajectory(rod(), INPUT) * (1 + noise)
    assert romcert.learn(snapshots=[states], inputs=[INPUT]).operators.lag == 0


def test_any_polynomial_of_the_middles_becomes_one_of_the_samples():
    rng = np.random.default_rng(0)
    monomials = terms.times(terms.monomials(terms.up_to(3), 3, 2), terms.complete(1, 1))
    coefficients = 0.01 * rng.standard_normal((3, len(monomials)))
    plain = Operators(monomials, coefficients, 2, parameters=(Parameter("mu", 0, 1),), theta=0.5)
    sampled = Substitution(monomials, 3, 2).of(plain)
    start, inputs = rng.random(3), rng.random((10, 2))
    expected = plain.at({"mu": 0.2}).simulate(start, at_middles(inputs))
    assert_allclose(sampled.at({"mu": 0.2}).simulate(start, inputs), expected, atol=1e-10)


def test_batches_files_and_sessions_start_from_the_first_input(model, tmp_path):
    batch = np.array([load(TIMES[:20])[:, None] for load in [new_load, *LOADS] * 8])
    expected = np.array([model.predict(each).reduced for each in batch])
    assert_allclose(model.predict(batch).reduced, expected, atol=1e-12)
    model.save(tmp_path / "model.npz")
    session = romcert.load(tmp_path / "model.npz").session()
    states = [session.step(now).state() for now in batch[0]]
    assert_allclose(states, model.frame.expand(expected[0, 1:]), atol=1e-12)
