import numpy as np
import pytest
from numpy.testing import assert_array_equal

from romcert.learning.spot_checks import spread_steps


def test_spread_steps_cover_the_time_and_find_a_short_excursion_in_small_units():
    points = np.column_stack([1e6 * np.linspace(0, 1, 301), np.zeros(301)])
    points[137, 1] = 1e-6
    assert {0, 100, 137, 200, 300} <= set(spread_steps(points, 8))


@pytest.mark.parametrize("count", [0, 1, 2, 9, 10, 50])
def test_no_step_is_chosen_twice_even_if_the_run_stands_still(count):
    steps = spread_steps(np.ones((10, 3)), count)
    assert len(steps) == min(count, 10)
    assert_array_equal(steps, np.unique(steps))
