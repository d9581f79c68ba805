"""A bound for every input over a range of parameters, against the solver's own runs."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.export import export, to_scipy
from romcert.model import Model
from tests.support.checks import reloaded
from tests.support.networks import BOX, HORIZON, INFO, network, run_of, solver_of, worst_ratio

RANGES = {"k": (0.1, 10), "h": (0.5, 1.5)}
INPUTS = np.random.default_rng(0).uniform(*BOX.T, (HORIZON, 2))
DESIGN = {"k": 0.37, "h": 1.2}


def learn(solver, parameters=RANGES, **options):
    return romcert.learn(solver, horizon=HORIZON, input_range=BOX, parameters=parameters, **options)


@pytest.fixture(scope="module")
def model():
    return learn(solver_of(network(0)), output_tolerance=0.02)


@pytest.mark.parametrize(("seed", "restarts", "digits"), [(1, True, None), (3, False, 7)])
def test_the_bound_holds_for_the_hardest_inputs_at_corners_and_between(seed, restarts, digits):
    step, rng = network(seed), np.random.default_rng(seed)
    model, run = learn(solver_of(step, restarts, digits), seed=seed), run_of(step, digits)
    assert ("local models" in model.provenance["method"]) == restarts
    drawn = zip(10 ** rng.uniform(-1, 1, 8), rng.uniform(0.5, 1.5, 8), strict=True)
    for k, h in [*product(*RANGES.values()), *drawn]:
        assert worst_ratio(model, run, {"k": k, "h": h}, rng) <= 1
    size = np.linalg.norm(run(INPUTS, **DESIGN), axis=1).max()
    assert model.predict(INPUTS, parameters=DESIGN).error_bound.max() < 0.01 * size


def test_it_meets_its_tolerance_and_says_what_it_promises(model):
    restless = BOX.T[np.arange(HORIZON) % 2]
    assert model.predict(restless, parameters=DESIGN).output_bound.max() <= 0.02
    assert model.certificate.kind == "statistical"
    assert "every corner" in model.certificate.promise
    assert "95% of parameter values drawn evenly (in the logarithm of k)" in repr(model.summary())
    assert_allclose(model.basis.T @ model.basis, np.eye(model.rank), atol=1e-12)


def test_the_bound_ends_with_its_scope(model):
    late = model.predict(np.vstack([INPUTS, INPUTS]), parameters=DESIGN)
    assert np.isfinite(late.error_bound).sum() == HORIZON + 1
    wide = model.predict(np.vstack([INPUTS[:5], [[3, 0]]]), parameters=DESIGN)
    assert np.isinf(wide.error_bound).tolist() == [False] * 6 + [True]
    with pytest.raises(romcert.InvalidInput, match="outside"):
        model.predict(INPUTS, parameters=DESIGN | {"k": 11})


def test_it_is_stable_at_every_value(model):
    for k, h in product(np.geomspace(0.1, 10, 15), (0.5, 1.5)):
        system = to_scipy(model, {"k": k, "h": h}, constant_input=True)
        assert np.abs(np.linalg.eigvals(system.A)).max() <= 1


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_files_sessions_and_batches_repeat_a_prediction(model, suffix, tmp_path):
    loaded, run = reloaded(model, tmp_path / f"model.{suffix}", INPUTS, DESIGN)
    batch = loaded.predict([INPUTS / 2, INPUTS], parameters=DESIGN | {"k": [5, DESIGN["k"]]})
    assert_allclose(batch.error_bound[1], run.error_bound, atol=1e-9)


@pytest.mark.parametrize("key", ["tails", "rich", "output_matrix"])
def test_a_damaged_file_is_refused(model, key):
    tree = model.to_tree()
    damaged = {"rich": tree["operators"] | {"parameters": []}}.get(key, -np.ones((3, 3)))
    with pytest.raises(romcert.InvalidInput, match=key):
        Model.from_tree(tree | {"certificate": tree["certificate"] | {key: damaged}})


def test_the_report_and_the_audit_take_it(model, tmp_path):
    export(model, tmp_path / "model.html")
    assert "every corner" in (tmp_path / "model.html").read_text()
    assert romcert.verify(model, solver_of(network(0)), seed=0, sample=8).passed
    assert not romcert.verify(model, solver_of(network(1)), seed=0).passed


def test_one_call_certifies_a_design(model):
    step = network(0)
    chosen = romcert.certify(model, solver_of(step), DESIGN)
    assert chosen.certificate.kind in ("deterministic", "probabilistic")
    assert worst_ratio(chosen, run_of(step), DESIGN, np.random.default_rng(0)) <= 1
    assert chosen.predict(INPUTS).output_bound.max() <= 0.02
    with pytest.raises(romcert.InvalidInput, match="needs a value for 'h'"):
        romcert.certify(model, solver_of(step), {"k": 1})
    with pytest.raises(romcert.InvalidInput, match="range of parameters"):
        romcert.certify(chosen, solver_of(step), DESIGN)


def test_a_mass_matrix_a_start_a_rank_and_a_fixed_parameter_are_kept():
    step, mass = network(4), np.eye(12) + 0.3 * (np.eye(12, k=1) + np.eye(12, k=-1))
    options = {"norm": mass, "initial_state": 1.0, "rank": 4, "coverage": 0.8}
    model = learn(solver_of(step), {"k": (0.5, 1), "h": 2}, **options)
    assert (model.rank, model.certificate.draws) == (4, 4)
    states = [np.ones(12)]
    for row in INPUTS:
        states.append(step(states[-1], row, 0.5, 2))
    for each in (model, romcert.certify(model, solver_of(step), {"k": 0.5})):
        run = each.predict(INPUTS, parameters={"k": 0.5})
        errors = states - run.states()
        sizes = np.sqrt(np.vecdot(errors, errors @ mass))
        assert (sizes <= run.error_bound).all()
        assert run.error_bound.max() <= 1.1 * sizes.max() + 0.01


def test_beyond_five_parameters_it_names_its_sample_of_corners():
    def step(x, u, **rates):
        return (0.5 + 0.01 * np.resize(list(rates.values()), 12)) * x + np.resize(u, 12)

    model = learn(solver_of(step), dict.fromkeys("abcdef", (-1, 1)))
    assert "32 of the corners" in model.certificate.promise
    values = dict(zip("abcdef", (0.3, -0.9, 0, 0.5, 0.8, -0.2), strict=True))
    assert worst_ratio(model, run_of(step), values, np.random.default_rng(0)) <= 1


def _largest(step, **values):
    return run_of(step)(np.tile(BOX[:, 1], (HORIZON, 1)), **values).max()


STEP = network(5)
STOP = 0.98 * max(_largest(STEP, k=k) for k in (0.1, 10))
FEATURES = {
    "an end stop that one corner reaches": lambda x, u, k: np.minimum(STEP(x, u, k), STOP),
    "a bend in part of the range": lambda x, u, k: STEP(x - 0.01 * (2 < k < 6) * x * x, u, k),
    "a dead band in part of the range": lambda x, u, k: STEP(
        x, u * (abs(u) > 0.06 * (2 < k < 6)), k
    ),
    "a skipped band": lambda x, u, k: STEP(x, np.where(abs(u - 1.3) < 0.05, 1.25, u), k),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_solver_that_is_not_linear_somewhere_gets_no_such_bound(feature):
    for restarts in (True, False):
        solver = solver_of(FEATURES[feature], restarts=restarts)
        with pytest.raises(romcert.InvalidInput, match=r"not linear|not affine|change too much"):
            learn(solver, {"k": (0.1, 10)}, route="parametric", coverage=0.9)


def test_a_range_that_no_polynomial_follows_is_refused_by_name():
    def step(x, u, k):
        return STEP(x, u, 0.1 if k < 0.4 else 10)

    with pytest.raises(romcert.InvalidInput, match="Narrow the range"):
        learn(solver_of(step), {"k": (0, 1)}, route="parametric")


def test_a_solver_without_inputs_and_an_output_that_never_moves():
    links, start = np.diff(np.eye(8), axis=0), np.arange(8.0) ** 2
    rates, modes = np.linalg.eigh(links.T @ links)
    solver = romcert.FunctionSolver(
        lambda x, u, k: x - k * links.T @ links @ x,
        state_size=8, input_size=0, dt=1.0, initial_state=start, outputs=np.ones((1, 8)),
    )  # fmt: skip
    run = romcert.learn(solver, horizon=30, parameters={"k": (0.02, 0.2)}).predict(
        30, parameters={"k": 0.11}
    )
    exact = (1 - 0.11 * rates) ** np.arange(31)[:, None] * (start @ modes) @ modes.T
    assert (np.linalg.norm(exact - run.states(), axis=1) <= run.error_bound).all()
    assert run.error_bound.max() < 1e-3 * np.linalg.norm(exact[-1] - start)


def test_slow_launches_are_spent_on_whole_runs(monkeypatch):
    monkeypatch.setattr("romcert.learning.oracle.Oracle.timed", lambda *_, **__: 1.0)
    run = run_of(STEP)
    solver = romcert.FunctionSolver(
        STEP, rollout=lambda x, inputs, k: run(inputs, k=k)[1:], wrapped=True, **INFO
    )
    model = learn(solver, {"k": (1, 2)}, coverage=0.8)
    assert "step responses" in model.provenance["method"]
    assert worst_ratio(model, run, {"k": 2}, np.random.default_rng(0)) <= 1


def test_the_plan_covers_the_cost_and_too_few_steps_are_refused_by_name(model):
    options = {"horizon": HORIZON, "input_range": BOX, "parameters": RANGES}
    plan = romcert.plan(solver_of(network(0)), **options)
    assert plan.certificate == "statistical"
    assert plan.steps / 3 < model.provenance["steps"] <= plan.most
    with pytest.raises(romcert.InvalidInput, match="Raise `max_steps`"):
        learn(solver_of(network(0)), route="parametric", max_steps=300)


def test_a_solver_that_takes_only_its_own_states_is_learned_from_whole_runs():
    known = {np.zeros(12).tobytes()}

    def step(x, u, k):
        if x.tobytes() not in known:
            raise ValueError("no restart file holds this state")
        known.add((after := STEP(x, u, k)).tobytes())
        return after

    model = learn(solver_of(step), {"k": (1, 2)}, coverage=0.8)
    assert "step responses" in model.provenance["method"]
    assert worst_ratio(model, run_of(STEP), {"k": 1}, np.random.default_rng(0)) <= 1
