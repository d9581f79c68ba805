"""The highest or lowest value of a field or an output, with a bound on the solver's own."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.digits import with_bound
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.certificates.spread import Spread
from romcert.model.frame import Frame
from romcert.model.outputs import CHUNK_VALUES, row_chunks
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

FIRST_LOOK = 64
"""Entries with the highest ceilings. The best of them rules out most others."""


@dataclass(frozen=True)
class Subject:
    """What a question is about: some `entries` of the state, or one `output`."""

    quantity: Quantity
    entries: range = range(0)
    output: int | None = None
    components: int = 1

    @classmethod
    def fields(cls, model: Surrogate) -> list["Subject"]:
        """A state with no named fields is one field."""
        found, begin = [], 0
        for each in model.system.fields:
            entries = range(begin, begin + each.size)
            found.append(cls(Quantity(each.name, each.unit), entries, components=each.components))
            begin += each.size
        return found or [cls(Quantity("state"), range(model.state_size))]

    @classmethod
    def outputs(cls, model: Surrogate) -> list["Subject"]:
        return [cls(each, output=index) for index, each in enumerate(model.system.outputs)]

    @classmethod
    def named(cls, model: Surrogate, name: str | None) -> "Subject":
        """In any letter case, if that is clear. Without a name, the only field."""
        fields, outputs = cls.fields(model), cls.outputs(model)
        if name is None and len(fields) == 1:
            return fields[0]
        for spelled in (str, str.casefold):
            found = [
                each
                for each in fields + outputs
                if spelled(str(name)) in map(spelled, (each.quantity.name, each.full_name))
            ]
            if len(found) == 1 and name is not None:
                return found[0]
            if len(found) > 1:
                choices = " or ".join(repr(each.full_name) for each in found)
                raise InvalidInput(f"{name!r} is ambiguous. Write {choices}.")
        known = ", ".join(each.quantity.name for each in (fields + outputs)[:20])
        fault = "several fields" if name is None else f"no field or output {name!r}"
        raise InvalidInput(f"The model has {fault}. Name one of: {known}.")

    @property
    def full_name(self) -> str:
        return f"{'field' if self.output is None else 'output'}:{self.quantity.name}"


@dataclass(frozen=True, eq=False, repr=False)
class Peak:
    """The highest or lowest value of a run. Print it for a sentence.

    The place and time are the model's. The solver's may differ, where another comes as close.
    """

    quantity: Quantity
    """The field or output, with its `name` and `unit`. All values are in that unit."""
    lowest: bool
    """True for a lowest value."""
    value: float
    """The model's extreme value."""
    low: float
    """The solver's extreme value is at least this."""
    high: float
    """The solver's extreme value is at most this."""
    step: int
    """The index of its state in the run. The start is 0."""
    time: float | None
    """Its time, in `time_unit`. None for a steady state."""
    time_unit: str
    """Empty if the solver states none."""
    entry: int | None = None
    """Its index in the state. None for an output."""
    place: str | None = None
    """That entry's name, such as "T at node 2079"."""
    position: Vector | None = None
    """Its x, y and z, if the model has a mesh."""
    run: int | None = None
    """The index of its run in a batch."""
    note: str | None = None
    """Why the bound is infinite."""
    of_components: bool = False
    """The field is a vector, and this is the extreme of its components, with their signs."""

    @property
    def bound(self) -> float:
        """The most by which the solver's extreme value differs from `value`."""
        return max(self.high - self.value, self.value - self.low)

    @property
    def amount(self) -> str:
        """The value with its bound and unit, as text."""
        return with_bound(self.value, self.bound, self.quantity.unit)

    def to_tree(self) -> Tree:
        """Plain values, with None for a number that is not finite."""
        apart = "quantity", "of_components"
        own = {name: each for name, each in vars(self).items() if name not in apart}
        numbers = {name: plain(getattr(self, name)) for name in ("low", "high", "bound")}
        position = None if self.position is None else self.position.tolist()
        named = {"name": self.quantity.name, "unit": self.quantity.unit}
        return named | own | numbers | {"position": position, "text": str(self)}

    def __str__(self) -> str:
        parts = [self.amount]
        where = "" if self.position is None else ", ".join(f"{x:.4g}" for x in self.position)
        parts += [f"{self.place}" + f" ({where})" * bool(where)] * (self.place is not None)
        if self.time is not None:
            parts.append(f"time {self.time:.6g} {self.time_unit}".rstrip())
        parts += [f"run {self.run}"] * (self.run is not None)
        return f"{'Lowest' if self.lowest else 'Highest'} {self.quantity.name}: {', '.join(parts)}"

    def __repr__(self) -> str:
        return f"<{self}>"


