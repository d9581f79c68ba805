"""Which stretches of each entry's range all runs have jumped over. Melting could hide there."""

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector

BANDS = 256
"""In an entry's range. With no two in a row unmet, runs have met any stretch of about 1% of it."""


class Bands:
    def __init__(self, lowest: Matrix, highest: Matrix, importance: Vector) -> None:
        """From the values that each entry can have at each step."""
        self._low, self._importance = lowest.min(axis=0), importance
        self._width = (highest.max(axis=0) - self._low) / BANDS + 1e-300
        self._entries = np.arange(len(importance))
        edges = np.zeros((BANDS + 1, len(importance)), int)
        first = self._bands(lowest) + 1
        np.add.at(edges, (first, self._entries), 1)
        np.add.at(edges, (np.maximum(first, self._bands(highest)), self._entries), -1)
        self._open = edges[:-1].cumsum(axis=0) > 0

    def note(self, values: Matrix) -> None:
        self._open[self._bands(values), self._entries] = False

    def take_widest(self) -> tuple[int, float] | None:
        """The entry, and its value in the middle of the widest stretch. That then counts as met."""
        bands = np.arange(BANDS)[:, None]
        unmet = bands - np.maximum.accumulate(np.where(self._open, -1, bands), axis=0)
        top, entry = divmod(int((unmet * self._importance).argmax()), len(self._entries))
        if unmet[top, entry] * self._importance[entry] < 2:
            return None
        middle = top - unmet[top, entry] // 2
        self._open[middle, entry] = False
        return entry, float(self._low[entry] + (middle + 0.5) * self._width[entry])

    def _bands(self, values: Floats) -> Indices:
        inside = (values - self._low).clip(0, (BANDS - 0.5) * self._width)
        return np.asarray(inside / self._width).astype(np.intp)
