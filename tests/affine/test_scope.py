"""What the sweep and the whole runs find, where the bound is finite, and audits of one run."""

import ctypes
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import romcert
from romcert.export import export
from romcert.learning.whitening import resolve_norm
from tests.support.checks import bounded_steps, solver_of, tightness, trajectory
from tests.support.programs import require

SIZE, STEPS = 24, 120
WAVE = 0.5 - 0.5 * np.cos(np.arange(STEPS)[:, None] / 9)
AMBIENT = np.full(SIZE, 20.0)


def conduct(x, u, capacity=1.0):
    """A bar that is heated at its left end and held at 20 degrees at its right."""
    change = 0.4 * np.diff(np.concatenate([x[:1], x, [20]]), 2) + 4 * u[0] * np.eye(SIZE)[0]
    return x + change / capacity


def bar(step=conduct, inputs=1, **info):
    return solver_of(step, SIZE, inputs, initial_state=AMBIENT, **info)


def run_of(solver, inputs, start=AMBIENT):
    return trajectory(solver, inputs, start)


@pytest.fixture(scope="module")
def model():
    return romcert.learn(
        bar(), inputs=[WAVE], rank=6, growth="contraction", outputs=np.eye(SIZE)[0]
    )


@pytest.mark.parametrize(
    "step",
    [
        lambda x, u: conduct(x, u, 1 + 30 * (abs(x - 41) < 0.4) * (np.arange(SIZE) == 2)),
        lambda x, u: conduct(x, np.where(abs(u - 0.613) < 0.004, 0.6, u)),
        lambda x, u: conduct(x, u * (abs(u) > 1e-3)),
    ],
    ids=["melting", "a skipped band", "a dead band"],
)
def test_a_narrow_band_costs_the_certificate(step):
    certificate = romcert.learn(bar(step), inputs=[WAVE], rank=4).certificate
    assert certificate.kind == "none"
    assert "not affine" in certificate.promise


def test_a_schedule_that_only_a_rollout_has_is_found():
    def rollout(x, inputs):
        return run_of(bar(), inputs + 0.1 * (np.arange(len(inputs))[:, None] == 97), x)[1:]

    certificate = romcert.learn(bar(rollout=rollout), inputs=[WAVE], rank=4).certificate
    assert "At step 98 of a run on training input 0" in certificate.promise


@pytest.mark.parametrize("declared", [{}, {"affine": True}, {"linear": True}])
def test_whole_runs_are_uninterrupted_unless_linearity_is_declared(declared):
    signals, long = [], np.resize(WAVE, (2500, 1))

    def rollout(x, inputs):
        signals.append(inputs)
        return run_of(bar(), inputs, x)[1:]

    solver = bar(rollout=rollout, linear="linear" in declared)
    model = romcert.learn(solver, inputs=[long], rank=4, affine="affine" in declared)
    whole = [each for each in signals if len(each) == len(long)]
    assert (
        "as was declared" if declared else "as these runs found it"
    ) in model.certificate.promise
    if declared:
        assert not whole
        return
    assert_allclose(whole[0], long)
    assert_allclose([whole[1].min(), whole[1].max()], model.certificate.input_range.ravel())


@pytest.mark.parametrize(
    ("step", "options", "scope"),
    [
        (conduct, {"inputs": [WAVE]}, (-0.25, 1.25)),
        (conduct, {"inputs": [WAVE], "input_range": (0, 3)}, (0, 3)),
        (conduct, {"inputs": [np.ones(STEPS)]}, (-0.25, 1.25)),
        (lambda x, u: conduct(x, np.maximum(u, 0)), {"inputs": [WAVE]}, (0, 1.25)),
    ],
    ids=["widened", "stated", "held", "clipped at zero"],
)
def test_the_bound_is_finite_over_the_whole_range_and_no_further(step, options, scope):
    model = romcert.learn(solver := bar(step), rank=6, **options)
    low, high = model.certificate.input_range.ravel()
    assert_allclose([low, high], scope, atol=1e-3)
    for level, steps in (low, STEPS), (high, STEPS), (low - 0.01, 0), (high + 0.01, 0):
        held = np.full((STEPS, 1), level)
        assert bounded_steps(model, run_of(solver, held), held) == steps


def test_a_stated_range_is_never_narrowed():
    solver = bar(lambda x, u: conduct(x, np.minimum(u, 2)))
    assert romcert.learn(solver, inputs=[WAVE], input_range=(0, 3)).certificate.kind == "none"


def test_a_band_that_only_a_later_training_signal_meets_is_found():
    solver = bar(lambda x, u: conduct(x, u * (abs(u - 0.37) > 1e-6)))
    signals = [WAVE * share for share in np.linspace(0.9, 1, 8)]
    signals[5] = np.full((STEPS, 1), 0.37)
    assert romcert.learn(solver, inputs=signals, rank=4).certificate.kind == "none"


def test_a_new_initial_state_is_judged_entry_by_entry(model):
    warm, far_end_hot = run_of(bar(), WAVE)[60], AMBIENT + 15 * np.eye(SIZE)[-1]
    tightness(model, run_of(bar(), WAVE / 2, warm), WAVE / 2, initial_state=warm)
    assert np.linalg.norm(far_end_hot - AMBIENT) < np.linalg.norm(warm - AMBIENT)
    assert f"step 0: state_{SIZE} " in model.predict(WAVE, initial_state=far_end_hot).note


def test_past_the_horizon_the_bound_ends_where_the_tests_did(model):
    gentle, hard = (np.full((10 * STEPS, 1), level) for level in (0.05, 1.2))
    tightness(model, run_of(bar(), gentle), gentle)
    assert STEPS <= bounded_steps(model, run_of(bar(), hard), hard) < 2 * STEPS


