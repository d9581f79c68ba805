"""A linear solver gets the route that suits its cost, its units and its restarts."""

import time
from functools import partial

import numpy as np
import pytest

import romcert
from romcert.solver import chained
from tests.support.checks import solver_of, tightness, trajectory
from tests.support.linear_systems import cantilever, companion_filter, units_apart, water_hammer
from tests.support.rod import INPUT, SIZE, multistep, rod, two_step

OPTIONS = {"horizon": 60, "input_range": (-1, 1)}


def by_responses(model):
    return "step responses" in model.provenance["method"]


def launched(seconds):
    """The rod, as a program that takes this long to start."""
    step, launches = rod().step, []

    def rollout(x, inputs):
        time.sleep(seconds)
        launches.append(len(inputs))
        return chained(step, x, inputs)

    return solver_of(
        lambda x, u: rollout(x, u[None])[0], SIZE, rollout=rollout, wrapped=True
    ), launches


def test_cheap_steps_keep_reprojection_unless_the_job_says_otherwise():
    assert not by_responses(romcert.learn(rod(), **OPTIONS))
    forced = romcert.learn(rod(), **OPTIONS, route="responses")
    assert by_responses(forced)
    tightness(forced, trajectory(rod(), INPUT), INPUT)


def test_slow_launches_choose_step_responses():
    solver, launches = launched(0.15)
    plan = romcert.plan(solver, **OPTIONS)
    launches.clear()
    model = romcert.learn(solver, **OPTIONS)
    assert by_responses(model)
    assert len(launches) <= 10
    assert plan.simulations == pytest.approx(sum(launches) / 60, abs=0.5)
    assert plan.seconds >= 0.15 * len(launches)
    tightness(model, trajectory(rod(), INPUT), INPUT)


@pytest.mark.parametrize(
    ("wrapped", "horizon", "method"),
    [(True, 300, "responses"), (False, 300, "re-projection"), (True, 20_000, "re-projection")],
)
def test_a_program_gets_step_responses_unless_they_take_much_longer(
    wrapped, horizon, method, monkeypatch
):
    """Launches are free here, so the steps alone count."""
    monkeypatch.setattr("romcert.learning.oracle.Oracle.timed", lambda _, steps, **__: 0.06 * steps)
    step = rod().step
    solver = solver_of(step, SIZE, batched=True, rollout=partial(chained, step), wrapped=wrapped)
    plan = partial(romcert.plan, solver, horizon=horizon, input_range=(-1, 1))
    assert plan(route="responses").steps > plan(route="reprojection").steps
    assert method in plan().method


def test_a_delay_that_a_batch_shares_keeps_reprojection():
    step = rod().step

    def far_away(states, inputs):
        time.sleep(0.05)
        return step(states, inputs)

    solver = solver_of(far_away, SIZE, batched=True, rollout=partial(chained, step))
    assert "re-projection" in romcert.plan(solver, **OPTIONS).method


def test_a_solver_that_fails_only_the_restart_check_is_learned_from_its_rollouts():
    model = romcert.learn(multistep(restarts=True), **OPTIONS)
    assert by_responses(model)
    tightness(model, two_step(INPUT), INPUT)


def test_reprojection_cannot_be_forced_on_a_solver_that_takes_no_state():
    with pytest.raises(romcert.InvalidInput, match="needs a solver that restarts"):
        romcert.learn(multistep(), **OPTIONS, route="reprojection")


@pytest.mark.parametrize("system", [cantilever, companion_filter, units_apart, water_hammer])
def test_mixed_units_need_no_norm(system):
    step, outputs = system()
    solver = solver_of(step, outputs.shape[1])
    model = romcert.learn(solver, horizon=200, input_range=(-1, 1), outputs=outputs)
    for inputs in np.ones((200, 1)), np.sin(np.arange(200)[:, None] / 9):
        truth, run = trajectory(solver, inputs), model.predict(inputs)
        tightness(model, truth, inputs)
        assert (np.abs(truth @ outputs.T - run.outputs) <= run.output_bound).all()
        assert (run.output_bound <= 0.01 * np.ptp(truth @ outputs.T, axis=0)).all()


@pytest.mark.parametrize("route", ["reprojection", "responses"])
def test_an_output_tolerance_holds_for_the_worst_input(route):
    probe, limit = np.eye(SIZE)[[5]], 1e-4
    options = OPTIONS | {"outputs": probe, "output_tolerance": limit, "route": route}
    model = romcert.learn(rod(), **options)

    def error(inputs):
        return (trajectory(rod(), inputs) @ probe.T - model.predict(inputs).outputs)[:, 0]

    worst = np.sign(error(np.eye(60, 1))[:0:-1, None])
    assert abs(error(worst)[-1]) <= model.predict(worst).output_bound.max() <= limit
    assert abs(error(worst)[-1]) > limit / 100  # so the rank is not wasteful


def test_a_radiating_solver_is_refused_without_a_search_for_start_up_steps():
    lengths = []

    def run(inputs):
        lengths.append(len(inputs))
        states = [np.full(3, 1.0)]
        for now in inputs:
            states.append(states[-1] + 0.02 * (now + now.sum() + 0.5 - states[-1] ** 4))
        return np.array(states)

    solver = romcert.RunSolver(run, state_size=3, input_size=3, dt=1.0)
    with pytest.raises(romcert.RomcertError, match="not linear"):
        romcert.learn(solver, horizon=60, input_range=(0, 1), route="responses")
    assert sum(length > 30 for length in lengths) == 8  # the responses, and their tests
