"""The course of a statistical bound in time."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from romcert.learning.nonlinear.doubt import allowing_for
from romcert.model.certificates.shape import Shape, Unrest


@pytest.mark.parametrize("seed", range(5))
def test_any_pieces_of_a_run_follow_the_formula(seed):
    rng = np.random.default_rng(seed)
    unrest = Unrest(rng.random(2), rng.random(2), rng.random(3), rng.random((6, 4)))
    shape, inputs, distances = (
        Shape(rng.random(4), unrest),
        rng.random((30, 2)),
        rng.random((31, 4)),
    )
    changes = np.diff(inputs, axis=0, prepend=unrest.base_input[None]) * unrest.scales
    sizes, steps = np.append(0, np.linalg.norm(changes, axis=1)), np.arange(31)[:, None]
    stirred = [lfilter([1], [1, -decay], sizes) for decay in unrest.decays]
    means = np.maximum(distances.cumsum(axis=0) / (steps + 1), shape.least_means)
    expected = (
        distances + means / 4 + np.column_stack([unrest.decays**steps, *stirred]) @ unrest.gains
    )
    assert_allclose(shape.of(distances, inputs), expected)
    shaper, first = shape.shaper(np.ones(4), 1), 0
    for last in [0, *np.sort(rng.integers(30, size=4)), 30]:
        rows = slice(first, last + 1)
        shaper(inputs[None, first:last], found := distances[None, rows].copy())
        assert_allclose(found[0], expected[rows])
        first = last


def test_the_allowance_follows_the_errors_of_new_runs():
    """One error fades after each jump of the input, and the other is constant."""
    rng = np.random.default_rng(0)
    *seen, new = (np.repeat(rng.random((3, 1)), 100, axis=0) for _ in range(6))

    def errors(inputs):
        jumps = np.abs(np.diff(inputs[:, 0], prepend=[0, 0]))
        return np.column_stack([1e-3 + lfilter([1], [1, -0.8], jumps), np.ones(301)])

    problem = SimpleNamespace(horizon=300, base_input=np.zeros(1), input_swing=np.ones(1))
    shape = allowing_for(problem, [errors(each) for each in seen], seen)
    allowed = shape.of(np.zeros((301, 2)), new)
    assert (errors(new) <= allowed).all()
    assert (allowed.sum(axis=0) < 3 * errors(new).sum(axis=0)).all()
    assert allowed[-1, 0] < allowed[:, 0].max() / 20
