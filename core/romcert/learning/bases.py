"""Orthonormal bases: the user's own, and the POD of states that arrive in chunks."""

import numpy as np

from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.linalg import lengths, orthonormal, triangle

MERGE_VALUES = 2**20
"""Entries to merge at once: 8 MB, so that short rows are not merged a few at a time."""


def orthonormal_rows(rows: Matrix) -> Matrix:
    """The user's basis, in its order. Rows that are orthonormal already stay as they are."""
    found = orthonormal(rows.T).T
    # What is left of such a column has too few digits to give a direction.
    if (dependent := np.vecdot(found, rows) <= 1e-10 * lengths(rows)).any():
        raise InvalidInput(f"Column {dependent.argmax()} of basis depends on the ones before it.")
    return found


class StreamingPod:
    """The leading `keep` modes of all rows so far, in memory that does not grow with them."""

    def __init__(self, length: int, keep: int) -> None:
        self.modes, self.values = np.empty((0, length)), np.empty(0)
        self.total = 0.0
        """The sum of the squares of all rows."""
        self._keep = min(keep, length)

    def add(self, rows: Matrix) -> None:
        self.total += float(np.vdot(rows, rows))
        if len(rows) > rows.shape[1]:
            rows = triangle(rows)
        # Merging costs the square of the rows that come at once.
        most = max(2 * self._keep, MERGE_VALUES // rows.shape[1])
        for part in np.array_split(rows, -(-len(rows) // most)):
            self._merge(part)

    def _merge(self, rows: Matrix) -> None:
        modes, coordinates = self.modes, rows @ self.modes.T
        rest = rows - coordinates @ modes
        full = len(self.values) == self._keep
        # Round-off, or too little to displace the last mode that is kept.
        floor = max(1e-15 * self.total**0.5, self.values[-1] / 10 if full else 0)
        # A Gram matrix resolves six digits safely, so each round takes that many from the rest.
        for _ in range(3):
            new, more = _leading(rest, floor, min(self._keep, rows.shape[1] - len(modes)))
            if not len(new):
                break
            for _ in range(2):
                # A unit row that shrinks tenfold lay in the span, and is round-off.
                new = _leading(new - (new @ modes.T) @ modes, 0.1, len(new))[0]
            part = rest @ new.T
            modes, coordinates = np.vstack([modes, new]), np.hstack([coordinates, part])
            if not more:
                break
            rest -= part @ new
        earlier = np.eye(len(self.values), len(modes)) * self.values[:, None]
        _, values, turn = np.linalg.svd(np.vstack([earlier, coordinates]), full_matrices=False)
        self.modes, self.values = turn[: self._keep] @ modes, values[: self._keep]


def _leading(rows: Matrix, floor: float, most: int) -> tuple[Matrix, bool]:
    """Nearly orthonormal rows for the singular values above `floor`, and whether some are left."""
    squares, mixes = np.linalg.eigh(rows @ rows.T)
    resolved = 1e-12 * squares.max(initial=0)
    kept = np.flatnonzero(squares > max(floor**2, resolved))[::-1][:most]
    more = resolved > floor**2 and len(kept) < most
    return (mixes[:, kept] / np.sqrt(squares[kept])).T @ rows, more
