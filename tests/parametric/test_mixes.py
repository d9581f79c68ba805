"""Superposing a site's coordinates must judge a run as superposing all its entries does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from romcert.learning.parametric.mixes import Mixes
from romcert.learning.responses import measured
from romcert.learning.responses.measured import Responses, Run


@pytest.mark.parametrize("lag", [0, 2])
def test_mixes_miss_what_their_entries_miss(monkeypatch, lag):
    monkeypatch.setattr(measured, "BLOCK", 1)
    draw = np.random.default_rng(lag).standard_normal
    steps = tuple(draw((2, 21 - step, 4)) for step in range(1 + lag))
    few = Responses(draw(2), draw(2), draw((21, 4)), steps, np.zeros(4))
    mixes = Mixes(few, draw((4, 100)), draw(100), 1e-3 * draw(100) ** 2)
    whole, inputs = mixes.of(slice(None)), draw((17, 2))
    run = Run(inputs, whole.superposed(inputs) + 0.1 * draw((18, 100)))
    assert_allclose(mixes.misses([run]), whole.misses([run]), atol=1e-12)
    assert_allclose([mixes.motion, mixes.carried], [whole.motion, whole.carried])
