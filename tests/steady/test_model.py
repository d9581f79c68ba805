"""What a user does with a steady model."""

import json
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import romcert
from romcert.export import c_source, exported, to_scipy
from romcert.files.options import read_parameters
from romcert.system import Quantity
from tests.support.processes import ROOT, run_cli
from tests.support.steady import FIN_RANGES, fin, fin_temperatures, probed

SETS = {"k": [20, 50, 400], "q": [10, 3, 0.5]}


@pytest.fixture(scope="module")
def model():
    return romcert.learn(fin(), parameters={"h": 30})


def test_a_batch_is_its_single_runs_and_one_value_serves_all_sets(model):
    conductivities = np.geomspace(20, 400, 2000)
    batch = model.predict(parameters={"k": conductivities, "q": 3})
    one = model.predict(parameters={"k": conductivities[1500], "q": 3, "h": 30})
    assert (one.states().shape, batch.output_bound.shape) == ((1, 400), (2000, 1, 2))
    truth = fin_temperatures(conductivities[1500], 30, 3)
    assert np.linalg.norm(one.states()[-1] - truth) <= one.error_bound[-1]
    assert_allclose(batch.outputs[1500], one.outputs, rtol=1e-9)
    assert_allclose(batch.error_bound[1500], one.error_bound, rtol=1e-3)
    assert model.predict(parameters=SETS, bound=False).error_bound is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"k": 20}}, "needs a value for 'q'"),
        ({"parameters": SETS | {"z": 1}}, "no parameter 'z'"),
        ({"parameters": SETS | {"k": [20, 500, 30]}}, r"k = 500 is outside \[20, 400\]"),
        ({"parameters": SETS | {"h": 31}}, "h = 31 is outside"),
        ({"parameters": SETS | {"k": [20, 30]}}, r"k has shape \(2,\), q has shape \(3,\)"),
        ({"parameters": {"k": [], "q": 1}}, "one for each set"),
        ({"parameters": SETS | {"q": np.nan}}, "q holds NaN"),
        ({"parameters": SETS, "inputs": [1.0]}, "takes no `inputs`"),
    ],
)
def test_a_bad_prediction_names_its_cause(model, arguments, message):
    with pytest.raises(romcert.InvalidInput, match=message):
        model.predict(**arguments)


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_the_file_gives_the_same_prediction(model, suffix):
    loaded = romcert.load(exported(model, suffix))
    ours, theirs = (each.predict(parameters=SETS) for each in (model, loaded))
    assert_allclose(theirs.states(), ours.states(), rtol=1e-10)
    assert_allclose(theirs.output_bound, ours.output_bound, rtol=1e-6)
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("dt", 1),
        ("operators.parameters", []),
        ("operators.weights", [[1.0]]),
        ("operators.kernel.profile", "other"),
        ("operators.kernel.tilts", [1e9, 0]),
        ("certificate.factor", -1),
        ("certificate.floors", [0.0]),
    ],
)
def test_a_damaged_file_is_refused_by_its_place(model, place, value):
    table = tree = json.loads(exported(model, "json"))
    *parents, key = place.split(".")
    for parent in parents:
        table = table[parent]
    table[key] = value
    with pytest.raises(romcert.InvalidInput, match=place):
        romcert.load(json.dumps(tree).encode())


def test_what_needs_time_is_refused_and_the_report_states_the_promise(model):
    uses = [model.session, lambda: c_source(model), lambda: to_scipy(model)]
    uses += [lambda suffix=suffix: exported(model, suffix) for suffix in ("fmu", "c", "mat")]
    for use in [*uses, model.predict(parameters={"k": 20, "q": 1}).plot]:
        with pytest.raises(romcert.InvalidInput, match="steady"):
            use()
    page = exported(model, "html").decode()
    assert "With 95% confidence" in page
    assert "(k in the logarithm)" in page
    assert "for root [K]" in page


