"""A failed call is not a limit of the solver."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.retrying import GuardedSolver
from tests.support.checks import solver_of
from tests.support.rod import INPUT, SIZE, rod

OPTIONS = {"inputs": [INPUT], "rank": 4}
STATES, INPUTS = np.arange(64.0)[:, None], np.ones((64, 1))


class Adder:
    """A step that adds its input, and fails where `fails(number of the call, state)` says."""

    def __init__(self, fails):
        self.fails, self.calls = fails, 0

    def __call__(self, x, u):
        self.calls += 1
        if self.fails(self.calls, x):
            raise OSError("no licence")
        return x + u

    def guarded(self, patience=60, **options):
        return GuardedSolver(solver_of(self, size=1, **options), patience)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(time, "sleep", (asked := []).append)
    return asked


@pytest.mark.parametrize("first", [1, 2, 30])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 11])
def test_an_outage_loses_no_answered_row(pauses, first, length):
    step = Adder(lambda call, _: first <= call < first + length)
    assert_array_equal(step.guarded().step(STATES, INPUTS), STATES + 1)
    assert step.calls <= len(STATES) + length + 1


def test_a_long_outage_is_waited_out_with_growing_pauses(pauses):
    step = Adder(lambda call, _: call > 1 and sum(pauses) < 20)
    assert_array_equal(step.guarded().step(STATES, INPUTS), STATES + 1)
    assert pauses[:3] == [0.05, 0.1, 0.2]
    assert sum(pauses) < 24


def test_an_outage_that_lasts_is_no_rejection():
    with pytest.raises(romcert.SolverUnreachable, match=r"answered before.*no licence"):
        Adder(lambda call, _: call > 1).guarded(patience=0.1).step(STATES, INPUTS)


def test_a_solver_that_never_answers_is_named_within_seconds(pauses):
    with pytest.raises(romcert.SolverError, match="no licence"):
        Adder(lambda *_: True).guarded().step(STATES, INPUTS)
    assert 3 < sum(pauses) < 4


@pytest.mark.parametrize(("batched", "most"), [(False, 63 + 6), (True, 2 * 6 + 6)])
def test_a_rejection_costs_few_calls_and_no_pause(pauses, batched, most):
    step = Adder(lambda _, x: (x == 63).any())
    (solver := step.guarded(batched=batched)).step(STATES[:1], INPUTS[:1])
    with pytest.raises(romcert.SolverError, match="no licence"):
        solver.step(STATES, INPUTS)
    assert step.calls - 1 <= most
    assert not pauses


def test_every_second_call_may_fail(pauses):
    assert_array_equal(Adder(lambda call, _: call % 2).guarded().step(STATES, INPUTS), STATES + 1)


def test_a_long_batch_gets_through_although_its_rows_fail_by_chance(pauses):
    rng, states = np.random.default_rng(0), np.arange(20_000.0)[:, None]
    solver = Adder(lambda _, x: (rng.random(len(x)) < 0.05).any()).guarded(batched=True)
    assert_array_equal(solver.step(states, states), 2 * states)


def test_a_rollout_is_tried_again_whole(pauses):
    lengths = []

    def rollout(x, inputs):
        lengths.append(len(inputs))
        return x + np.cumsum(inputs, axis=0) * (np.nan if len(lengths) < 4 else 1)

    solver = GuardedSolver(solver_of(np.add, size=1, rollout=rollout))
    assert_array_equal(solver.rollout(np.zeros(1), INPUTS), STATES + 1)
    assert lengths == [64] * 4


@pytest.mark.parametrize("cubic", [0, 0.05])
def test_failures_by_chance_leave_the_model_and_its_bound_as_they_are(pauses, cubic):
    rng, steady = np.random.default_rng(0), rod(cubic=cubic)

    def step(x, u):
        return steady.step(x[None], u[None])[0] * (np.nan if rng.random() < 0.05 else 1)

    flaky = romcert.FunctionSolver(step, state_size=SIZE, input_size=1, dt=0.1)
    found, wanted = (romcert.learn(each, **OPTIONS).predict(INPUT) for each in (flaky, steady))
    assert_allclose(found.states(), wanted.states(), atol=1e-12)
    if not cubic:
        assert np.isfinite(wanted.error_bound).all()
        assert_allclose(found.error_bound, wanted.error_bound, rtol=1e-6)


class OwnSolver:
    info = rod().info

    def __init__(self, spoil):
        self.spoil = spoil

    def step(self, states, inputs, parameters):
        answers = rod().step(states, inputs)
        states[:] = 0
        return self.spoil(answers)


@pytest.mark.parametrize("entry", [romcert.learn, romcert.check, romcert.plan])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows * np.nan, "holds NaN"),
        (lambda rows: rows[:, 1:], r"shape \(1, 39\)"),
        (lambda rows: {}["mesh"], "KeyError: 'mesh'"),
    ],
)
def test_the_fault_of_a_users_own_class_is_named(pauses, entry, spoil, cause):
    with pytest.raises(romcert.SolverError, match=cause):
        entry(OwnSolver(spoil), **OPTIONS)


def test_a_users_own_class_may_change_its_arguments_and_answer_in_lists():
    found, wanted = (
        romcert.learn(each, **OPTIONS) for each in (OwnSolver(np.ndarray.tolist), rod())
    )
    assert_allclose(found.predict(INPUT).states(), wanted.predict(INPUT).states(), atol=1e-12)
