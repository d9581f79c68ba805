import numpy as np
import pytest
from numpy.testing import assert_array_equal

from romcert.signals import MixedFamily, Pulse, RandomFamily


def sample(declared, steps=100, inputs=1):
    return np.array(declared.sample(steps, inputs, 0.1, np.random.default_rng(0)))


@pytest.mark.parametrize(
    "family",
    [
        RandomFamily(count=30, offset=330, amplitude=30, max_frequency=0.5),
        *(
            MixedFamily(count=30, offset=330, amplitude=30, shapes=[shape])
            for shape in ("levels", "pulses", "ramps", "sines")
        ),
    ],
)
def test_a_family_fills_its_range_and_keeps_to_it(family):
    values = sample(family)
    assert 300 <= values.min() < 300.1
    assert 359.9 < values.max() <= 360
    assert np.histogram(values, 6, (300, 360))[0].min() > 0.02 * values.size


def test_round_off_never_takes_a_filling_family_outside():
    box = np.sort(np.random.default_rng(1).uniform(-400, 400, (2, 50)), axis=0)
    values = sample(MixedFamily.filling(box, 20), inputs=50)
    assert ((box[0] <= values) & (values <= box[1])).all()


def test_pulses_switch_on_the_grid():
    steps = np.arange(100)
    assert_array_equal(sample(Pulse(start=0.3, width=0.4)).ravel(), (steps >= 3) & (steps < 7))
    cycle = sample(Pulse(start=0.3, width=0.2, period=0.7)).ravel()
    assert_array_equal(cycle, (steps >= 3) & ((steps - 3) % 7 < 2))