def plain(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


class Search:
    """For the highest of many values, each known to within a bound. `sign` −1 seeks the lowest.

    It keeps the largest of `sign × value`, and of that less and plus its bound.
    """

    def __init__(self, lowest: bool) -> None:
        self.sign = -1.0 if lowest else 1.0
        self.value = self.low = self.high = -math.inf
        self.row = self.entry = 0

    def add(self, values: Matrix, bounds: Matrix, first_row: int, entries: Indices) -> None:
        signed = self.sign * values
        row, column = divmod(int(signed.argmax()), signed.shape[1])
        if signed[row, column] > self.value:
            self.value = float(signed[row, column])
            self.row, self.entry = first_row + row, int(entries[column])
        self.low = max(self.low, float((signed - bounds).max()))
        self.high = max(self.high, float((signed + bounds).max()))

    def sift(
        self,
        entries: range,
        rows: slice,
        ceiling: Callable[[slice], Vector],
        evaluate: Callable[[Indices], tuple[Matrix, Matrix]],
    ) -> None:
        """Add the values and bounds of those entries that can matter.

        No `sign × value + bound` of an entry is above its `ceiling`, which is cheap to know.
        """
        edges = [*entries[:: CHUNK_VALUES // 256], entries.stop]
        ceilings = np.concatenate([*map(ceiling, map(slice, edges, edges[1:]))])
        width = max(1, min(CHUNK_VALUES // (rows.stop - rows.start), CHUNK_VALUES // 256))
        count = min(FIRST_LOOK, width, len(entries))
        chosen = np.sort(np.argpartition(ceilings, -count)[-count:])
        left = np.delete(np.arange(len(entries)), chosen)
        while len(chosen):
            self.add(*evaluate(chosen + entries.start), rows.start, chosen + entries.start)
            left = left[~(ceilings[left] < (self.low if self.low > -math.inf else self.value))]
            chosen, left = left[:width], left[width:]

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
    for details in pieces:
        rows = slice(begin, begin := begin + len(details))
        if frame.lift is None:
            _sift_states(search, frame, entries, reduced[rows], spread, details, rows)
            continue
        # Through a lift, an entry is known only with its whole state.
        within = np.asarray(entries)
        for steps in row_chunks(np.arange(len(details)), len(frame.basis)):
            states = frame.expand(reduced[rows][steps])[:, within]
            search.add(states, spread(details[steps], within), rows.start + int(steps[0]), within)


def _sift_states(
    search: Search,
    frame: Frame,
    entries: range,
    reduced: Matrix,
    spread: Spread,
    details: Matrix,
    rows: slice,
) -> None:
    middle, radius = enclosing(reduced.min(axis=0), reduced.max(axis=0))
    largest = np.abs(details[np.isfinite(details).all(axis=1)]).max(axis=0, initial=0)

    def ceiling(part: slice) -> Vector:
        basis = frame.basis[part]
        centre = search.sign * (frame.reference[part] + basis @ middle)
        return np.asarray(centre + np.abs(basis) @ radius + spread.ceiling(largest, part))

    def evaluate(part: Indices) -> tuple[Matrix, Matrix]:
        return reduced @ frame.basis[part].T + frame.reference[part], spread(details, part)

    search.sift(entries, rows, ceiling, evaluate)


def enclosing(low: Vector, high: Vector) -> tuple[Vector, Vector]:
    """The middle of this box, and a radius with room for the round-off of a product."""
    return (low + high) / 2, (high - low) / 2 + 1e-12 * (np.abs(low) + np.abs(high))
