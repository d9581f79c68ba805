"""Snapshots as people keep them give the model of the plain array, or a refusal."""

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose

import romcert
from romcert.files import documents
from romcert.jobfile import JobFile
from romcert.learning import run_job
from romcert.spec import JobSpec

T, NODES = 0.02 * np.arange(61), np.linspace(0, 1, 24)
U = np.random.default_rng(0).uniform(-1, 1, 61)


def cooling(times):
    return sum(np.outer(np.exp(-j * j * times), np.sin(j * np.pi * NODES + 0.3)) for j in (1, 2, 3))


X = cooling(T)
DRIVEN = np.array(
    [np.append(0, np.convolve(U, rate ** np.arange(61))[:60]) for rate in (0.5, 0.9)]
).T


@pytest.mark.parametrize(
    "run",
    [
        X.reshape(61, 4, 6),
        {"states": X.T, "time_axis": 1},
        {"states": X.T, "times": T + 100},
        {"states": X.T.reshape(4, 6, 61), "times": T},
    ],
)
def test_a_layout_is_understood(run):
    assert_allclose(romcert.learn(snapshots=[run], dt=0.02).predict(60).states(), X, atol=1e-8)


@pytest.mark.parametrize(
    ("snapshots", "cause"),
    [
        (X.T, "transposed"),
        (X[:, :3].T, "transposed"),
        (np.c_[T, X], "like a time"),
        (list(X), "stack them"),
        (X.reshape(61, 4, 6), "on a grid"),
        ([np.array([X, -X])], "several runs"),
        ({"states": X, "times": T[:-1]}, "60 times"),
        ({"states": X, "times": T[::-1]}, "ascend"),
        ({"states": X, "times": 2 * T}, "but dt is"),
        ({"states": X, "inputs": U[:50]}, "needs 60 inputs"),
    ],
)
def test_what_is_unclear_is_refused(snapshots, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        romcert.learn(snapshots=snapshots, dt=0.02)


@pytest.mark.parametrize(("states", "inputs"), [(DRIVEN, U), (DRIVEN.T, U), (DRIVEN.T, U[None])])
def test_there_may_be_as_many_inputs_as_states(states, inputs):
    model = romcert.learn(snapshots=[states], inputs=[inputs])
    assert_allclose(model.predict(U[:-1]).states(), DRIVEN, atol=1e-8)


@pytest.fixture
def folder(tmp_path):
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        file.update(
            {"t": T, "a/states": DRIVEN.T, "a/inputs": U, "b/states": -DRIVEN.T, "b/inputs": -U}
        )
    scipy.io.savemat(tmp_path / "run.mat", {"Q": DRIVEN.T, "time": T, "power": U})
    table = np.c_[np.arange(61), T, DRIVEN[:, 0], U, DRIVEN[:, 1]]
    for name in "log1.csv", "log2.csv":
        np.savetxt(
            tmp_path / name, table, delimiter=";", header="step;Flow Time;a;power;b", comments=""
        )
    return tmp_path


@pytest.mark.parametrize(
    "entry",
    [
        '"runs.h5"',
        '{ file = "runs.h5", name = "a/states" }',
        '"log*.csv"',
        '{ states = { file = "log1.csv", columns = ["a", "b"] }, inputs = "log2.csv" }',
        '{ file = "run.mat", name = "Q", inputs = { file = "run.mat", name = "power" } }',
    ],
)
def test_files_serve_python_and_job_files_alike(entry, folder, monkeypatch):
    (folder / "job.toml").write_text(f'input_names = ["power"]\nsnapshots = [{entry}]\n')
    file = JobFile.read(folder / "job.toml")
    sent = documents.from_npz(documents.to_npz(file.spec(folder, None).to_tree()))
    monkeypatch.chdir(folder)
    for model in run_job(None, JobSpec.of(sent)), romcert.learn(**file.model_extra):
        assert model.dt == 0.02
        assert_allclose(model.predict(U[:-1]).states(), DRIVEN, atol=1e-8)


def test_a_variable_that_may_be_an_input_is_not_passed_over(folder):
    with pytest.raises(romcert.InvalidInput, match="Q, time, power"):
        romcert.learn(snapshots=folder / "run.mat")


def test_tables_may_order_their_columns_differently(tmp_path):
    for name, order in ("ab", [0, 1]), ("ba", [1, 0]):
        np.savetxt(tmp_path / f"{name}.csv", DRIVEN[:, order], header=" ".join(name))
    first, second = JobSpec.of_keywords({"snapshots": tmp_path / "*.csv"}).snapshots
    assert_allclose([first.states, second.states], [DRIVEN, DRIVEN])


def test_a_request_names_no_file(folder):
    with pytest.raises(romcert.InvalidInput):
        JobSpec.of({"snapshots": [{"states": {"file": str(folder / "runs.h5")}}]})


def test_uneven_times_are_resampled():
    times = T + 0.006 * np.sin(np.arange(61) ** 2)
    model = romcert.learn(snapshots={"states": cooling(times), "times": times}, dt=0.02)
    assert_allclose(model.predict(60).states(), X, atol=1e-3)


def test_derivatives_give_the_equation_however_far_apart_the_states():
    rates, times = np.array([-1.0, -3.0]), 0.02 * np.arange(12) ** 2
    states = np.exp(np.outer(times, rates))
    run = {"states": states, "times": times, "derivatives": states * rates}
    found = romcert.learn(snapshots=run, rank=2, terms="A", ridge=0).operators
    assert found.continuous
    assert_allclose(np.sort(np.linalg.eigvals(found.linear)), [-3, -1], atol=1e-9)
