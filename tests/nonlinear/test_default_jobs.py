"""Solvers that are no polynomial, judged on signals that no job has seen."""

import itertools

import numpy as np
import pytest

import romcert
from romcert.learning.nonlinear import queries, search, study
from romcert.learning.nonlinear.regression import Setting, Steps, fit
from romcert.learning.polynomial.frames import find_modes
from romcert.linalg import spectral_radius
from romcert.model.dynamics import Closure
from romcert.signals import MixedFamily
from tests.support.rod import rod

SIZE, STEPS = 12, 40
RANGE = {"horizon": STEPS, "input_range": (0, 1)}
SIZES = {"state_size": SIZE, "input_size": 1, "dt": 1.0}
FAMILY = MixedFamily(count=40, offset=0.5, amplitude=0.5)
SIGNALS = np.array(FAMILY.sample(STEPS, 1, 1.0, np.random.default_rng(99)))


@pytest.fixture(autouse=True, scope="module")
def _few_centres():
    with pytest.MonkeyPatch.context() as patch:
        for name, count in {"TRIAL_CENTRES": 60, "CENTRES": 200, "COMPANION_CENTRES": 400}.items():
            patch.setattr(search, name, count)
        yield


def step(x, u, loss=0.1):
    """A rod whose loss saturates."""
    return x + 0.4 * np.diff(np.concatenate([u, x, x[-1:]]), 2) - loss * np.tanh(4 * x) ** 2


def run(inputs, **values):
    states = [np.zeros(SIZE)]
    for now in inputs:
        states.append(step(states[-1], now, **values))
    return np.array(states)


class Counted:
    def __init__(self):
        self.steps = 0
        self.solver = romcert.FunctionSolver(self._step, **SIZES)

    def _step(self, x, u):
        self.steps += 1
        return step(x, u)


def judged(model, truth=run, entries=slice(None), **values):
    """The largest error as a share of the largest change, and the share of bounds that hold."""
    true = np.array([truth(each, **values) for each in SIGNALS])[..., entries]
    predicted = model.predict(SIGNALS, parameters=values)
    errors, bounds = np.linalg.norm(predicted.states() - true, axis=2), predicted.error_bound
    held = 0 if bounds is None else ((errors <= bounds) & (bounds < np.inf)).all(axis=1).mean()
    return errors.max() / np.linalg.norm(true - true[:, :1], axis=2).max(), held


def test_a_range_alone_gives_an_accurate_model_with_a_true_bound(tmp_path):
    counted = Counted()
    model = romcert.learn(counted.solver, **RANGE)
    error, held = judged(model)
    assert isinstance(model.dynamics, Closure)
    assert spectral_radius(model.dynamics.affine.linear) < 1
    assert error < 5e-3
    assert held >= 0.85
    batch = model.predict(SIGNALS)
    errors = np.abs(batch.states() - [run(each) for each in SIGNALS])
    assert (errors <= batch.entry_bound()).all(axis=(1, 2)).mean() >= 0.85
    assert (batch.entry_bound()[0].max(axis=1) < batch.error_bound[0]).all()
    model.save(tmp_path / "model.json")
    session = romcert.load(tmp_path / "model.json").session()
    stepped = [session.step(now).error_bound for now in SIGNALS[0]]
    assert np.allclose(stepped, batch.error_bound[0, 1:], rtol=1e-3, atol=0)
    assert error / 4 < model.provenance["validation_error"] < 4 * error
    assert "had not seen, from 19 runs" in " ".join(repr(model).split())
    assert model.provenance["steps"] == counted.steps
    plan = romcert.plan(counted.solver, **RANGE)
    assert 0.8 * plan.steps <= model.provenance["steps"] <= min(plan.most, 1.2 * plan.steps)
    assert romcert.verify(model, counted.solver, SIGNALS[0], sample=8).passed
    assert np.abs(model.predict(np.full(5000, 30.0)).states()).max() < 1e3


def test_a_polynomial_solver_is_still_recovered_exactly_and_gets_a_bound():
    model = romcert.learn(rod(cubic=0.05), rank=4, **RANGE)
    assert (model.provenance["exact"], model.certificate.kind) == (True, "statistical")


def test_a_loose_tolerance_is_met_for_fewer_steps():
    model = romcert.learn(Counted().solver, tolerance=0.05, **RANGE)
    assert judged(model)[0] < 0.05
    assert model.provenance["steps"] < 0.6 * romcert.plan(Counted().solver, **RANGE).steps


@pytest.mark.filterwarnings("error")
def test_an_output_tolerance_holds_on_new_runs():
    options = {"outputs": np.eye(SIZE)[[8]], "output_tolerance": 2e-3}
    model = romcert.learn(Counted().solver, **options, **RANGE)
    true = np.array([run(each)[:, [8]] for each in SIGNALS])
    assert np.abs(model.predict(SIGNALS).outputs - true).max() < 2e-3


@pytest.mark.parametrize(("most", "kind"), [(600, "none"), (2200, "statistical")])
def test_at_the_ceiling_the_best_model_so_far_says_what_is_missing(most, kind):
    counted, options = Counted(), {"tolerance": 1e-7, "max_steps": most, "route": "nonlinear"}
    with pytest.warns(UserWarning, match="tolerance is 1e-07.*max_steps"):
        model = romcert.learn(counted.solver, **options, **RANGE)
    assert 0.9 * most < counted.steps <= most
    assert romcert.plan(counted.solver, **options, **RANGE).most == most
    assert model.certificate.kind == kind
    assert judged(model)[0] < 0.1


