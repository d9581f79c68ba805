"""The bound of each entry and of a run's peak, against the solver's own states."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.model.frame import Frame
from romcert_solvers import examples
from tests.support.answers import HORIZON, KINDS, signals, subject
from tests.support.checks import trajectory
from tests.support.models import random_model
from tests.support.plate import IDS, POINTS, plate
from tests.support.processes import ROOT
from tests.support.rod import rod
from tests.support.steady import fin, fin_temperatures


def assert_true(run, truth):
    """Of the entries, and of both peaks. Return the largest bound ÷ the largest error."""
    states, bound = run.states(), run.entry_bound()
    assert bound.shape == states.shape
    assert (np.abs(truth - states) <= bound).all()
    for sign, lowest in (1, False), (-1, True):
        peak = run.peak(lowest=lowest)
        assert peak.low <= sign * (sign * truth).max() <= peak.high
        ends = sorted(sign * (sign * states + side * bound).max() for side in (-1, 1))
        assert_allclose([peak.low, peak.high], ends, 1e-12, 1e-14)
        at = (peak.step, peak.entry) if peak.run is None else (peak.run, peak.step, peak.entry)
        assert_allclose([peak.value, states[at]], sign * (sign * states).max(), 1e-12, 1e-14)
    return bound.max() / np.abs(truth - states).max()


@pytest.mark.parametrize("kind", KINDS)
def test_linear_bounds_are_true_and_tight_alone_and_in_a_batch(kind):
    case, batch = subject(kind), signals(1, 9)
    truth = np.array([case.run(inputs) for inputs in batch])
    assert assert_true(case.model.predict(batch), truth) < 1.05
    assert assert_true(case.model.predict(batch[1]), truth[1]) < 1.05


@pytest.mark.parametrize("steps", [0, -1, slice(3, 30, 4), [7, 2, 7], slice(0)])
@pytest.mark.parametrize("runs", [0, slice(None)])
def test_steps_are_taken_as_states_takes_them(steps, runs):
    run = subject("plain").model.predict(signals(2)[runs])
    assert run.entry_bound(steps).shape == run.states(steps).shape
    assert_allclose(run.entry_bound(steps), run.entry_bound()[..., steps, :], 1e-9)


@pytest.mark.parametrize("kind", ["plain", "responses"])
def test_outside_the_scope_it_is_infinite_and_what_came_before_still_counts(kind):
    case, inputs = subject(kind), signals(3)[0]
    inputs[25] = 50
    run = case.model.predict(inputs)
    assert_true(run, case.run(inputs))
    assert_array_equal(np.isfinite(run.entry_bound()).all(axis=1), np.arange(HORIZON + 1) <= 25)
    assert (peak := run.peak()).high == peak.bound == np.inf
    assert np.isfinite(peak.low)
    assert "leaves its range" in peak.note


def test_a_long_run_from_a_new_start():
    case, inputs = subject("plain", affine=True), signals(4, 1, 9000)[0]
    start = case.model.initial_state + 1e-3
    run, truth = case.model.predict(inputs, initial_state=start), case.run(inputs, start)
    inputs[:], start[:] = 1, 0  # the caller's arrays are the caller's
    assert assert_true(pickle.loads(pickle.dumps(run)), truth) < 5


@pytest.mark.parametrize("seed", range(5))
def test_what_the_search_for_a_peak_skips_does_not_matter(seed, monkeypatch):
    for name, value in {"FIRST_LOOK": 1, "WIDEST": 3, "SPAN": 4, "PIECE": 20}.items():
        monkeypatch.setattr(f"romcert.model.search.{name}", value)
    monkeypatch.setattr("romcert.model.details.PIECE", 15)
    case, batch = subject(["plain", "responses"][seed % 2]), signals(seed, 3)
    batch[-1, -2 * seed - 1 :] *= 50 if seed > 2 else 1
    assert_true(case.model.predict(batch), np.array([case.run(each) for each in batch]))


def test_without_a_certificate_there_is_none():
    run = random_model().predict(np.ones((5, 2)))
    assert run.entry_bound() is None
    assert (run.peak().value, run.peak().bound) == (pytest.approx(run.states().max()), np.inf)
    assert subject("plain").model.predict(signals(0), bound=False).entry_bound() is None


def test_a_file_of_format_1_has_only_its_norm():
    model = romcert.load(ROOT / "tests/model/version-1/affine-model.npz")
    run = model.predict(np.full((5, model.input_size), 0.1))
    gains = model.frame.metric.entry_gains(model.state_size)
    assert_allclose(run.entry_bound(), np.outer(run.error_bound, gains))


def test_a_statistical_bound_on_observed_entries_in_a_weighted_norm():
    solver, seen, weights = rod(cubic=0.05), np.arange(0, 40, 2), np.geomspace(100, 0.01, 20)
    family = {"kind": "random", "count": 4, "steps": 40, "max_frequency": 0.5}
    model = romcert.learn(solver, inputs=[family], rank=4, norm=weights, observed=seen, lag=2)
    run = model.predict(wave := 0.3 * np.sin(np.arange(40) / 9 + 1)[:, None])
    assert assert_true(run, trajectory(solver, wave)[:, seen]) < np.inf
    assert (run.entry_bound() <= np.outer(run.error_bound, weights**-0.5) * (1 + 1e-12)).all()


def test_a_statistical_bound_through_a_lift():
    problem = examples.cubic_reaction()
    starts = problem.initial_states(24, 0)
    calibration = [{"inputs": np.empty((60, 0)), "initial_state": each} for each in starts[5:]]
    options = {"horizon": 60, "initial_state": starts[:5], "calibration": calibration}
    model = romcert.learn(problem.solver, lift="quadratic", degree=2, rank=6, **options)
    run = model.predict(60, initial_state=starts[7])
    assert assert_true(run, problem.run(np.empty((60, 0)), starts[7])) < np.inf


def test_a_batch_of_steady_states():
    sets = np.geomspace(25, 300, 7)
    run = romcert.learn(fin(), parameters={"h": 30, "q": 3}).predict(parameters={"k": sets})
    assert assert_true(run, np.array([[fin_temperatures(k, 30, 3)] for k in sets])) < np.inf
    assert run.peak().time is None


def test_a_peak_names_its_field_place_and_time():
    solver, inputs = plate(), np.sin(np.arange(30) / 4)[:, None]
    model = romcert.learn(solver, inputs=[inputs], outputs=np.eye(31)[[3]], output_names=["q [K]"])
    run, truth = model.predict(inputs), trajectory(solver, inputs)
    peak, (step, node) = run.peak("t"), divmod(int(truth[:, :12].argmax()), 12)
    assert (peak.step, peak.time, peak.place) == (step, step / 2, f"T at node {IDS[node]}")
    assert peak.to_tree()["position"] == POINTS[node].tolist()
    for name, values in ("field:q", truth[:, 12:30]), ("output:q", truth[:, 3]):
        assert run.peak(name, lowest=True).low <= values.min() <= run.peak(name, lowest=True).high
    assert "<= 1 W/m2, in each component with its sign: " in str(run.check_limit("field:q < 1"))
    for name, message in (None, "several fields"), ("q", "ambiguous"), ("p", "T, q, clock, q"):
        with pytest.raises(romcert.InvalidInput, match=message):
            run.peak(name)


def test_the_peak_of_a_large_state_needs_no_array_of_all_its_steps():
    copies, model = 4000, subject("plain", affine=True).model

    def tall(rows):
        return np.concatenate([*(rows for _ in range(copies))])

    known, frame = model.certificate, Frame(tall(model.frame.reference), tall(model.basis))
    further = {"further_basis": tall(known.further_basis), "entry_gains": tall(known.entry_gains)}
    system, certificate = replace(model.system, fields=()), replace(known, **further)
    large = replace(
        model, frame=frame, initial_state=frame.reference, system=system, certificate=certificate
    )
    inputs = signals(5, 1, 1000)[0]
    run = large.predict(inputs)
    tracemalloc.start()
    peak, (_, used) = run.peak(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 8 * 1000 * large.state_size / 4
    assert peak.high == pytest.approx(model.predict(inputs).peak().high, rel=1e-12)
