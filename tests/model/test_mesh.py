"""A mesh goes from the solver to the model and its file, and names the entries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import documents
from tests.support.plate import IDS, POINTS, plate


@pytest.fixture(scope="module")
def model():
    return romcert.learn(plate(), horizon=10, input_range=(0, 1), rank=3)


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_entries_have_their_ids_and_places_after_a_save(model, suffix, tmp_path):
    model.save(tmp_path / f"plate.{suffix}")
    system = romcert.load(tmp_path / f"plate.{suffix}").system
    assert system == model.system
    assert system.entry(4).label == f"T at node {IDS[4]} [K]"
    assert_array_equal(system.position(4), POINTS[4])
    assert system.entry(12 + 3 * 4 + 1).name == "q_y at cell 4"
    assert_allclose(system.position(12 + 3 * 4 + 1), [1.5, 1.5, 0])
    assert (system.entry(30).name, system.position(30)) == ("clock_1", None)


def test_observed_entries_keep_their_ids():
    options = {"horizon": 10, "input_range": (0, 1), "rank": 2, "lag": 1}
    system = romcert.learn(plate(), observed=[2, 7, 30], **options).system
    assert (system.entry(1).name, system.mesh) == (f"T at id {IDS[7]}", None)


def test_the_info_keeps_its_mesh_on_the_wire_and_in_the_store():
    info = plate().info
    light, heavy = info.split()
    assert len(light.model_dump_json()) < 1000
    stored = romcert.SolverInfo.model_validate_json(light.model_dump_json())
    for again in (
        romcert.SolverInfo.model_validate_json(info.model_dump_json()),
        stored.joined(documents.from_npz(documents.to_npz(heavy))),
    ):
        assert (again.mesh, again.fields) == (info.mesh, info.fields)


QUAD = {"shape": "quad", "nodes": [[0, 1, 5, 4]]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mesh": None}, "there is no mesh"),
        ({"mesh": {"points": POINTS, "blocks": [QUAD]}}, "6 cells, but the mesh has 1"),
        ({"mesh": {"points": POINTS[:3], "blocks": [QUAD]}}, r"nodes must lie in \[0, 2\]"),
        ({"mesh": {"points": POINTS, "blocks": [QUAD | {"cells": [5]}]}}, "no gap"),
        ({"mesh": {"points": POINTS, "blocks": [QUAD | {"shape": "blob"}]}}, "must be one of"),
        ({"mesh": "plate.vtu"}, "points is missing"),
        ({"fields": [{"name": "T", "size": 31, "ids": [7] * 31}]}, "31 different ids"),
        ({"input_range": [(0, 1), (0, 1)]}, "a pair for each"),
        ({"own_inputs": np.ones((4, 2))}, "own_inputs has shape"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(change, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        plate(**change)


@pytest.mark.parametrize(
    ("announced", "options", "horizon", "box"),
    [
        ({"input_range": [(0, 2)]}, {}, 7, [[0], [2]]),
        ({"input_range": [(0, 2)]}, {"horizon": 4, "input_range": (-1, 1)}, 4, [[-1], [1]]),
        ({"input_range": [(0, 2)]}, {"inputs": [[3.0, 5, 4]]}, 3, [[3], [5]]),
        ({"own_inputs": np.arange(7.0)[:, None]}, {}, 7, [[0], [6]]),
    ],
)
def test_the_solver_gives_a_job_what_it_leaves_open(announced, options, horizon, box):
    record = romcert.learn(plate(horizon=7, **announced), rank=2, **options).provenance
    assert (record["horizon"], record["input_range"]) == (horizon, box)
