"""A limit on one entry is found, however many entries surround it and whatever their units."""

import numpy as np
import pytest
from scipy.signal import lfilter

import romcert

HORIZON = 60
JOB = {"horizon": HORIZON, "input_range": (-1, 1)}


@pytest.fixture(params=[0, np.inf], ids=["slow", "quick"])
def _any_pace(request, monkeypatch):
    monkeypatch.setattr("romcert.learning.responses.trials.QUICK", request.param)


def valve(loads, stop=np.inf):
    """It rings, and so goes farthest under a load that drives no temperature far."""
    places, speed = [0.0], 0.0
    for load in loads:
        speed += 0.25 * (load - places[-1]) - 0.04 * speed
        places.append(min(places[-1] + speed, stop))
    return np.array(places)


RINGING = np.sign(valve(np.eye(HORIZON)[0])[:0:-1])
STOP = 0.6 * valve(RINGING).max()


def beside_a_field(size, entry, part, noise=0.0):
    """Temperatures near 300 K, which move by 60 K, and one entry that follows `part`."""
    shapes = np.cos(np.outer([0, 3, 6], np.linspace(0, 1, size)))

    def run(inputs, k=1.0):
        loads, rates = np.append(0, inputs), np.array([0.99, 0.95, 0.8]) ** k
        states = 300 + 20 * np.transpose([lfilter([1 - r], [1, -r], loads) for r in rates]) @ shapes
        states[1:] += noise * np.sin(1e6 * states[1:])
        states[:, entry] = part(loads[1:])
        return states

    return romcert.RunSolver(run, state_size=size, input_size=1, dt=1.0)


def assert_every_entry_is_bounded(solver, loads):
    run = romcert.learn(solver, route="responses", **JOB).predict(loads)
    assert (np.abs(solver.run(loads[:, None]) - run.states()) <= run.entry_bound()).all()
    assert run.entry_bound().max() < 1


@pytest.mark.usefixtures("_any_pace")
def test_an_end_stop_between_the_evenly_spaced_entries_is_found():
    solver = beside_a_field(2500, 1201, lambda loads: valve(loads, STOP))
    with pytest.raises(romcert.InvalidInput, match="not linear"):
        romcert.learn(solver, route="responses", **JOB)


def test_so_it_is_over_a_range_of_parameters():
    solver = beside_a_field(400, 201, lambda loads: valve(loads, STOP))
    with pytest.raises(romcert.InvalidInput, match="not linear"):
        romcert.learn(solver, route="parametric", parameters={"k": (1, 2)}, **JOB)


@pytest.mark.usefixtures("_any_pace")
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_an_end_stop_in_a_small_unit_is_in_the_bound(noise):
    solver = beside_a_field(30, 7, lambda loads: 1e-7 * valve(loads, STOP), noise)
    assert_every_entry_is_bounded(solver, RINGING)


@pytest.mark.usefixtures("_any_pace")
def test_the_noise_of_a_large_unit_hides_no_band_in_a_small_one():
    def part(loads):
        return 1e-7 * lfilter(
            [0, 0.02], [1, -0.98], np.append(loads + (abs(loads - 0.5) < 0.02), 0)
        )

    assert_every_entry_is_bounded(beside_a_field(30, 7, part, 1e-4), np.full(HORIZON, 0.5))


def test_an_audit_fails_an_entry_whose_error_the_bound_of_the_state_would_hide():
    free, stopped = (
        beside_a_field(30, 7, lambda loads, stop=stop: 1e-7 * valve(loads, stop), 1e-4)
        for stop in (np.inf, STOP)
    )
    model = romcert.learn(free, route="responses", **JOB)
    assert romcert.verify(model, free, RINGING).passed
    audit = romcert.verify(model, stopped, RINGING)
    assert (audit.error <= audit.bound).all()
    assert not audit.passed
    assert "the error of an entry" in repr(audit)