def test_parameters_are_further_variables():
    solver = romcert.FunctionSolver(step, **SIZES)
    model = romcert.learn(solver, parameters={"loss": (0.05, 0.15)}, **RANGE)
    error, held = judged(model, loss=0.07)
    assert error < 0.02
    assert held >= 0.8


def test_a_memory_stands_in_for_hidden_entries():
    model = romcert.learn(Counted().solver, observed=[1, 4], **RANGE)
    error, held = judged(model, entries=[1, 4])
    assert model.dynamics.lag
    assert error < 0.03
    assert held >= 0.8


def test_a_solver_that_cannot_restart_is_learned_from_whole_runs():
    def warm(inputs):
        return 300 + run(inputs)

    model = romcert.learn(romcert.RunSolver(warm, **SIZES), **RANGE)
    error, held = judged(model, warm)
    assert error < 0.02
    assert held >= 0.8
    assert model.provenance["simulations"] <= 61
    with pytest.raises(romcert.InvalidInput, match="`degree` needs a solver that restarts"):
        romcert.learn(romcert.RunSolver(run, **SIZES), degree=2, **RANGE)


def test_a_scheme_with_a_history_is_learned_from_its_rollouts():
    def two_step(inputs, start=None):
        states, before = [np.zeros(SIZE) if start is None else start], 0
        for now in inputs:
            change = (step(states[-1], now) - states[-1]) / 2
            states.append(states[-1] + 1.5 * change - 0.5 * before)
            before = change
        return np.array(states)

    solver = romcert.FunctionSolver(
        lambda x, u: two_step([u], x)[1], rollout=lambda x, u: two_step(u, x)[1:], **SIZES
    )
    assert judged(romcert.learn(solver, **RANGE), two_step)[0] < 0.02


@pytest.mark.parametrize(("wrapped", "clock"), [(False, len), (True, sum)])
def test_slow_launches_and_slow_programs_go_to_whole_runs(monkeypatch, wrapped, clock):
    """The clock is the test's own: each launch takes a second, or else each step."""
    launches = []
    monkeypatch.setattr("romcert.learning.oracle.time.perf_counter", lambda: float(clock(launches)))

    def launch(x, inputs):
        launches.append(len(inputs))
        assert not x.any()
        return run(inputs)[1:]

    solver = romcert.FunctionSolver(
        lambda x, u: launch(x, [u])[0], rollout=launch, wrapped=wrapped, **SIZES
    )
    model = romcert.learn(solver, **RANGE)
    assert launches.count(1) < 10  # they only time the solver
    assert sum(launches) <= 61 * STEPS
    assert model.certificate.kind == "statistical"
    assert judged(model)[0] < 0.02


def test_a_polynomial_of_listed_signals_is_judged_on_a_new_run():
    def gentle(x, u):
        return x + 0.4 * np.diff(np.concatenate([u, x, x[-1:]]), 2) - 0.02 * np.expm1(x)

    slow, fast = (0.5 + 0.5 * np.sin(np.arange(STEPS) / pace) for pace in (9, 2))
    solver = romcert.FunctionSolver(gentle, **SIZES)
    models = [romcert.learn(solver, inputs=[slow, fast], rank=5, seed=seed) for seed in range(3)]
    assert not any(isinstance(model.dynamics, Closure) for model in models)
    assert all("had not seen, from 1 run" in " ".join(repr(m).split()) for m in models)
    assert all(model.provenance["training_error"] > 0 for model in models)


def test_centres_gather_where_the_step_is_hard_to_fit():
    states = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    changes = -0.5 * states + np.exp(-((states[:, :1] / 0.1) ** 2))
    closure = fit(Steps(states, changes, 0, np.empty(0), ()), Setting(), 200)
    centres = np.linalg.solve(closure.embedding, closure.centres.T).T
    assert (np.abs(centres[:, 0]) < 0.25).mean() > 0.35  # evenly spread, it would be 0.25


def test_an_interrupted_job_pays_only_for_the_rest_and_gives_the_same_model(tmp_path):
    class Interrupted(Counted):
        def _step(self, x, u):
            if self.steps == next(stops):
                raise KeyboardInterrupt
            return super()._step(x, u)

    whole = romcert.learn(Counted().solver, **RANGE)
    stop = whole.provenance["steps"] - whole.provenance["stages"]["calibrating"] - 100
    stops = itertools.repeat(stop)
    with pytest.raises(KeyboardInterrupt):
        romcert.learn(Interrupted().solver, answers=tmp_path, **RANGE)
    stops, second = itertools.repeat(None), Interrupted()
    resumed = romcert.learn(second.solver, answers=tmp_path, **RANGE)
    # The call that was under way is lost, and a few answers are asked again.
    assert second.steps <= whole.provenance["steps"] - stop + queries.CALL_ROWS + 50
    assert np.array_equal(resumed.predict(SIGNALS).error_bound, whole.predict(SIGNALS).error_bound)


def test_modes_that_are_carried_on_equal_those_of_all_runs(monkeypatch):
    compared = []

    def both(problem, recordings, earlier):
        found, afresh = find_modes(problem, recordings, earlier), find_modes(problem, recordings)
        assert np.allclose(found.values, afresh.values, rtol=0, atol=1e-9 * afresh.values[0])
        assert np.allclose(found.rows[:4], afresh.rows[:4])
        compared.append(len(recordings) - len(earlier.recordings))
        if len(compared) == 2:
            raise KeyboardInterrupt
        return found

    monkeypatch.setattr(study, "find_modes", both)
    with pytest.raises(KeyboardInterrupt):
        romcert.learn(Counted().solver, **RANGE)
    assert compared[0] == 0 < compared[1]
