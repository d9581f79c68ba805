"""Where the limits of the states end, on rays whose defects are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from romcert.learning.polynomial import margins


@pytest.mark.parametrize(
    "defect",
    [lambda at: 100.0 * (at > 1.3), lambda at: 3 * (max(at - 1, 0) / 0.3) ** 6],
    ids=["leap", "steep rise"],
)
def test_a_ray_ends_just_short_of_the_first_wrong_step(monkeypatch, defect):
    monkeypatch.setattr(margins, "_defects", lambda _, rays, at: np.array([*map(defect, at)]))
    ray = margins.Ray(SimpleNamespace(reduced=np.ones((1, 1))), 0, np.zeros(1), 2.0)
    passed, failed = margins._bisect(None, SimpleNamespace(rank=1), [ray], largest_defect=1.0)
    assert 1.25 < passed.max() <= 1.3 < failed.min()
