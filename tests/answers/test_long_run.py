"""Steady states and frequency responses, against the solver's matrices and its own long runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import romcert
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.growth import probed_total
from romcert.learning.noise import Noise
from tests.support.answers import KINDS, subject
from tests.support.checks import solver_of
from tests.support.models import FORMS, random_model

HELD = np.array([1.0, 1.2])
PROVEN = "plain", "weights", "mass", "rounded"


@pytest.mark.parametrize("kind", KINDS)
def test_a_steady_state_is_where_the_solver_ends(kind):
    case = subject(kind)
    run, truth = case.model.steady_state(HELD), case.run(np.tile(HELD, (600, 1)))[-1]
    assert (np.abs(truth - run.states()) <= run.entry_bound()).all()
    assert (np.abs(case.probes @ truth - run.outputs) <= run.output_bound).all()
    assert_allclose(run.states(0), case.model.predict(np.tile(HELD, (3000, 1))).states(-1), 1e-6)
    error = case.model.frame.metric(truth - run.states(0))
    if kind in PROVEN:
        assert error <= run.error_bound[0] < 1.5 * error
        assert run.check_limit(truth.max() + 1).answer == "holds"
    else:
        assert run.error_bound[0] == np.inf
        assert "up to its horizon" in run.note


def test_a_slow_solver_has_a_bound_where_it_settles_among_tested_states(heat, heat_model):
    assert heat_model.certificate.rich.growth.lasting is None
    run, truth = heat_model.steady_state(20), np.linalg.solve(np.eye(133) - heat.A, 20 * heat.B).T
    assert np.linalg.norm(truth - run.states()) <= run.error_bound[0]
    assert run.error_bound[0] < 1.2 * np.linalg.norm(truth - run.states())
    assert "may leave the range" in heat_model.steady_state(160).note
    assert "leaves its range" in heat_model.steady_state(2000).note
    assert heat_model.steady_state(160).peak().bound == np.inf


def test_the_response_of_outputs_and_entries_is_the_solvers_within_its_bound(heat, heat_model):
    outputs, entries = heat_model.frequency_response(), heat_model.frequency_response(entries=[5])
    points = np.exp(2j * np.pi * outputs.frequencies[::9] * heat_model.dt)
    truth = np.array([np.linalg.solve(at * np.eye(133) - heat.A, heat.B) for at in points])
    for found, rows in (outputs, [60, 132]), (entries, [5]):
        assert (np.abs(truth[:, rows] - found.response[::9]) <= found.bound[::9]).all()
        turned = np.angle(truth[:, rows] / found.response[::9], deg=True)
        assert (np.abs(turned) <= found.phase_bound[::9]).all()
    assert (outputs.bound[:, 1] < 0.05 * outputs.gain[:, 1]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_sine_comes_out_with_this_gain_and_phase(kind):
    case, times = subject(kind), 0.5 * np.arange(901)
    found, waves = case.model.frequency_response(0.2), np.cos(2 * np.pi * 0.2 * times)
    held = np.tile(HELD, (900, 1))
    moved = (case.run(held + np.outer(waves[:-1], [0, 0.5])) - case.run(held)) @ case.probes.T
    turns = 2 * np.pi * 0.2 * times[-10:, None] + np.radians(found.phase[0, :, 1])
    error = np.abs(moved[-10:] / 0.5 - found.gain[0, :, 1] * np.cos(turns)).max(axis=0)
    assert (error <= found.bound[0, :, 1]).all()
    assert error.max() < 1e-3 * found.gain.max()
    assert (found.note is None) == np.isfinite(found.bound).all() == (kind in PROVEN)


@pytest.mark.parametrize("form", [{}, FORMS["memory"], FORMS["implicit"], {"continuous": True}])
def test_a_linear_model_without_a_certificate_answers_as_it_predicts(form):
    model, steps = random_model(**form | {"degree": 1}), np.arange(600)
    run, held = model.steady_state(HELD), model.predict(np.tile(HELD, (600, 1))).outputs
    assert_allclose(run.outputs[0], held[-1], 1e-5)
    assert run.error_bound is None
    found = model.frequency_response(0.05)
    turns = 2j * np.pi * 0.05 * model.dt * steps
    # A held input acts, on average, half a step after its time.
    late = np.exp(turns + turns[1] / 2 * model.dynamics.continuous).real
    moved = model.predict(HELD + np.outer(late, [1, 0])).outputs - held
    wave = (found.response[0, :, 0] * np.exp(turns[-1])).real
    assert_allclose(moved[-2], wave, atol=1e-3 * found.gain.max())


def test_what_has_no_such_answer_is_refused():
    for ask in (lambda m: m.steady_state(HELD)), romcert.Model.frequency_response:
        with pytest.raises(romcert.InvalidInput, match=r"Only a linear model.*cubic"):
            ask(random_model(degree=3))
    insulated = solver_of(lambda x, u: np.array([1, 0.5]) * x + u, size=2)
    model = romcert.learn(insulated, horizon=20, input_range=(0, 1))
    with pytest.raises(romcert.InvalidInput, match="never settles"):
        model.steady_state(0.5)
    assert "do not prove" in model.frequency_response(1).note
    with pytest.raises(romcert.InvalidInput, match="no frequency above 50"):
        model.frequency_response(51)


@given(st.integers(0, 999), st.sampled_from([0.5, 0.99, 1.0, 1.01]), st.sampled_from([0, 1e-6]))
def test_probes_bound_the_sum_of_all_powers(seed, radius, noise):
    rng = np.random.default_rng(seed)
    matrix, errors = np.triu(rng.standard_normal((6, 6))) / 4, rng.standard_normal((6, 6))
    matrix[np.diag_indices(6)] = radius * np.linspace(-0.5, 1, 6)
    seen, none = matrix + noise * errors / np.linalg.norm(errors, axis=0), np.empty((6, 0))
    probes = rng.standard_normal((6, 4))
    known = seen, np.full(6, noise), none, none[0], probes, none, Noise(0, 0), none[0], none[0], 50
    total = probed_total(Evidence(*known))
    assert (total is None) == (radius >= 1)
    powers = [power := np.eye(6), *(power := matrix @ power for _ in range(600))]
    assert total is None or np.linalg.norm(powers, 2, axis=(1, 2)).sum() <= total
