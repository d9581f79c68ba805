"""A run as a VTK time series, which ParaView opens as one file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from romcert.arrays import Floats, Vector
from romcert.errors import InvalidInput
from romcert.files.atomic import replacing
from romcert.mesh import Mesh, import_meshio
from romcert.model import Run
from romcert.model.outputs import CHUNK_VALUES
from romcert.system import Quantity, System, distinct

PURPOSE = "A VTK series"
Frame = tuple[float, Vector, Vector | None]
"""A time, with the state and the bound on each entry."""


def require_writable(system: System) -> None:
    _mesh(system)
    import_meshio(PURPOSE)


def write_series(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a run for ParaView: `path` is NAME.pvd, which lists the files in NAME_steps.

    Each field comes with its bound, as in `T` and `T_bound`. The sets of parameters of a steady
    model count as steps.
    """
    path, system = Path(path), run.model.system
    if path.suffix.lower() != ".pvd":
        raise InvalidInput(f"A series is written as .pvd, not as {path.name!r}.")
    if run.reduced.ndim == 3 and not run.steady:
        raise InvalidInput("A batch is no series. Predict the one run that you want.")
    grid, folder = Grid(system), path.with_name(f"{path.stem}_steps")
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    try:
        folder.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)  # so that it never lists the steps of two runs
        for step, (time, state, bound) in enumerate(_frames(run)):
            grid.write(file := folder / f"step_{step:05}.vtu", state, bound)
            listed = {"timestep": f"{time:.15g}", "file": f"{folder.name}/{file.name}"}
            ElementTree.SubElement(collection, "DataSet", listed)
    except OSError as error:
        raise InvalidInput(f"Cannot write {error.filename or path}: {error.strerror}.") from None
    ElementTree.indent(root)
    with replacing(path) as stream:
        ElementTree.ElementTree(root).write(stream, encoding="utf-8", xml_declaration=True)


class Grid:
    def __init__(self, system: System) -> None:
        self._mesh, self._meshio, self._fields = (
            _mesh(system),
            import_meshio(PURPOSE),
            system.placed(),
        )
        # meshio cannot write a wedge with nodes on its edges, so its corners stand for it.
        self._cells = [
            ("wedge", each.nodes[:, :6]) if each.shape == "wedge15" else (each.shape, each.nodes)
            for each in self._mesh.blocks
        ]

    def write(self, path: Path, state: Vector, bound: Vector | None) -> None:
        data: dict[str | None, dict[str, Any]] = {"nodes": {}, "cells": {}}
        for field, entries in self._fields:
            arrays: dict[Quantity, Any] = {field: state[entries]}
            arrays |= {} if bound is None else {field.bound: bound[entries]}
            arrays |= {} if field.ids is None else {Quantity(f"{field.name}_id"): field.ids}
            for quantity, values in arrays.items():
                rows = values.reshape(field.size // field.components, -1)
                self._add(data[field.on], quantity, rows[:, 0] if rows.shape[1] == 1 else rows)
        blocks = self._mesh.blocks
        cells = {name: [each[b.cells] for b in blocks] for name, each in data["cells"].items()}
        self._meshio.Mesh(self._mesh.points, self._cells, data["nodes"], cells).write(path, "vtu")

    @staticmethod
    def _add(arrays: dict[str, Any], quantity: Quantity, values: Floats) -> None:
        # meshio puts a name into its XML as it is.
        safe = Quantity(re.sub(r"[^A-Za-z0-9_. -]", "_", quantity.name))
        arrays[distinct([safe], set(arrays))[0].name] = values


def _frames(run: Run) -> Iterator[Frame]:
    size = run.model.state_size
    length = max(1, CHUNK_VALUES // size)
    for first in range(0, len(run.times), length):
        steps = slice(first, first + length)
        states, bounds = run.states(steps).reshape(-1, size), run.entry_bound(steps)
        times = np.arange(len(states)) if run.steady else run.times[steps]
        for row, time in enumerate(times.tolist()):
            yield time, states[row], None if bounds is None else bounds.reshape(-1, size)[row]


def _mesh(system: System) -> Mesh:
    if system.mesh is None or not system.placed():
        raise InvalidInput(
            "This model has no mesh, so it has no VTK series. Workers of the kinds calculix and "
            "openfoam give theirs, and other solvers take a `mesh`."
        )
    return system.mesh
