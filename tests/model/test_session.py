"""A session gives what `predict` gives, one step at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from tests.support.models import FORMS, random_model, values_for
from tests.support.rod import rod

FAMILY = {"kind": "random", "count": 4, "steps": 40, "max_frequency": 0.5}
WAVE = 0.3 * np.sin(np.arange(50) / 9 + 1)[:, None]


def assert_matches(model, inputs, tolerance=1e-9, **options):
    """Return the number of steps with a finite bound."""
    run, session = model.predict(inputs, **options), model.session(**options)
    moments = [session.now, *map(session.step, inputs)]
    assert_allclose([now.state() for now in moments], run.states(), atol=tolerance)
    assert_allclose([now.outputs for now in moments], run.outputs, atol=tolerance)
    assert_allclose([now.time for now in moments], run.times)
    assert moments[-1].note == run.note
    if run.error_bound is None:
        assert moments[-1].error_bound is None
        return 0
    assert_allclose([now.error_bound for now in moments], run.error_bound, 1e3 * tolerance)
    assert_allclose([now.output_bound for now in moments], run.output_bound, 1e3 * tolerance, 1e-14)
    return np.isfinite(run.error_bound[1:]).sum()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_dynamics(form):
    model, inputs = random_model(**FORMS[form]), np.random.default_rng(0).uniform(-1, 1, (30, 2))
    assert_matches(model, inputs, parameters=values_for(model), initial_state=0.1)


@pytest.mark.parametrize("growth", [None, "contraction"])
def test_the_linear_bound_past_its_horizon_and_from_a_new_state(growth):
    options = {"rank": 4, "outputs": np.eye(40)[:2], "growth": growth, "input_range": (-1, 1)}
    model = romcert.learn(rod(), inputs=[WAVE[:40]], **options)
    assert assert_matches(model, WAVE) == (50 if growth else 40)
    assert assert_matches(model, WAVE[:20], initial_state=model.predict(WAVE).states(9)) == 20
    assert assert_matches(model, np.vstack([WAVE[:7], [2], WAVE])) == 7


@pytest.mark.parametrize("options", [{}, {"lag": 2}, {"continuous": True}])
def test_the_statistical_bound_and_its_end(options):
    outputs = np.eye(40)[:2]
    model = romcert.learn(rod(cubic=0.05), inputs=[FAMILY], rank=4, outputs=outputs, **options)
    tolerance = 1e-7 if model.dynamics.continuous else 1e-9
    assert assert_matches(model, WAVE, tolerance) == 40
    assert 9 < assert_matches(model, WAVE[np.minimum(np.arange(30), 9)], tolerance) < 15


def test_a_refused_input_changes_nothing(heat_model):
    session = heat_model.session()
    with pytest.raises(romcert.InvalidInput, match="NaN"):
        session.step(np.nan)
    assert session.step(3.0).error_bound == heat_model.predict([3.0]).error_bound[-1]
