"""OpenFOAM's mesh, whose cells are known only by their faces."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.mesh import Block, Mesh
from romcert_solvers.adapters.foam.dictionary import FoamFile, bare

REGULAR = {"hexahedron": (0, 6, 4), "wedge": (2, 3, 3), "pyramid": (4, 1, 4), "tetra": (4, 0, 3)}
"""The triangles and the quadrangles among the faces of each, and the corners of its base."""
SQUARE = 1e-8
"""An angle that the rounding of points explains. OpenFOAM writes them with ten digits."""


@dataclass(frozen=True)
class Patch:
    type: str
    groups: list[str]
    faces: slice


@dataclass(frozen=True, eq=False)
class PolyMesh:
    points: Matrix
    corners: Indices
    """Of all faces in a row. A face's normal points out of its owner."""
    offsets: Indices
    """(faces + 1,): into `corners`."""
    owners: Indices
    neighbours: Indices
    """Of the inner faces, which come first."""
    patches: dict[str, Patch]

    @classmethod
    def read(cls, folder: Path) -> "PolyMesh":
        points = _list(folder / "points", "vector").reshape(-1, 3)
        owners, neighbours = (
            _list(folder / name, "label").astype(np.int64) for name in ("owner", "neighbour")
        )
        offsets, corners = _faces(folder / "faces")
        mesh = cls(points, corners, offsets, owners, neighbours, _patches(folder / "boundary"))
        cells = np.concatenate([owners, neighbours])
        if not (
            len(offsets) - 1 == len(owners) > len(neighbours)
            and (np.diff(offsets) > 2).all()
            and (offsets[0], offsets[-1]) == (0, len(corners))
            and 0 <= corners.min() <= corners.max() < len(points)
            and 0 <= cells.min() <= cells.max() < len(owners)
        ):
            raise InvalidInput("The files of constant/polyMesh do not fit together. Try checkMesh.")
        return mesh

    @cached_property
    def cell_count(self) -> int:
        return int(self._sides[1].max()) + 1

    @cached_property
    def areas(self) -> Matrix:
        """Each face's normal, as long as the face is large."""
        spokes = self.points[self.corners] - self._centres.repeat(self._sizes, axis=0)
        following = np.arange(1, len(spokes) + 1)
        following[self.offsets[1:] - 1] = self.offsets[:-1]
        return np.asarray(
            np.add.reduceat(np.cross(spokes, spokes[following]), self.offsets[:-1]) / 2
        )

    @property
    def orthogonal(self) -> bool:
        """Each inner face is square to the line between its cells."""
        inner = slice(len(self.neighbours))
        lines = self._middles[self.neighbours] - self._middles[self.owners[inner]]
        askew = np.linalg.norm(np.cross(lines, self.areas[inner]), axis=1)
        return bool((askew <= SQUARE * np.vecdot(lines, self.areas[inner])).all())

    def volumes(self) -> Vector:
        faces, cells, signs = self._sides
        reach = self._centres[faces] - self._middles[cells]
        return np.bincount(cells, signs * np.vecdot(reach, self.areas[faces]) / 3).astype(float)

    def cell_at(self, point: tuple[float, float, float]) -> int | None:
        """The first that has the point behind or on all its faces."""
        faces, cells, signs = self._sides
        normals = self.areas / np.linalg.norm(self.areas, axis=1, keepdims=True)
        heights = signs * np.vecdot(point - self._centres, normals)[faces]
        rounding = 1e-9 * np.ptp(self.points, axis=0).max()
        inside = np.bincount(cells, heights > rounding) == 0
        return int(inside.argmax()) if inside.any() else None

    def mesh(self) -> Mesh:
        """Any other polyhedron is cut into pieces, which meet at a new point in its middle."""
        faces, cells, _ = self._sides
        sizes, left = self._sizes[faces], np.ones(self.cell_count, bool)
        counts = [np.bincount(cells, wanted) for wanted in (sizes == 3, sizes == 4, sizes > 4)]
        blocks = []
        for shape, (triangles, quadrangles, base) in REGULAR.items():
            chosen = (counts[0] == triangles) & (counts[1] == quadrangles) & (counts[2] == 0)
            if chosen.any():
                sides = np.flatnonzero(chosen[cells]).reshape(-1, triangles + quadrangles)
                nodes = self._regular(sides, base, apex=triangles == 4)
                blocks.append(Block(shape, nodes, np.flatnonzero(chosen)))
                left &= ~chosen
        apexes = len(self.points) + np.cumsum(left) - 1
        for shape, sides, bases in self._bases(np.flatnonzero(left[cells])):
            blocks.append(
                Block(shape, np.column_stack([bases, apexes[cells[sides]]]), cells[sides])
            )
        return Mesh(np.vstack([self.points, self._middles[left]]), tuple(blocks))

    @cached_property
    def _sizes(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def _centres(self) -> Matrix:
        sums = np.add.reduceat(self.points[self.corners], self.offsets[:-1])
        return np.asarray(sums / self._sizes[:, None])

    @cached_property
    def _middles(self) -> Matrix:
        faces, cells, _ = self._sides
        sums = [np.bincount(cells, axis) for axis in self._centres[faces].T]
        return np.asarray((sums / np.bincount(cells)).T)

    @cached_property
    def _sides(self) -> tuple[Indices, Indices, Indices]:
        """Each cell's faces, cell by cell: the face, the cell, and 1 if its normal points out."""
        counts = len(self.owners), len(self.neighbours)
        cells = np.concatenate([self.owners, self.neighbours])
        order = np.argsort(cells, kind="stable")
        faces = np.concatenate([np.arange(each) for each in counts])
        return faces[order], cells[order], np.repeat([1, -1], counts)[order]

    def _around(self, sides: Indices, turns: Indices) -> Indices:
        """The corners so many turns from the first, going round with the normal into the cell."""
        faces, signs = self._sides[0][sides][..., None], self._sides[2][sides][..., None]
        return self.corners[self.offsets[faces] + (-signs * turns) % self._sizes[faces]]

    def _regular(self, sides: Indices, corners: int, apex: bool) -> Indices:
        """The corners of a base, then where the edges from them lead."""
        rows = np.arange(len(sides))
        first = (self._sizes[self._sides[0][sides]] == corners).argmax(axis=1)
        base = self._around(sides[rows, first], np.arange(corners))
        tails, heads = (
            self._around(sides, np.arange(4) + n).reshape(len(rows), -1) for n in (0, 1)
        )
        rising = (heads[:, None] != base[..., None]).all(axis=1)
        edges = ((tails[:, None] == base[..., None]) & rising[:, None]).argmax(axis=2)
        top = heads[rows[:, None], edges]
        return np.hstack([base, top[:, :1] if apex else top])

    def _bases(self, sides: Indices) -> Iterator[tuple[str, Indices, Indices]]:
        """A pyramid on each quadrangle, and a fan of tetrahedra on any other face."""
        sizes = self._sizes[self._sides[0][sides]]
        if len(square := sides[sizes == 4]):
            yield "pyramid", square, self._around(square, np.arange(4))
        if len(sides := sides[sizes != 4]):
            pieces = sizes[sizes != 4] - 2
            turn = np.arange(pieces.sum()) - (np.cumsum(pieces) - pieces).repeat(pieces)
            fans = sides.repeat(pieces)
            yield "tetra", fans, self._around(fans, np.column_stack([0 * turn, turn + 1, turn + 2]))


def _list(path: Path, kind: str) -> Vector:
    (file := FoamFile(path)).header()
    return file.tokens.list_of(kind).numbers()


def _faces(path: Path) -> tuple[Indices, Indices]:
    file = FoamFile(path)
    if file.header().word("class") == "faceCompactList":
        offsets, corners = (file.tokens.list_of("label").numbers() for _ in range(2))
        return offsets.astype(np.int64), corners.astype(np.int64)
    # Each face is its size, its corners and a -1.
    row = file.tokens.list_of("face").numbers().astype(np.int64)
    ends = np.flatnonzero(row < 0)
    starts = np.concatenate([[0], ends + 1])[:-1]
    return np.cumsum([0, *(ends - starts - 1)]), np.delete(row, [*starts, *ends])


def _patches(path: Path) -> dict[str, Patch]:
    (file := FoamFile(path)).header()
    while file.tokens.next() not in ("(", ""):
        pass
    patches = {}
    while (name := file.tokens.next()) not in (")", ""):
        table = file.named(name)
        first, count = (int(table.number(key)) for key in ("startFace", "nFaces"))
        listed = table.words("inGroups") if "inGroups" in table else ["("]
        groups = bare(listed[listed.index("(") if "(" in listed else 0 :])
        kind = table.word("type")
        patches[name] = Patch(kind, [*groups, kind], slice(first, first + count))
    return patches
