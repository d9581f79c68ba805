"""An orthonormal basis that grows by rows, and the coordinates of all that it has absorbed."""

import numpy as np

from romcert import limits
from romcert.arrays import EPS, Matrix
from romcert.errors import OutOfReach
from romcert.linalg import lengths


class Subspace:
    def __init__(self, length: int) -> None:
        self._rows = np.empty((0, length))

    def __len__(self) -> int:
        return len(self._rows)

    def combine(self, coordinates: Matrix) -> Matrix:
        """(q, up to len) -> (q, N), over the first rows."""
        return coordinates @ self._rows[: coordinates.shape[1]]

    def coordinates(self, vectors: Matrix) -> Matrix:
        return vectors @ self._rows.T

    def rotate(self, start: int, rotation: Matrix) -> None:
        """Replace the rows from `start` on by `rotation` times them."""
        self._rows[start:] = rotation @ self._rows[start:]

    def rows(self, start: int, count: int) -> Matrix:
        return self._rows[start : start + count].copy()

    def absorb(self, vectors: Matrix) -> Matrix:
        """Grow to hold the rows of `vectors`, up to round-off, and return their coordinates.

        `vectors` is overwritten.
        """
        sizes = lengths(vectors)[:, None]
        vectors /= np.where(sizes > 0, sizes, 1)
        known, mixing, rest = self._split(vectors, 4 * EPS)
        # What remains may be mostly round-off. Normalising that magnifies any lack of
        # orthogonality, so it is orthogonalised again until a pass leaves it nearly whole.
        while len(rest):
            again, remixing, rest = self._split(rest, 0.1)
            known, mixing = known + mixing @ again, mixing @ remixing
            if np.linalg.norm(again) < 0.1:
                break
        if len(self) + len(rest) > limits.KRYLOV_VECTORS:
            raise OutOfReach(
                f"The solver's response does not fit in {limits.KRYLOV_VECTORS:,} vectors. "
                "Shorten the horizon, or declare a `growth` bound in a norm where it is small."
            )
        # In place: the allocator remaps the pages, where a copy would double the memory.
        self._rows.resize((len(self) + len(rest), rest.shape[1]), refcheck=False)
        self._rows[len(self) - len(rest) :] = rest
        return np.asarray(sizes * np.hstack([known, mixing]))

    def _split(self, vectors: Matrix, smallest: float) -> tuple[Matrix, Matrix, Matrix]:
        """`vectors = known × rows + mixing × rest`, with orthonormal rows in `rest`."""
        known = self.coordinates(vectors)
        vectors -= self.combine(known)
        right, values, left = np.linalg.svd(vectors.T, full_matrices=False)
        kept = min(int((values > smallest).sum()), vectors.shape[1] - len(self))
        vectors[:kept] = right[:, :kept].T
        return known, left[:kept].T * values[:kept], vectors[:kept]