def test_verify_passes_the_solver_and_fails_a_changed_one(model, heat, heat_model):
    assert len((audit := romcert.verify(model, fin(), seed=0)).error) == 20
    assert audit.passed
    # Too little for the norm of the state to show, but not for the output.
    nudge = 2 * model.predict(parameters=SETS).output_bound[:, 0, 1].max() * np.eye(400)[-1]
    changed = probed(lambda **values: fin_temperatures(**values) + nudge, 400, FIN_RANGES)
    audit = romcert.verify(model, changed, parameters=SETS)
    assert (audit.passed, audit.violations, (audit.error <= audit.bound).all()) == (False, 3, True)
    assert "of output 2" in repr(audit)
    assert not romcert.verify(model, changed, seed=0).passed
    for pair in (model, heat.solver), (heat_model, fin()):
        with pytest.raises(romcert.InvalidInput, match="another solver"):
            romcert.verify(*pair)


def test_the_command_predicts_a_table_by_its_header(model, tmp_path):
    model.save(tmp_path / "fin.npz")
    (tmp_path / "sets.csv").write_text("case;q [W];K\n1;10;20\n2;3;50\n3;0,5;400\n")
    done = run_cli("predict", "fin.npz", "sets.csv", "-o", "out.csv", cwd=tmp_path)
    assert "3 parameter set(s)" in done.stdout, done.stderr
    header, *rows = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "h,k,q [W],root [K],tip [K],root_bound [K],tip_bound [K],error_bound"
    for h, k, q, root, _, bound, *_ in np.loadtxt(rows, delimiter=","):
        assert abs(root - fin_temperatures(k, h, q)[0]) <= bound
    run_cli(
        "predict", "fin.npz", "-p", "k=50", "-p", "q=3", "--states", "-o", "one.npz", cwd=tmp_path
    )
    saved = np.load(tmp_path / "one.npz")
    assert_array_equal(saved["parameters"], [[30, 50, 3]])
    assert np.linalg.norm(saved["states"] - fin_temperatures(50, 30, 3)) <= saved["error_bound"][0]


@pytest.mark.parametrize(
    ("text", "columns", "outcome"),
    [
        ("T,t\n1,2", [], {"t": [2], "T": [1]}),
        ("a,b\n1,2", ["b", "a"], {"t": [2], "T": [1]}),
        ("t [mm],T\n1,2", [], {"t": [0.001], "T": [2]}),
        ("t [kg],T\n1,2", [], "cannot be converted to m"),
        ("1,2\n3,4", [], "no header"),
        ("T,x\n1,2", [], "column of its own"),
        ("a,b\n1,2", ["a"], "one column for each of t, T"),
    ],
)
def test_columns_are_never_guessed(tmp_path, text, columns, outcome):
    (path := tmp_path / "sets.csv").write_text(text)
    parameters = [Quantity("t", "m"), Quantity("T")]
    if isinstance(outcome, dict):
        assert read_parameters(path, parameters, columns) == outcome
        return
    with pytest.raises(romcert.InvalidInput, match=outcome):
        read_parameters(path, parameters, columns)


def example(name, monkeypatch):
    monkeypatch.syspath_prepend(folder := ROOT / "examples/steady")
    return runpy.run_path(str(folder / name))


def base_temperature(length, h, power):
    """Of the examples' pin, from the textbook, half a cell from its base."""
    section, m = 200 * np.pi * 0.008**2 / 4, np.sqrt(4 * h / (200 * 0.008))
    return 298 + power / (section * m) * np.cosh(m * length * 399 / 400) / np.sinh(m * length)


def test_the_sized_fin_is_safe_and_hardly_longer_than_it_must_be(monkeypatch):
    sized = example("sizing.py", monkeypatch)
    shortest = brentq(lambda length: base_temperature(length, 40, 3) - 358, 0.02, 0.15)
    assert shortest < sized["length"] < 1.01 * shortest
    assert sized["audit"].passed


def test_the_monte_carlo_study_brackets_the_true_share(monkeypatch):
    study = example("monte_carlo.py", monkeypatch)
    share = np.mean(base_temperature(0.07, **study["sets"]) > 358)
    assert 0.01 < study["surely"] <= share <= study["possibly"] < study["surely"] + 0.005
    assert study["audit"].passed
