"""A model's outputs: the quantities of interest, `C x`."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.frame import Frame

CHUNK_VALUES = 2**22
"""32 MB: enough for fast products, however long the run."""
Rows = TypeVar("Rows", Floats, Indices)


@dataclass(frozen=True, eq=False)
class Outputs:
    """`matrix z + offset`. Through a lift outputs are not linear in z, and `matrix` is C itself."""

    matrix: Matrix
    offset: Vector
    entries: Indices | None = None
    weights: Matrix | None = None
    """C's columns for the `entries` that count. With them, an audit finds the solver's outputs."""

    @classmethod
    def of(cls, matrix: Matrix, frame: Frame) -> "Outputs":
        entries = np.flatnonzero(matrix.any(axis=0))
        if frame.lift is not None:
            return cls(matrix, np.zeros(len(matrix)), entries, matrix[:, entries])
        return cls(matrix @ frame.basis, matrix @ frame.reference, entries, matrix[:, entries])

    def __call__(self, frame: Frame, reduced: Floats) -> Floats:
        if frame.lift is None:
            return np.asarray(reduced @ self.matrix.T + self.offset)
        chunks = row_chunks(reduced.reshape(-1, frame.rank), len(frame.basis))
        values = np.concatenate([frame.expand(chunk) @ self.matrix.T for chunk in chunks])
        return values.reshape(*reduced.shape[:-1], -1)

    def to_tree(self) -> Tree:
        return dict(vars(self))

    @classmethod
    def read(cls, tree: Reader, frame: Frame) -> "Outputs":
        width = frame.rank if frame.lift is None else frame.state_size
        matrix = tree.array("matrix", "outputs", width)
        offset = tree.array("offset", len(matrix))
        if not tree.has("weights"):
            return cls(matrix, offset)
        weights = tree.array("weights", len(matrix), "entries")
        entries = tree.indices("entries", weights.shape[1], high=frame.state_size - 1)
        return cls(matrix, offset, entries, weights)


def row_chunks(rows: Rows, width: int) -> list[Rows]:
    """`rows` in pieces that stay small when each row grows to `width` values."""
    length = max(1, CHUNK_VALUES // width)
    return [rows[start : start + length] for start in range(0, len(rows), length)]
