"""A run as a VTK time series, which ParaView opens as one file."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from xml.etree import ElementTree

from romcert.errors import InvalidInput
from romcert.export import blocks
from romcert.export.vtu import Grid
from romcert.files.atomic import replacing
from romcert.mesh import Mesh
from romcert.model import Run
from romcert.system import System


def write_series(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a run for ParaView: `path` is NAME.pvd, which lists the files in NAME_steps.

    Each field comes with its bound, as in `T` and `T_bound`. The sets of parameters of a steady
    model count as steps.
    """
    if (path := Path(path)).suffix.lower() != ".pvd":
        raise InvalidInput(f"A series is written as .pvd, not as {path.name!r}.")
    listing, steps = series(run, path.stem)
    try:
        path.with_name(f"{path.stem}_steps").mkdir(exist_ok=True)
        path.unlink(missing_ok=True)  # so that it never lists the steps of two runs
        for name, pieces in steps:
            with (path.parent / name).open("wb") as file:
                file.writelines(pieces)
    except OSError as error:
        raise InvalidInput(f"Cannot write {error.filename or path}: {error.strerror}.") from None
    with replacing(path) as stream:
        stream.write(listing)


def series(run: Run, stem: str) -> tuple[bytes, Iterator[tuple[str, Iterable[bytes]]]]:
    """The content of `stem`.pvd, and the name and the content of each file that it lists."""
    if run.reduced.ndim == 3 and not run.steady:
        raise InvalidInput("A batch is no series. Predict the one run that you want.")
    grid = Grid(mesh_of(run.model.system), run.model.system.placed())
    times = range(len(run.reduced)) if run.steady else run.times.tolist()
    names = [f"{stem}_steps/step_{step:05}.vtu" for step in range(len(times))]
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for time, name in zip(times, names, strict=True):
        ElementTree.SubElement(collection, "DataSet", timestep=f"{time:.15g}", file=name)
    ElementTree.indent(root)
    states, bounds = map(chain.from_iterable, (blocks.of_states(run), blocks.of_entry_bounds(run)))
    files = map(grid.file, states, repeat(None) if run.error_bound is None else bounds)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True), zip(names, files, strict=True)


def mesh_of(system: System) -> Mesh:
    if system.mesh is None or not system.placed():
        raise InvalidInput(
            "This model has no mesh, so it has no VTK series. Workers of the kinds calculix and "
            "openfoam give theirs, and other solvers take a `mesh`."
        )
    return system.mesh
