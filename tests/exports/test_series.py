"""A run on its mesh: as a VTK series, and as a picture."""

from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.export import paraview, vtu
from romcert.mesh import SHAPES, Block, Mesh
from romcert.report import field_picture, plot_field
from romcert.report.scene import Scene
from romcert.system import Field
from tests.support.plate import FIELDS, IDS, POINTS, QUADS, plate

INPUTS = np.array([0.2, 1, 1, 0.4, 0])


def learned(**changes):
    return romcert.learn(plate(**changes), horizon=10, input_range=(0, 1), rank=3)


@pytest.fixture(scope="module")
def model():
    return learned()


def series(path):
    listed = ElementTree.parse(path).iter("DataSet")
    return {float(e.get("timestep")): meshio.read(path.parent / e.get("file")) for e in listed}


def test_a_series_holds_each_field_and_its_bound_at_each_time(model, tmp_path, monkeypatch):
    monkeypatch.setattr("romcert.model.outputs.CHUNK_VALUES", 4 * 31)
    monkeypatch.setattr(vtu, "BLOCK_BYTES", 48)
    run = model.predict(INPUTS)
    paraview.write_series(model.predict(np.ones(9)), tmp_path / "a & b.pvd")
    paraview.write_series(run, tmp_path / "a & b.pvd")
    steps = series(tmp_path / "a & b.pvd")
    assert list(steps) == [0, 0.5, 1, 1.5, 2, 2.5]
    for grid, state, bound in zip(steps.values(), run.states(), run.entry_bound(), strict=True):
        assert_array_equal(grid.points, POINTS)
        assert_array_equal(grid.cells_dict["quad"], QUADS)
        assert_array_equal(grid.point_data["T_id"], IDS)
        assert_allclose(grid.point_data["T"], state[:12], atol=1e-14)
        assert_allclose(grid.point_data["T_bound"], bound[:12], atol=1e-14)
        assert_allclose(grid.cell_data["q_bound"][0], bound[12:30].reshape(6, 3), atol=1e-14)


def test_the_pieces_of_a_cell_share_its_value_and_names_stay_text(tmp_path):
    halves = {"shape": "triangle", "nodes": [[0, 1, 5], [0, 5, 4]], "cells": [0, 0]}
    blocks = [{"shape": "quad", "nodes": QUADS[1:], "cells": [1, 2, 3, 4, 5]}, halves]
    fields = [FIELDS[0] | {"name": '<"T$'}, *FIELDS[1:]]
    model = learned(mesh={"points": POINTS, "blocks": blocks}, fields=fields)
    paraview.write_series(run := model.predict(INPUTS, bound=False), tmp_path / "a.pvd")
    last = series(tmp_path / "a.pvd")[2.5]
    assert set(last.point_data) == {"__T_", "__T__id"}
    assert_allclose(last.cell_data["q"][1], [run.states(-1)[12:15]] * 2)
    assert field_picture(run).startswith(b"\x89PNG")


def test_a_steady_model_has_a_step_for_each_design(tmp_path):
    solver = romcert.SteadySolver(
        lambda k: k * POINTS[:, 0],
        state_size=12,
        parameters={"k": (1, 2)},
        fields=FIELDS[:1],
        mesh=plate().info.mesh,
    )
    model = romcert.learn(solver)
    paraview.write_series(model.predict(parameters={"k": [1, 1.5]}), tmp_path / "a.pvd")
    assert_allclose(series(tmp_path / "a.pvd")[1].point_data["T"], 1.5 * POINTS[:, 0], atol=1e-3)
    assert plot_field(model.predict(parameters={"k": 2})).axes[0].get_title() == "T"


def test_what_a_series_needs_is_named(model, heat_model, tmp_path):
    with pytest.raises(romcert.InvalidInput, match="has no mesh"):
        paraview.mesh_of(heat_model.system)
    with pytest.raises(romcert.InvalidInput, match="A batch"):
        paraview.write_series(model.predict(np.ones((2, 3, 1))), tmp_path / "a.pvd")
    with pytest.raises(romcert.InvalidInput, match="Cannot write"):
        paraview.write_series(model.predict(INPUTS), tmp_path / "gone/a.pvd")


