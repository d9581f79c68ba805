"""Fields on a mesh as VTK's XML file of an unstructured grid.

Each step's file must hold the mesh, which is far larger than the fields. So that is encoded once.
"""

import re
import zlib
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romcert.arrays import Vector
from romcert.mesh import Block, Mesh
from romcert.system import Field, Quantity, distinct

CELL_TYPES = {
    "vertex": 1,
    "line": 3,
    "triangle": 5,
    "quad": 9,
    "tetra": 10,
    "hexahedron": 12,
    "wedge": 13,
    "pyramid": 14,
    "line3": 21,
    "triangle6": 22,
    "quad8": 23,
    "tetra10": 24,
    "hexahedron20": 25,
    "quad9": 28,
    "hexahedron27": 29,
    "wedge15": 13,
}
"""VTK's numbers. meshio reads no wedge with nodes on its edges, so its corners stand for it."""
WEDGE = [0, 2, 1, 3, 5, 4]
"""VTK goes round a wedge's triangles the other way."""
SECTIONS = {"nodes": b"PointData", "cells": b"CellData"}
BLOCK_BYTES = 2**20
"""Of an array, compressed at a time. The file states it, so any size would do."""
HEAD = (
    b'<?xml version="1.0"?>\n<VTKFile type="UnstructuredGrid" version="0.1" '
    b'byte_order="LittleEndian" compressor="vtkZLibDataCompressor">\n<UnstructuredGrid>\n'
    b'<Piece NumberOfPoints="%d" NumberOfCells="%d">\n'
)


class Grid:
    def __init__(self, mesh: Mesh, placed: list[tuple[Field, slice]]) -> None:
        self._cells = np.concatenate([each.cells for each in mesh.blocks])
        self._head = [HEAD % (len(mesh.points), len(self._cells)), *_geometry(mesh)]
        self._fields, taken = [], {on: set[str]() for on in SECTIONS}
        for field, entries in placed:
            safe = re.sub(r"[^A-Za-z0-9_. -]", "_", field.name)
            wanted = Quantity(safe), Quantity(safe).bound, Quantity(f"{safe}_id")
            name, bound, id = (each.name for each in distinct(wanted, taken[field.on or ""]))
            ids = b"" if field.ids is None else _array(id, self._rows(field, field.ids), level=1)
            self._fields.append((field, entries, name, bound, ids))

    def file(self, state: Vector, bounds: Vector | None) -> Iterator[bytes]:
        """In pieces. Deflating a field would save a tenth, and take ten times as long."""
        yield from self._head
        for on, section in SECTIONS.items():
            yield b"<%s>\n" % section
            for field, entries, name, bound, ids in self._fields:
                if field.on == on:
                    yield _array(name, self._rows(field, state[entries]), level=0)
                    if bounds is not None:
                        yield _array(bound, self._rows(field, bounds[entries]), level=0)
                    yield ids
            yield b"</%s>\n" % section
        yield b"</Piece>\n</UnstructuredGrid>\n</VTKFile>\n"

    def _rows(self, field: Field, values: NDArray[Any]) -> NDArray[Any]:
        """One for each node, or for each piece of a cell."""
        rows = values.reshape(field.size // field.components, -1)
        return rows if field.on == "nodes" else rows[self._cells]


def _geometry(mesh: Mesh) -> list[bytes]:
    nodes, counts = [*map(_nodes, mesh.blocks)], [len(each.nodes) for each in mesh.blocks]
    cells = {
        "connectivity": np.concatenate([each.ravel() for each in nodes], dtype=np.int32),
        "offsets": np.repeat([each.shape[1] for each in nodes], counts).cumsum(),
        "types": np.repeat([CELL_TYPES[b.shape] for b in mesh.blocks], counts).astype(np.uint8),
    }
    return [
        *(b"<Points>\n", _array("Points", mesh.points, level=1), b"</Points>\n<Cells>\n"),
        *(_array(name, values[:, None], level=1) for name, values in cells.items()),
        b"</Cells>\n",
    ]


def _nodes(block: Block) -> NDArray[Any]:
    return block.nodes[:, WEDGE] if block.shape.startswith("wedge") else block.nodes


def _array(name: str, rows: NDArray[Any], level: int) -> bytes:
    """Blocks of zlib at this `level`, after their number and sizes."""
    data = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
    starts = range(0, len(data), BLOCK_BYTES)
    blocks = [zlib.compress(data[start : start + BLOCK_BYTES], level) for start in starts]
    sizes = np.array([len(blocks), BLOCK_BYTES, len(data) - starts[-1], *map(len, blocks)], "<u4")
    kind = {"f": "Float", "i": "Int", "u": "UInt"}[rows.dtype.kind] + str(8 * rows.itemsize)
    parts = f' NumberOfComponents="{rows.shape[1]}"' * (rows.shape[1] > 1)
    tag = f'<DataArray type="{kind}" Name="{name}"{parts} format="binary">'.encode()
    return b"".join([tag, b64encode(sizes.data), b64encode(b"".join(blocks)), b"</DataArray>\n"])
