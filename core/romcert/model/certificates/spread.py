"""How the few numbers that a certificate keeps of a step give a bound at every entry."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix

ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Spread:
    """A step's details are `[gap, tails]`. Entry i errs by at most `|W_i · gap| + tails · sizes_i`.

    W is the basis of a richer model, and `gap` its distance from the prediction. Without a W, the
    only detail is the bound on the norm.
    """

    blocks: tuple[Matrix, ...]
    """The columns of W. They stay apart, since a copy of them may not fit in memory."""
    sizes: Matrix
    """(tails, entries)."""

    @property
    def rank(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    @property
    def width(self) -> int:
        """The number of details."""
        return self.rank + len(self.sizes)

    def rows(self, entries: slice | Indices) -> Matrix:
        """Of W."""
        parts = [block[entries] for block in self.blocks]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def __call__(self, details: Matrix, entries: slice | Indices = ALL) -> Matrix:
        """The bounds of these entries at each step. Details that are not finite give none."""
        known = np.asarray(np.isfinite(details).all(axis=1))
        details = np.where(known[:, None], details, 0.0)
        bounds: Floats = details[:, self.rank :] @ self.sizes[:, entries]
        if self.blocks:
            distances = details[:, : self.rank] @ self.rows(entries).T
            bounds += np.abs(distances, out=distances)
        bounds[~known] = np.inf
        return bounds

    def ceiling(self, details: Floats, entries: slice | Indices) -> Floats:
        """No bound is larger, at any step whose details are at most these, or a row of them."""
        gaps, tails = details[..., : self.rank], details[..., self.rank :] @ self.sizes[:, entries]
        return tails + gaps @ np.abs(self.rows(entries)).T if self.blocks else tails
