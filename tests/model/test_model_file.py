import copy
import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import documents
from romcert_solvers import examples
from tests.support.models import FORMS, random_model, values_for
from tests.support.rod import INPUT, rod

RELEASED = Path(__file__).parent / "version-1"
JUNK = st.sampled_from(
    [None, -1, 0, 1, 7, 0.5, 1e300, "x", True, [], [[]], [1], [[1, 2]], {}, [{}], 10**30]
)


@pytest.fixture(scope="module")
def small_trees():
    solver, family = rod(size=6, cubic=0.01), {"kind": "random", "steps": 20, "max_frequency": 1}
    options = {"rank": 2, "outputs": np.ones((1, 6))}
    models = [
        romcert.learn(rod(size=6), inputs=[INPUT], norm=np.eye(6) + 0.1, **options),
        romcert.learn(solver, inputs=[family], **options),
        random_model(rank=2, inputs=1, **FORMS["implicit"]),
    ]
    return [documents.plain(model.to_tree()) for model in models]


@pytest.mark.parametrize("suffix", [".npz", ".json"])
def test_a_saved_model_predicts_the_same_bits(heat, heat_model, tmp_path, suffix):
    heat_model.save(tmp_path / f"model{suffix}")
    loaded = romcert.load(tmp_path / f"model{suffix}")
    before, after = heat_model.predict(heat.test_input), loaded.predict(heat.test_input)
    assert_array_equal(after.reduced, before.reduced)
    assert_allclose(after.output_bound, before.output_bound, rtol=1e-9)
    assert loaded.summary() == heat_model.summary()
    assert loaded.provenance["spec"]["rank"] == 6


@pytest.mark.parametrize("form", FORMS)
def test_every_form_survives_json(form):
    model = random_model(**FORMS[form])
    loaded, arguments = (
        romcert.load(documents.to_json(model.to_tree())),
        {"parameters": values_for(model)},
    )
    assert_array_equal(
        *(each.predict(np.ones((9, 2)), **arguments).outputs for each in (model, loaded))
    )


def test_a_lifted_model_without_inputs_survives_json():
    problem = examples.cubic_reaction()
    model = romcert.learn(
        problem.solver,
        horizon=100,
        initial_state=problem.initial_states(4, 0),
        rank=6,
        lift="quadratic",
    )
    loaded = romcert.load(documents.to_json(model.to_tree()))
    assert_allclose(loaded.predict(50).states(), model.predict(50).states(), atol=1e-13)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*-model.*")), ids=lambda path: path.name)
def test_files_of_format_version_1_still_open(path):
    expected = json.loads((RELEASED / "predictions.json").read_text())[path.stem]
    run = romcert.load(path).predict(INPUT[:20])
    assert_allclose(run.outputs, expected["outputs"], atol=1e-12)
    assert_allclose(run.error_bound, expected["error_bound"], rtol=1e-6, atol=1e-14)


def places(node, path=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node[:1])
        if isinstance(node, list)
        else ()
    )
    return [path, *(place for key, child in children for place in places(child, (*path, key)))]


@settings(max_examples=600)
@given(st.data(), JUNK)
def test_a_damaged_tree_raises_only_our_errors(small_trees, data, junk):
    tree = copy.deepcopy(data.draw(st.sampled_from(small_trees)))
    *parents, last = data.draw(st.sampled_from(places(tree)[1:]))
    node = tree
    for key in parents:
        node = node[key]
    node[last] = junk
    with suppress(romcert.RomcertError), np.errstate(all="ignore"):
        model = romcert.load(json.dumps(tree).encode())
        assert repr(model).startswith("Model")
        assert model.predict(np.zeros((3, model.input_size))).states().shape == (
            4,
            model.state_size,
        )


@given(st.integers(0, 10**6), st.binary(min_size=1, max_size=4))
def test_damaged_bytes_raise_only_our_errors(place, junk):
    content = bytearray(documents.to_npz(random_model().to_tree()))
    content[place % len(content) : place % len(content) + len(junk)] = junk
    with suppress(romcert.InvalidInput):
        assert romcert.load(bytes(content)).rank == 5


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "model.npz", document=np.array([{"a": 1}], object))
    with pytest.raises(romcert.InvalidInput, match="only real numbers"):
        romcert.load(tmp_path / "model.npz")


def test_an_array_that_unpacks_past_the_limit_is_refused(monkeypatch):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("basis.npy", bytes(2_000_000))
    monkeypatch.setattr("romcert.limits.ARRAY_BYTES", 1_000_000)
    with pytest.raises(romcert.LimitExceeded, match="unpacked size"):
        romcert.load(stream.getvalue())


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(romcert.InvalidInput, match="Upgrade romcert"):
        romcert.load(documents.to_json(random_model().to_tree() | {"version": 3}))


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = (
        "import sys, romcert, romcert_client.__main__;"
        "print({'numpy', 'scipy', 'numba', 'matplotlib', 'fastapi'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_later_program_predicts_without_compiling_or_importing_scipy(heat_model, tmp_path):
    heat_model.save(tmp_path / "heat.npz")
    code = (
        "import sys, romcert; romcert.load('heat.npz').predict([1, 2]);"
        "print('scipy.linalg' in sys.modules)"
    )
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == "False\n"
