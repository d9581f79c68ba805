"""A model answers only within the ranges that it was learned for."""

import numpy as np
import pytest

import romcert
from romcert.model.parameters import Parameter

WIDE = Parameter("permeability", 1e-15, 1.0, logarithmic=True)


@pytest.mark.parametrize("value", [-1e-13, 0.0, 1e-30, 0.99e-15, 1.01])
def test_each_end_of_a_logarithmic_range_is_kept_at_its_own_scale(value):
    with pytest.raises(romcert.InvalidInput, match="is outside"):
        WIDE.variable(value)


@pytest.mark.parametrize(
    ("parameter", "value", "variable"),
    [
        (WIDE, np.nextafter(1e-15, 0), -1),
        (WIDE, np.nextafter(1.0, 2), 1),
        (Parameter("load", 0.0, 0.3), 0.3 - 0.1 - 0.2, -1),
    ],
)
def test_an_end_that_rounds_outwards_is_taken(parameter, value, variable):
    assert parameter.variable(value) == pytest.approx(variable)
