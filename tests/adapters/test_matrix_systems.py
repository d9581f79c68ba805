"""Second-order systems, feedthrough, and Matrix Market files of any name."""

import gzip
import io

import numpy as np
import pytest
import scipy.io
import scipy.signal
from numpy.testing import assert_allclose
from scipy import sparse

import romcert
from tests.support.checks import trajectory

RNG = np.random.default_rng(0)
K = 1e9 * np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 1]])
M = np.diag([2.0, 3, 1]) + 0.1
DAMPING, B, C, CV = 1e-6 * K + 50 * M, RNG.random((3, 2)), RNG.random((1, 3)), RNG.random((1, 3))
DIRECT, INPUTS, DT = np.array([[1e-5, -2e-5]]), RNG.uniform(-1e4, 1e4, (30, 2)), 2e-5


@pytest.fixture
def system(opened, tmp_path):
    def open_system(options="", **matrices):
        np.savez(tmp_path / "system.npz", **matrices)
        return opened(f'kind = "matrices"\ndt = {DT}\nfile = "system.npz"\n{options}')

    return open_system


def newmark(stiffness=K, damping=DAMPING):
    """With β = 1/4 and γ = 1/2. The acceleration jumps with the load, at the start of each step."""
    rows = [np.zeros(6)]
    for load in INPUTS @ B.T:
        q, v = np.split(rows[-1], 2)
        before = np.linalg.solve(M, load - damping @ v - stiffness @ q)
        q, v = q + DT * v + DT**2 / 4 * before, v + DT / 2 * before
        effective = M + DT / 2 * damping + DT**2 / 4 * stiffness
        after = np.linalg.solve(effective, load - damping @ v - stiffness @ q)
        rows.append(np.concatenate([q + DT**2 / 4 * after, v + DT / 2 * after]))
    return np.array(rows)


def test_a_second_order_system_takes_newmarks_steps(system):
    options = 'parameters = { mu = [0, 1] }\nterms = { mu = "K1" }'
    solver = system(options, M=M, D=DAMPING, K=K, K1=K, B=B, C=C, Cv=CV)
    assert_allclose(trajectory(solver, INPUTS, mu=0.5), newmark(1.5 * K), rtol=1e-9)
    assert_allclose(solver.info.outputs, np.hstack([C, CV]))
    assert [each.name for each in solver.info.fields] == ["position", "velocity"]


@pytest.mark.parametrize(
    ("options", "matrices", "damping"),
    [
        ("", {"D": DIRECT}, 0 * M),
        ('damping = "E"', {"E": DAMPING, "D": DIRECT}, DAMPING),
        ('feedthrough = "F"', {"D": DAMPING, "F": DIRECT}, DAMPING),
    ],
)
def test_damping_and_feedthrough_are_told_apart(system, options, matrices, damping):
    solver = system(options, M=M, K=K, B=B, C=C, **matrices)
    outputs = trajectory(solver, INPUTS) @ solver.info.outputs.T
    assert_allclose(outputs[1:], newmark(damping=damping)[1:, :3] @ C.T + INPUTS @ DIRECT.T)


@pytest.mark.parametrize(
    ("options", "matrices", "cause"),
    [
        ("", {"B": M, "C": M, "D": M}, "does not tell whether"),
        ("", {"D": np.ones((2, 2))}, "does not tell whether"),
        ("", {"E": DAMPING}, 'damping = "E"'),
        ("", {"C": DAMPING}, "may be the damping"),
        ("", {"Cp": C}, 'C = "Cp"'),
        ("", {"C": C, "Cv": M}, r"Cv has shape \(3, 3\); expected \(1, 3\)"),
        ('A = "K"\nK = "K"', {}, "E and A, or M and K"),
        ('scheme = "discrete"', {}, "is continuous"),
    ],
)
def test_an_unclear_system_is_refused(system, options, matrices, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        system(options, **{"M": M, "K": K, "B": B} | matrices)


def test_a_square_c_can_be_named_as_the_damping(system):
    solver = system('damping = "C"', M=M, C=DAMPING, K=K, B=B)
    assert solver.info.outputs is None
    assert_allclose(trajectory(solver, INPUTS), newmark(), rtol=1e-9)


def test_a_model_with_feedthrough_bounds_the_whole_output(system):
    A, direct = np.diag([0.9, 0.5, -0.3]), np.array([[3.0, -2.0]])
    solver = system('scheme = "discrete"\ninitial_state = 1.0', A=A, B=B, C=C, D=direct)
    run = romcert.learn(solver, horizon=30, input_range=(-1e4, 1e4), rank=4).predict(INPUTS)
    *_, states = scipy.signal.dlsim((A, B, C, direct, 1), [*INPUTS, [0, 0]], x0=np.ones(3))
    wanted = states @ C.T + np.vstack([[0, 0], INPUTS]) @ direct.T
    assert (np.abs(run.outputs - wanted) <= run.output_bound + 1e-12).all()
    assert run.output_bound.max() < 0.5 * np.abs(wanted).max()


def test_matrix_market_files_are_known_by_their_banner(opened, tmp_path):
    names = {"M": "frame.M", "K": "frame.K.gz", "B": "loads.txt", "damping": "damping"}
    for name, matrix in zip(names.values(), (M, K, B, DAMPING), strict=True):
        scipy.io.mmwrite(stream := io.BytesIO(), sparse.coo_array(matrix))
        pack = gzip.compress if name.endswith(".gz") else bytes
        (tmp_path / name).write_bytes(pack(stream.getvalue()))
    files = "\n".join(f'{role} = "{name}"' for role, name in names.items())
    solver = opened(f'kind = "matrices"\ndt = {DT}\n{files}')
    assert_allclose(trajectory(solver, INPUTS), newmark(), rtol=1e-9)
