"""What a camera sees of a mesh, pixel by pixel.

matplotlib sorts whole faces by depth, which shows faces that thin parts should hide.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.mesh import Block, Mesh

FACES = {
    "triangle": [(0, 1, 2, 2)],
    "quad": [(0, 1, 2, 3)],
    "tetra": [(0, 1, 2, 2), (0, 1, 3, 3), (1, 2, 3, 3), (0, 2, 3, 3)],
    "pyramid": [(0, 1, 2, 3), (0, 1, 4, 4), (1, 2, 4, 4), (2, 3, 4, 4), (3, 0, 4, 4)],
    "wedge": [(0, 1, 2, 2), (3, 4, 5, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "hexahedron": [
        (0, 1, 2, 3),
        (4, 5, 6, 7),
        *((n, (n + 1) % 4, 4 + (n + 1) % 4, 4 + n) for n in range(4)),
    ],
}
"""By their corners. A triangle has its last one twice."""
OBLIQUE = np.array([[0.866, 0.5, 0], [-0.287, 0.497, 0.819], [0.41, -0.709, 0.574]])
"""Right, up and towards the camera, which looks from the front, the right and above."""
LIGHT = np.array([0.1, -0.4, 0.91])
"""The direction towards the light, which faces are shaded by."""
WIDTH, HEIGHT = 1400, 950
"""About twice what is shown, which smooths the edges."""
STEP = 8
"""In nearness, between two pixels. Only a face that is seen almost edge-on rises so fast."""


@dataclass(frozen=True, eq=False)
class Scene:
    camera: Matrix
    """(4, 3): from a point and a 1 to the pixel's column, its row and the nearness."""
    shown: Indices
    """(rows, columns): the face in each pixel, or −1."""
    nearness: Matrix
    """The same: of that face, in the widths of a pixel."""
    nodes: Indices
    """(pixels that show a face, 3): the corners of its triangle."""
    shares: Matrix
    """The same: of each corner in the pixel."""
    cells: Indices
    """Of each face."""
    normals: Matrix

    @classmethod
    def showing(cls, mesh: Mesh, on: str, site: int) -> tuple["Scene", bool]:
        """And whether the mesh had to be cut open, to show this node or cell."""
        scene, point = cls.of(mesh, on), mesh.position(on, site)
        seen = scene.nodes if on == "nodes" else scene.cells[scene.shown[scene.shown >= 0]]
        column, row = np.rint(scene.place(point)).astype(int)
        towards = scene.camera[:3, 2]
        cover = scene.nearness[row, column] - point @ towards - scene.camera[3, 2]
        if site in seen or cover < STEP:
            return scene, False
        reach = 1.5 * cover / np.linalg.norm(towards)
        blocks = [_without_corner(mesh.points, each, point, reach) for each in mesh.blocks]
        if sum(len(each.nodes) for each in blocks) in (0, sum(len(b.nodes) for b in mesh.blocks)):
            return scene, False
        return cls.of(Mesh(mesh.points, tuple(blocks)), on), True

    @classmethod
    def of(cls, mesh: Mesh, on: str) -> "Scene":
        faces, cells = _surface(mesh)
        camera = _camera(mesh.points, on)
        screen = mesh.points @ camera[:3] + camera[3]
        triangles = np.concatenate([faces[:, :3], faces[:, [0, 2, 3]]])
        shown = np.full(np.ceil(screen[:, 1::-1].max(axis=0)).astype(int) + 2, -1)
        depths = np.zeros(shown.shape)
        which, shares = _nearest(screen[triangles], shown, depths)
        shown[shown >= 0] = which % max(len(faces), 1)
        corners = mesh.points[faces]
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        normals *= np.sign(normals @ camera[:3, 2])[:, None]
        return cls(camera, shown, depths, triangles[which], shares, cells, normals)

    def place(self, points: Floats) -> Floats:
        """Their columns and rows."""
        return np.asarray(points @ self.camera[:3, :2] + self.camera[3, :2])

    def image(self, values: Vector, on: str) -> Matrix:
        """NaN where there is no face."""
        image, covered = np.full(self.shown.shape, np.nan), self.shown >= 0
        if on == "nodes":
            image[covered] = np.vecdot(self.shares, values[self.nodes])
        else:
            image[covered] = values[self.cells[self.shown[covered]]]
        return image

    @cached_property
    def light(self) -> Matrix:
        """From 0 to 1: the shade of each face, and dark lines on the edges."""
        shown = self.shown
        facing = np.maximum(self.normals @ LIGHT, 0)
        shades = np.append(1 - 0.3 * (facing.max(initial=0) - facing), 1.0)
        normals = np.vstack([self.normals, np.zeros(3)])
        # Edges would only darken a picture whose faces are a few pixels wide.
        fine = np.count_nonzero(shown >= 0) < 150 * np.count_nonzero(np.bincount(shown.ravel() + 1))
        lines, faces, depths = np.ones(shown.size), shown.ravel(), self.nearness.ravel()
        # A margin with no face keeps the end of a row from the start of the next.
        for shift in 1, shown.shape[1]:
            first = np.flatnonzero(faces[:-shift] != faces[shift:])
            bent = np.vecdot(normals[faces[first]], normals[faces[first + shift]]) < 0.8
            for own, other in (first, first + shift), (first + shift, first):
                crease = bent | (depths[own] - depths[other] > STEP)
                lines[own] = np.minimum(lines[own], np.where(crease, 0.55, 1.0 if fine else 0.88))
        return np.asarray(shades[shown] * lines.reshape(shown.shape))