def test_every_shape_is_written_as_meshio_writes_it(tmp_path):
    rng = np.random.default_rng(0)
    points, values = rng.random((40, 3)), rng.random(40)
    cells = [(shape, rng.integers(40, size=(2, count))) for shape, count in SHAPES.items()]
    blocks = [Block(*each, 2 * at + np.arange(2)) for at, each in enumerate(cells)]
    grid = vtu.Grid(Mesh(points, tuple(blocks)), [(Field("T", size=40, on="nodes"), slice(40))])
    (tmp_path / "ours.vtu").write_bytes(b"".join(grid.file(values, None)))
    cells = [
        ("wedge", each[:, :6]) if shape == "wedge15" else (shape, each) for shape, each in cells
    ]
    meshio.Mesh(points, cells, {"T": values}).write(tmp_path / "theirs.vtu")
    ours, theirs = (meshio.read(tmp_path / name) for name in ("ours.vtu", "theirs.vtu"))
    assert_array_equal(ours.point_data["T"], values)
    for own, other in zip(ours.cells, theirs.cells, strict=True):
        assert (own.type, own.data.tolist()) == (other.type, other.data.tolist())


def test_the_picture_shows_the_peak(model):
    run = model.predict(INPUTS)
    field, bound, *_ = plot_field(run).axes
    step, node = np.unravel_index(run.states()[:, :12].argmax(), (6, 12))
    assert (field.get_title(), bound.get_title()) == (f"T at {step / 2:g}", "Bound on its error")
    assert field.texts[0].get_text().endswith(f"K, at node {IDS[node]}")
    assert plot_field(run, 1, "q").axes[0].get_title() == "|q| at 0.5"


def test_each_pixel_shows_the_nearest_face():
    """Random boxes, against the point at which each pixel's ray enters them."""
    rng = np.random.default_rng(0)
    lows, sizes = rng.random((8, 1, 3)), 0.05 + 0.5 * rng.random((8, 1, 3))
    unit = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
    points = (lows + sizes * unit).reshape(-1, 3)
    block = Block("hexahedron", np.arange(64).reshape(8, 8), np.arange(8))
    scene = Scene.of(Mesh(points, (block,)), "nodes")
    rows, columns = (rng.integers(length, size=3000) for length in scene.shown.shape)
    inverse = np.linalg.inv(scene.camera[:3])
    origins = (np.column_stack([columns, rows, 0 * rows]) - scene.camera[3]) @ inverse
    ends = np.stack([lows - origins, lows + sizes - origins]) / inverse[2]
    near, far = ends.max(axis=0).min(axis=2), ends.min(axis=0).max(axis=2)
    nearest = np.where(near > far, near, -np.inf).max(axis=0)
    hits = origins + np.where(np.isfinite(nearest), nearest, np.nan)[:, None] * inverse[2]
    assert np.isfinite(nearest).mean() > 0.2
    assert_allclose(scene.image(points @ [1, 2, 3], "nodes")[rows, columns], hits @ [1, 2, 3], 1e-6)


@pytest.mark.parametrize(("on", "inner", "outer"), [("nodes", 21, 63), ("cells", 13, 26)])
def test_a_hidden_peak_is_cut_open(on, inner, outer):
    places = np.arange(64).reshape(4, 4, 4)
    ring = ((0, 0), (1, 0), (1, 1), (0, 1))
    corners = [places[x : x + 3, y : y + 3, z : z + 3].ravel() for z in (0, 1) for x, y in ring]
    block = Block("hexahedron", np.column_stack(corners), np.arange(27))
    mesh = Mesh(np.argwhere(places >= 0).astype(float), (block,))
    scene, cut = Scene.showing(mesh, on, inner)
    assert cut
    assert np.nanmax(scene.image(np.eye(mesh.count(on))[inner], on)) > 0.99
    assert not Scene.showing(mesh, on, outer)[1]
