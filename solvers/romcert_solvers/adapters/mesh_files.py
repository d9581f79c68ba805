"""The mesh of a program that is no deck, from any file that meshio reads."""

import contextlib
import io
from pathlib import Path

import numpy as np

from romcert.errors import InvalidInput
from romcert.files.reader import Reader
from romcert.mesh import Mesh, import_meshio
from romcert_solvers.adapters.outputs import about


def read_mesh(path: Path) -> Mesh:
    """Only its cells of the highest dimension: a mesher also lists faces of the boundary."""
    meshio, printed = import_meshio("A `mesh` file"), io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            found = meshio.read(path)
    except (Exception, SystemExit) as error:  # it prints its reason, and exits
        reason = " ".join(printed.getvalue().split()) or repr(error)
        raise InvalidInput(f"Cannot read the mesh {path}: {reason[:300]}") from None
    dimension = max((each.dim for each in found.cells), default=0)
    blocks = [{"shape": c.type, "nodes": c.data} for c in found.cells if c.dim == dimension]
    points = np.atleast_2d(found.points)
    points = np.pad(points, [(0, 0), (0, max(3 - points.shape[1], 0))])
    with about(f"The mesh {path}"):
        return Mesh.read(Reader({"points": points, "blocks": blocks}))