@pytest.mark.parametrize("through_a_file", [False, True])
def test_a_replaced_initial_state_gets_a_true_bound(model, through_a_file, tmp_path):
    start = run_of(bar(), WAVE)[7] + 1e-3 * np.cos(np.arange(SIZE))
    moved = replace(model, initial_state=start)
    if through_a_file:
        moved.save(tmp_path / "moved.json")
        moved = romcert.load(tmp_path / "moved.json")
    tightness(moved, run_of(bar(), WAVE, start), WAVE)


def test_the_c_export_has_the_same_start_and_scope(model, tmp_path):
    moved = replace(model, initial_state=run_of(bar(), WAVE)[7])
    export(moved, tmp_path / "model.c")
    main = '#include "model.c"\ndouble bound(romcert_model *m) { return m->error_bound; }\n'
    (tmp_path / "main.c").write_text(main)
    command = [require("cc"), "-shared", "-fPIC", "main.c", "-o", "model.so", "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    library, memory, inputs = ctypes.CDLL(tmp_path / "model.so"), np.zeros(10**4), np.ones((600, 1))
    library.bound.restype = ctypes.c_double
    library.romcert_init(memory.ctypes, None)
    found = []
    for row in inputs:
        library.romcert_step(memory.ctypes, row.ctypes)
        found.append(library.bound(memory.ctypes))
    assert STEPS < np.isfinite(found).sum() < len(found)
    assert_allclose(found, moved.predict(inputs).error_bound[1:], rtol=1e-6)


def test_entry_gains_of_a_mass_matrix_are_true_and_close(heat):
    mass = heat.system.E.toarray()
    ratios = resolve_norm(mass, 133, ()).entry_gains(133)
    ratios /= np.sqrt(np.diag(np.linalg.inv(mass)))
    assert 1 <= ratios.min() <= ratios.max() < 1.5


def test_a_solver_may_reject_every_state_below_its_start():
    def step(x, u):
        if x.min() < 20:
            raise ValueError("below the ambient")
        return conduct(x, u)

    model = romcert.learn(bar(step), horizon=STEPS, input_range=(0, 1), rank=8)
    for inputs in (WAVE, np.ones((STEPS, 1)), np.zeros((STEPS, 1))):
        tightness(model, run_of(bar(), inputs), inputs)
    assert romcert.verify(model, bar(step), WAVE, sample=16).passed


@pytest.mark.parametrize("start", [np.maximum(0, np.linspace(1, -1, SIZE)), np.arange(SIZE) < 9])
def test_a_fraction_may_start_on_both_ends_of_what_the_solver_takes(start):
    def step(x, u):
        if not 0 <= x.min() <= x.max() <= 1:
            raise ValueError("no fraction")
        return x + 0.2 * np.diff(np.concatenate([u, x, [0]]), 2)

    solver = solver_of(step, SIZE, initial_state=1.0 * start)
    model = romcert.learn(solver, horizon=STEPS, input_range=(0, 1), rank=12)
    tightness(model, run_of(solver, WAVE, start), WAVE)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_on_a_sum_of_inputs_is_found(seed):
    solver = bar(lambda x, u: conduct(x, np.minimum([u @ [1, 1, -1, -1]], 1.7)), inputs=4)
    model = romcert.learn(solver, horizon=STEPS, input_range=(0, 1), rank=3, degree=1, seed=seed)
    assert model.certificate.kind != "probabilistic"


@pytest.mark.parametrize("order", [4, 6, 8])
def test_a_badly_scaled_filter_is_asked_only_finite_states(order):
    continuous = signal.tf2ss(*signal.butter(order, 30, analog=True))
    A, B, *_ = signal.cont2discrete(continuous, 0.005)
    asked = []
    solver = solver_of(lambda x, u: asked.append(x) or A @ x + B @ u, order)
    try:
        romcert.learn(solver, horizon=200, input_range=(-1, 1))
    except romcert.OutOfReach:
        assert order > 4
    assert np.isfinite(asked).all()


def test_an_audit_takes_one_batch_of_steps_and_finds_a_changed_solver(model):
    batches = []

    def step(states, inputs):
        batches.append(len(states))
        return np.array([conduct(*row) for row in zip(states, inputs, strict=True)])

    assert romcert.verify(model, bar(step, batched=True), WAVE, sample=32).passed
    assert batches == [32]
    vented = bar(lambda x, u: conduct(x, u * (1 - 1e-3 * (x[0] > 55))))
    assert romcert.verify(model, vented, WAVE / 4, sample=32).passed
    audit = romcert.verify(model, vented, WAVE, sample=32)
    assert not audit.passed
    assert "FAILS" in repr(audit)


def test_an_audit_of_a_run_without_a_bound_does_not_pass(model):
    audit = romcert.verify(model, bar(), 5 + WAVE, sample=8)
    assert not audit.passed
    assert "input leaves" in repr(audit)


def test_a_file_of_format_1_says_that_no_run_checked_it_and_can_be_audited():
    old = romcert.load(Path(__file__).parents[1] / "model/version-1/affine-model.npz")
    assert "never checked against a run" in old.certificate.promise
    for factor, passed in (0.25, True), (0.26, False):
        solver = romcert.FunctionSolver(
            lambda x, u, f=factor: x + f * np.diff(np.concatenate([u, x, [0]]), 2),
            state_size=5, input_size=1, dt=0.1,
        )  # fmt: skip
        assert romcert.verify(old, solver, WAVE[:20], sample=8).passed == passed