def _without_corner(points: Matrix, block: Block, point: Vector, reach: float) -> Block:
    """Without the pieces above a point, on the camera's side and within reach of it."""
    offsets = (points[block.nodes] - point) * np.sign(OBLIQUE[2])
    middles, slack = offsets.mean(axis=1), 1e-6 * reach
    beside = (middles[:, :2] > -slack) & (offsets.min(axis=1)[:, :2] < reach)
    kept = ~(beside.all(axis=1) & (middles[:, 2] > slack))
    return Block(block.shape, block.nodes[kept], block.cells[kept])


def _surface(mesh: Mesh) -> tuple[Indices, Indices]:
    """The faces that only one piece has, with their cells."""
    faces, cells = [np.empty((0, 4), np.int64)], [np.empty(0, np.int64)]
    for block in mesh.blocks:
        for corners in FACES.get(block.shape.rstrip("0123456789"), ()):
            faces.append(block.nodes[:, corners])
            cells.append(block.cells)
    every = np.concatenate(faces)
    keys = np.sort(np.where(every == np.roll(every, 1, axis=1), -1, every), axis=1)
    order = np.lexsort(keys.T)
    differs = (np.diff(keys[order], axis=0, prepend=-2, append=-2) != 0).any(axis=1)
    # Two of a kind are inside. A shell on a solid's face, which makes three or two, is rare.
    alone = order[differs[:-1] & differs[1:]]
    return every[alone], np.concatenate(cells)[alone]


def _camera(points: Matrix, on: str) -> Matrix:
    """A flat mesh, or a single layer of cells, is seen from the front."""
    axes, extent = OBLIQUE, np.ptp(points, axis=0)
    gaps = np.minimum(points - points.min(axis=0), points.max(axis=0) - points).max(axis=0)
    flat = (extent if on == "nodes" else gaps) <= 1e-9 * extent.max()
    if flat.any():
        normal = np.flatnonzero(flat)[-1]
        axes = np.eye(3)[[*np.delete(np.arange(3), normal), normal]]
    screen = points @ axes.T
    scale = 1 / (max(np.ptp(screen[:, :2], axis=0) / (WIDTH, HEIGHT)) or 1.0)
    return np.vstack([scale * axes.T, 2 - scale * screen.min(axis=0)])


def _nearest(corners: Floats, shown: Indices, depths: Matrix) -> tuple[Indices, Matrix]:
    """For each pixel that is covered: its nearest triangle, and the shares of that one's corners.

    It marks those pixels in `shown`, and writes their `depths`.
    """
    which, rows, slopes, offsets, ends = _spans(corners[..., :2])
    spans, columns = _between(*ends)
    rise, base = (np.vecdot(each, corners[which, :, 2]) for each in (slopes, offsets))
    pixels, nearness = rows[spans] * shown.shape[1] + columns, rise[spans] * columns + base[spans]
    np.maximum.at(depths.reshape(-1), pixels, nearness)
    front = np.flatnonzero(nearness == depths.reshape(-1)[pixels])
    np.maximum.at(shown.reshape(-1), pixels[front], front)
    spans, columns = (each[shown[shown >= 0]] for each in (spans, columns))
    return which[spans], slopes.take(spans, 0) * columns[:, None] + offsets.take(spans, 0)


def _spans(corners: Floats) -> tuple[Indices, Indices, Matrix, Matrix, tuple[Vector, Vector]]:
    """Each row of each triangle: that triangle, the row, the slopes and offsets by which a column
    gives its corners' shares, and the columns at which it ends."""
    (x, y), (ax, ay), (bx, by) = (np.roll(corners, -n, axis=1).transpose(2, 0, 1) for n in range(3))
    areas = (ax - x)[:, 0] * (by - y)[:, 0] - (ay - y)[:, 0] * (bx - x)[:, 0]
    visible = np.flatnonzero(np.abs(areas) > 1e-6)
    # A corner's share is `right * column + up * row + rest`.
    right, up, rest = (
        each[visible] / areas[visible, None] for each in (ay - by, bx - ax, ax * by - ay * bx)
    )
    lines, rows = _between(y[visible].min(axis=1), y[visible].max(axis=1))
    slopes, offsets = right[lines], up[lines] * rows[:, None] + rest[lines]
    # The slack closes the cracks that rounding would leave between triangles.
    zeros = -(offsets + 1e-9) / np.where(slopes == 0, 1, slopes)
    first = np.where(slopes > 0, zeros, x[visible].min(axis=1)[lines, None]).max(axis=1)
    last = np.where(slopes < 0, zeros, x[visible].max(axis=1)[lines, None]).min(axis=1)
    return visible[lines], rows, slopes, offsets, (first, last)


def _between(lows: Vector, highs: Vector) -> tuple[Indices, Indices]:
    """Each whole number in each interval, after the place of that interval."""
    firsts = np.ceil(lows).astype(np.int64)
    counts = np.maximum(np.floor(highs).astype(np.int64) - firsts + 1, 0)
    places = np.repeat(np.arange(len(lows)), counts)
    return places, np.arange(len(places)) + (firsts - np.cumsum(counts) + counts)[places]
