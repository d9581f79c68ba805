"""Certification from frozen evidence, against the matrices that the evidence was made from."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

import romcert
from romcert.learning.affine import gaps, growth
from romcert.learning.affine.evidence import Evidence, certify
from romcert.learning.affine.powers import gramian_factor, responses_at, spaced_times
from romcert.learning.noise import Noise
from romcert.model.certificates.growth import GrowthBound
from tests.support.rod import rod

SIZE, HORIZON = 8, 30
RNGS = st.integers(0, 10**6).map(np.random.default_rng)


def observed(rng, noise=0.0, norm=0.95):
    """A and [d, B], and read-only evidence in which each of their columns is off by `noise`."""
    matrix, forcing = rng.standard_normal((SIZE, SIZE)), rng.standard_normal((SIZE, 2))
    matrix *= norm / np.linalg.norm(matrix, 2)
    errors = rng.standard_normal((SIZE, SIZE + 2))
    errors *= noise / np.linalg.norm(errors, axis=0)
    arrays = [matrix + errors[:, 2:], np.full(SIZE, noise), forcing + errors[:, :2]]
    arrays += [np.full(2, noise), rng.standard_normal((SIZE, 8)), np.empty((SIZE, 0))]
    for array in arrays:
        array.flags.writeable = False
    return matrix, forcing, Evidence(*arrays, Noise(noise, 0), np.ones(1), np.zeros(1), HORIZON)


@given(RNGS, st.integers(1, SIZE), st.sampled_from([0, 1e-3]))
def test_the_tail_bounds_the_distance_from_a_noisy_solver(rng, rank, noise):
    matrix, forcing, evidence = observed(rng, noise)
    basis = np.linalg.qr(rng.standard_normal((SIZE, rank)))[0]
    contraction = GrowthBound(np.array([0.95]), np.ones(1), HORIZON)
    rich, again = (certify(evidence, basis, contraction, np.empty(0)) for _ in range(2))
    assert_array_equal(rich.noise, again.noise)
    assert_allclose(rich.operators.linear, basis.T @ matrix @ basis, atol=3 * noise + 1e-14)
    inputs, states = rng.uniform(-1, 1, (HORIZON, 1)), [np.zeros(SIZE)]
    for (u,) in inputs:
        states.append(matrix @ states[-1] + forcing @ [1, u] + noise / SIZE**0.5)
    reduced, tail = rich.trace(np.zeros(rank), inputs)
    assert (np.linalg.norm(states - reduced @ basis.T, axis=1) <= tail).all()
    assert tail.max() < (1e-11 if rank == SIZE and not noise else 1e3)


@given(RNGS, st.sampled_from([0, 1e-5]), st.sampled_from([0.5, 1.0, 1.8]))
def test_probes_bound_every_power(rng, noise, norm):
    matrix, _, evidence = observed(rng, noise, norm)
    bound, steps = growth.probed_growth(evidence), np.arange(3 * HORIZON)
    powers = np.array([np.linalg.norm(np.linalg.matrix_power(matrix, k), 2) for k in steps])
    within = steps[: HORIZON + 1]
    assert (powers[within] <= bound(within)).all()
    assert bound(within).max() < 1e3 * powers[within].max()
    if bound.lasting is not None:
        assert (powers <= bound.rates ** steps[:, None] @ bound.lasting).all()


def test_evidence_that_drowns_in_noise_bounds_nothing():
    assert growth.probed_growth(observed(np.random.default_rng(0), noise=1.0)[2]) is None


@pytest.mark.parametrize("probes", growth.STAGES)
def test_all_stages_and_steps_together_fail_with_the_stated_chance(probes):
    chance = chi2.cdf(growth.probe_factor(probes, 500) ** -2, probes)
    assert_allclose(chance * 500 * len(growth.STAGES), growth.FAILURE_PROBABILITY)


@given(RNGS, st.integers(1, 5))
def test_closing_over_blocks_covers_the_recursion_step_by_step(rng, width):
    seen, faults, exact = rng.random(12 * width), 0.1 / width * rng.random(12 * width), []
    for step, value in enumerate(seen):
        exact.append(value + np.dot(exact[::-1], faults[:step]))
    bounds = growth._close(seen.reshape(12, -1).max(axis=1), faults.reshape(12, -1).sum(axis=1))
    assert (exact <= np.repeat(bounds, width)).all()
    assert bounds.max() < 4


@given(RNGS, st.integers(1, 5), st.floats(0.8, 1.1))
def test_the_geometric_sum_lies_above_every_step_of_every_block(rng, width, rate):
    starts = width * np.arange(12)
    bounds = rate**starts * rng.uniform(1, 2, 12)
    rates, weights = growth._majorise(bounds, starts, starts + width - 1)
    found = rates ** np.arange(12 * width)[:, None] @ weights
    assert (np.repeat(bounds, width) <= found).all()
    assert found.max() < 10 * bounds.max()


@given(RNGS, st.integers(1, 300), st.sampled_from([5, 1000]))
def test_powers_by_squaring_are_those_of_single_steps(rng, horizon, count):
    step, block = rng.standard_normal((40, 40)) / 7, rng.standard_normal((40, 2))
    steps = np.array([x := block, *(x := step @ x for _ in range(horizon - 1))])
    factor, gramian = gramian_factor(step, block, horizon), (steps @ steps.mT).sum(axis=0)
    assert_allclose(factor @ factor.T, gramian, atol=1e-12 * np.abs(gramian).max())
    times = spaced_times(horizon - 1, count)
    assert_allclose(responses_at(step, block, times), steps[times].mT, atol=1e-12 * steps.max())


def test_sampled_responses_size_a_model_as_all_of_them_do(monkeypatch):
    job = {"horizon": 300, "input_range": (0, 1), "outputs": np.eye(40)[[9]], "affine": True}
    whole = romcert.learn(rod(), output_tolerance=1e-4, **job)
    monkeypatch.setattr(gaps, "KEPT", 0)
    assert 0 <= romcert.learn(rod(), output_tolerance=1e-4, **job).rank - whole.rank <= 1


@pytest.mark.parametrize("seed", range(3))
def test_probes_that_fade_to_a_few_modes_are_followed_as_step_by_step(seed):
    rng, size, steps = np.random.default_rng(seed), 30, 400
    modes = np.eye(size) + 0.1 * rng.standard_normal((size, size))
    matrix = modes * 0.999 ** np.arange(size) ** 2 @ np.linalg.inv(modes)
    outward, noise = 1e-3 * rng.standard_normal((3, size)), 1e-4 * rng.random(size)
    evidence = replace(observed(rng)[2], image=np.vstack([matrix, outward]), column_noise=noise)
    block = rng.standard_normal((size, 16))
    for length, fault in zip(*growth._follow(evidence, block, steps), strict=True):
        leaked, measured = np.linalg.norm(outward @ block, 2), np.linalg.norm(noise @ np.abs(block))
        assert_allclose([length, fault], [np.linalg.norm(block, 2), leaked + measured], rtol=1e-9)
        block = matrix @ block
