"""The mesh that a solver's fields lie on."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader

SHAPES = {
    "vertex": 1,
    "line": 2,
    "line3": 3,
    "triangle": 3,
    "triangle6": 6,
    "quad": 4,
    "quad8": 8,
    "quad9": 9,
    "tetra": 4,
    "tetra10": 10,
    "pyramid": 5,
    "wedge": 6,
    "wedge15": 15,
    "hexahedron": 8,
    "hexahedron20": 20,
    "hexahedron27": 27,
}
"""The number of nodes of each. Names and the order of the nodes are meshio's: corners first."""


@dataclass(frozen=True, eq=False)
class Block:
    """Pieces of one shape."""

    shape: str
    nodes: Indices
    """(pieces, nodes of the shape): rows of the mesh's points."""
    cells: Indices
    """(pieces,): the solver's cell that each fills. A polyhedron is cut into several."""


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Matrix
    """(nodes, 3)."""
    blocks: tuple[Block, ...]

    @cached_property
    def cell_count(self) -> int:
        return 1 + max((int(each.cells.max(initial=-1)) for each in self.blocks), default=-1)

    def count(self, on: str) -> int:
        """Of its "nodes" or its "cells"."""
        return len(self.points) if on == "nodes" else self.cell_count

    def position(self, on: str, index: int) -> Vector:
        """Of a node, or the mean of a cell's nodes."""
        if on == "nodes":
            return np.array(self.points[index])
        nodes = [each.nodes[each.cells == index].ravel() for each in self.blocks]
        return np.asarray(self.points[np.unique(np.concatenate(nodes))].mean(axis=0))

    def __eq__(self, other: object) -> bool:
        def parts(mesh: Mesh) -> list[object]:
            blocks = [(b.shape, b.nodes.tobytes(), b.cells.tobytes()) for b in mesh.blocks]
            return [mesh.points.tobytes(), *blocks]

        return isinstance(other, Mesh) and parts(self) == parts(other)

    def to_tree(self) -> Tree:
        return {"points": self.points, "blocks": [dict(vars(each)) for each in self.blocks]}

    @classmethod
    def read(cls, tree: Reader) -> "Mesh":
        """Blocks that name no `cells` number theirs in order."""
        points, blocks, before = tree.array("points", "nodes", 3), [], 0
        for each in tree.tables("blocks"):
            nodes = each.indices(
                "nodes", "pieces", each.choice("shape", SHAPES), high=len(points) - 1
            )
            cells = np.arange(before, before := before + len(nodes))
            if each.has("cells"):
                cells = each.indices("cells", len(nodes), high=limits.STATE_SIZE)
            blocks.append(Block(each.value("shape", str), nodes, cells))
        if not before:
            raise tree.fault("blocks", "holds no cell")
        mesh = cls(points, tuple(blocks))
        cells = np.concatenate([each.cells for each in blocks])
        if mesh.cell_count > len(cells) or not np.bincount(cells).all():
            raise tree.fault("blocks", "must number their cells from 0, with no gap")
        return mesh


def import_meshio(purpose: str) -> Any:
    try:
        return import_module("meshio")
    except ImportError:
        raise InvalidInput(f"{purpose} needs meshio. Run `pip install 'romcert[mesh]'`.") from None
