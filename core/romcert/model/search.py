"""The search for the highest of many values, which looks only at those that can matter."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.certificates.spread import Spread
from romcert.model.details import PIECE
from romcert.model.frame import Frame
from romcert.model.outputs import row_chunks
from romcert.model.peaks import Peak, Subject, plain
from romcert.model.surrogate import Surrogate

FIRST_LOOK = 64
"""Entries with the highest ceilings. The best of them rules out most others."""
AT_ONCE = 2**17
"""Values of which each takes several passes: 1 MB, so that they stay in the cache."""
WIDEST = 2048
"""Entries at a time, for the same reason."""
SPAN = 16
"""Steps that share a ceiling, which costs about as much as one or two of them."""


class Search:
    """For the highest of many values, each known to within a bound. `sign` −1 seeks the lowest.

    It keeps the largest of `sign × value`, and of that less and plus its bound.
    """

    def __init__(self, lowest: bool) -> None:
        self.sign = -1.0 if lowest else 1.0
        self.value = self.low = self.high = -math.inf
        self.row = self.entry = 0

    @property
    def floor(self) -> float:
        """What lies below this, even with its bound, changes nothing."""
        return self.low if self.low > -math.inf else self.value

    def add(
        self,
        values: Matrix,
        bounds: Matrix,
        rows: Sequence[int] | Indices,
        entries: Sequence[int] | Indices,
    ) -> None:
        signed = self.sign * values
        row, column = divmod(int(signed.argmax()), signed.shape[1])
        if signed[row, column] > self.value:
            self.value = float(signed[row, column])
            self.row, self.entry = int(rows[row]), int(entries[column])
        self.low = max(self.low, float((signed - bounds).max()))
        self.high = max(self.high, float((signed + bounds).max()))

    def sift(
        self,
        entries: range,
        rows: int,
        ceiling: Callable[[slice], Vector],
        look: Callable[[Indices], None],
    ) -> None:
        """Call `look`, which adds the values of some entries, for all entries that can matter.

        No `sign × value + bound` of an entry is above its `ceiling`, which is cheap to know.
        """
        edges = [*entries[::WIDEST], entries.stop]
        ceilings = np.concatenate([*map(ceiling, map(slice, edges, edges[1:]))])
        count = min(FIRST_LOOK, len(entries))
        first = np.sort(np.argpartition(ceilings, -count)[-count:])
        look(first + entries.start)
        ceilings[first] = -np.inf
        left = np.flatnonzero(~(ceilings < self.floor))
        width = min(max(AT_ONCE // rows, FIRST_LOOK), WIDEST)
        for begin in range(0, len(left), width):
            part = left[begin : begin + width]
            if len(part := part[~(ceilings[part] < self.floor)]):
                look(part + entries.start)

    def peak(
        self, model: Surrogate, subject: Subject, times: Vector, batch: bool, note: str | None
    ) -> Peak:
        system, (run, step) = model.system, divmod(self.row, len(times))
        low, high = sorted([self.sign * self.low, self.sign * self.high])
        entry = self.entry if subject.output is None else None
        return Peak(
            subject.quantity,
            self.sign < 0,
            self.sign * self.value + 0.0,
            low,
            high,
            step,
            None if system.steady else plain(times[step]),
            system.time.unit,
            entry,
            None if entry is None else system.entry(entry).name,
            None if entry is None else system.position(entry),
            run if batch else None,
            note if self.high == math.inf else None,
            subject.components > 1,
        )


def search_states(
    search: Search,
    frame: Frame,
    entries: range,
    reduced: Matrix,
    spread: Spread,
    pieces: Iterable[Matrix],
) -> None:
    """Among the states of `reduced`, whose details come in `pieces`."""
    begin = 0
    for details in _joined(pieces):
        rows = np.arange(begin, begin := begin + len(details))
        if frame.lift is None:
            _sift_states(search, frame, entries, reduced[rows], spread, details, rows)
            continue
        # Through a lift, an entry is known only with its whole state.
        within = np.asarray(entries)
        for steps in row_chunks(np.arange(len(details)), len(frame.basis)):
            states = frame.expand(reduced[rows[steps]])[:, within]
            search.add(states, spread(details[steps], within), rows[steps], within)


def _joined(pieces: Iterable[Matrix]) -> Iterator[Matrix]:
    """Each piece costs a look at all entries, so the short runs of a batch go together."""
    held, rows = list[Matrix](), 0
    for piece in pieces:
        held.append(piece)
        if (rows := rows + len(piece)) >= PIECE:
            yield np.concatenate(held)
            held, rows = [], 0
    if held:
        yield np.concatenate(held)


def _sift_states(
    search: Search,
    frame: Frame,
    entries: range,
    reduced: Matrix,
    spread: Spread,
    details: Matrix,
    rows: Indices,
) -> None:
    """An entry has a ceiling for all these steps and, if that matters, one for each span."""
    known, firsts = np.asarray(np.isfinite(details).all(axis=1)), np.arange(0, len(rows), SPAN)
    if not known.all():
        search.high = math.inf
    lows, highs = np.minimum.reduceat(reduced, firsts), np.maximum.reduceat(reduced, firsts)
    sizes = np.maximum.reduceat(np.where(known[:, None], np.abs(details), 0), firsts)
    spans = (*enclosing(lows, highs), sizes)
    whole = (*enclosing(lows.min(axis=0), highs.max(axis=0)), sizes.max(axis=0))

    def ceiling(part: slice | Indices, box: tuple[Floats, Floats, Floats] = whole) -> Floats:
        (middle, radius, largest), basis = box, frame.basis[part].T
        centre = search.sign * (frame.reference[part] + middle @ basis)
        return np.asarray(centre + radius @ np.abs(basis) + spread.ceiling(largest, part))

    def look(part: Indices) -> None:
        matter = ~(ceiling(part, spans) < search.floor)
        if len(part := part[matter.any(axis=0)]):
            steps = np.flatnonzero(np.repeat(matter.any(axis=1), SPAN)[: len(rows)])
            values = reduced[steps] @ frame.basis[part].T + frame.reference[part]
            search.add(values, spread(details[steps], part), rows[steps], part)

    search.sift(entries, len(rows), ceiling, look)


def enclosing(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The middle of this box, and a radius with room for the round-off of a product."""
    return (low + high) / 2, (high - low) / 2 + 1e-12 * (np.abs(low) + np.abs(high))
