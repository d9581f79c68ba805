"""A session gives what `predict` gives, one step at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.linalg import lengths
from tests.support.answers import KINDS, signals, subject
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
    assert_allclose(
        [now.entry_bound() for now in moments], run.entry_bound(), 1e3 * tolerance, 1e-14
    )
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


@pytest.mark.parametrize("kind", KINDS)
def test_either_linear_certificate_in_any_norm(kind):
    assert assert_matches(subject(kind).model, signals(0)[0]) == 40


def test_the_compiled_bound_is_that_of_the_theorem():
    model, inputs = subject("rounded").model, signals(1, 1, 90)[0]
    known, run = model.certificate, model.predict(inputs)
    rich, tail = known.rich.trace(np.zeros(known.rich.operators.rank), inputs)
    rounding = known.rounding[0] + known.rounding[1] * (lengths(rich) + lengths(run.reduced))
    rich[:, : model.rank] -= run.reduced
    assert_allclose(run.error_bound, lengths(rich) + tail + rounding, 1e-9)


def test_a_session_sees_an_entry_leave_its_range_when_a_prediction_does():
    options = {"rank": 4, "outputs": np.eye(40)[:2], "growth": "contraction"}
    model = romcert.learn(rod(), horizon=20, input_range=(0, 1), **options)
    assert 20 < assert_matches(model, np.ones((300, 1))) < 300


def test_a_batch_is_its_runs_even_if_one_leaves_the_scope():
    model, batch = subject("plain").model, signals(2, 12)
    batch[7, 30] = 9
    run = model.predict(batch)
    assert_allclose(run.error_bound, [model.predict(each).error_bound for each in batch], 1e-6)
    assert run.note.startswith("Run 7: The bound is infinite from step 31")
