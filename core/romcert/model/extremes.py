"""The highest and lowest values that any input in range can give a linear solver."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import EPS, Floats, Indices, Matrix, Vector, finite, shaped
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.certificates.base import Cover, note_on, range_text
from romcert.model.certificates.spread import Spread
from romcert.model.limit_checks import Limit, LimitCheck
from romcert.model.linear_form import Reach
from romcert.model.peaks import Peak, Subject, plain
from romcert.model.search import Search, enclosing
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False, repr=False)
class Extremes:
    """The result of `worst_case`, with one element for each output or field in `names`."""

    model: Surrogate = field(repr=False)
    subjects: tuple[Subject, ...]
    lowest: tuple[Peak, ...]
    """A `Peak` for each lowest value, with its time and place."""
    highest: tuple[Peak, ...]
    """A `Peak` for each highest value. On its input, the solver reaches at least its `low`."""
    _reach: Reach
    _rows: Matrix
    """Of the richer model: those that read each lowest and then each highest value, signed."""
    certificate: str
    """The `Certificate.kind` that the answer rests on."""
    note: str | None = None
    """Why an extreme is infinite."""

    @property
    def names(self) -> list[str]:
        """The outputs and fields that were asked for."""
        return [each.quantity.name for each in self.subjects]

    @property
    def low(self) -> Vector:
        """For each, in its own unit: no input in range takes the solver lower, at any step."""
        return np.array([each.low for each in self.lowest])

    @property
    def high(self) -> Vector:
        """For each: no input in range takes the solver higher."""
        return np.array([each.high for each in self.highest])

    @cached_property
    def low_inputs(self) -> Floats:
        """For each, the load history, (K, p), that takes it lowest."""
        return self.inputs_of(self.lowest)

    @cached_property
    def high_inputs(self) -> Floats:
        """For each, the load history that takes it highest."""
        return self.inputs_of(self.highest)

    @property
    def input_range(self) -> Matrix:
        """(p, 2): the lowest and highest value that each input was allowed."""
        return self._reach.box.T.copy()

    @property
    def horizon(self) -> int:
        """K, the number of steps that were searched."""
        return self._reach.steps

    def inputs_of(self, peaks: Sequence[Peak]) -> Floats:
        """The load history of each of these few `lowest` or `highest`. All may take gigabytes."""
        size = 8 * len(peaks) * self.horizon * self.model.input_size
        limits.within(limits.ARRAY_BYTES, size, "The size of the worst inputs in bytes")
        places = {each: index for index, each in enumerate(self.lowest + self.highest)}
        if not all(each in places for each in peaks):
            raise InvalidInput("Give some of these extremes' own `lowest` and `highest`.")
        rows = self._rows[[places[each] for each in peaks]]
        return self._reach.hardest(rows, [each.step for each in peaks])

    @property
    def peaks(self) -> list[Peak]:
        return [peak for pair in zip(self.highest, self.lowest, strict=True) for peak in pair]

    @property
    def ranges(self) -> str:
        return range_text(self.input_range.T, self.model.system.inputs)

    def check_limit(
        self, limit: float | str, of: str | None = None, *, lower: bool = False
    ) -> LimitCheck:
        """As for a `Run`. It holds for every input in range, or fails for the one found here."""
        asked = Limit.of(self.model, limit, of, lower)
        if asked.subject not in self.subjects:
            name = asked.subject.quantity.name
            raise InvalidInput(f"These extremes leave out {name}. Ask for worst_case({name!r}).")
        peaks = self.lowest if asked.lower else self.highest
        return LimitCheck(asked.value, peaks[self.subjects.index(asked.subject)], self.certificate)

    def to_tree(self) -> Tree:
        """With None for a number that is not finite."""
        arrays = ("low_inputs", "high_inputs", "input_range", "certificate", "note")
        return {
            "names": self.names,
            "low": [*map(plain, self.low)],
            "high": [*map(plain, self.high)],
            "lowest": [each.to_tree() for each in self.lowest],
            "highest": [each.to_tree() for each in self.highest],
        } | {name: getattr(self, name) for name in arrays}

    def __repr__(self) -> str:
        return "\n".join(map(str, filter(None, [*self.peaks, self.note])))


def subjects_of(model: Surrogate, of: str | Sequence[str] | None) -> list[Subject]:
    if of is None or not len(of):
        return Subject.outputs(model) or Subject.fields(model)
    names = [of] if isinstance(of, str) else of
    return [*dict.fromkeys(Subject.named(model, name) for name in names)]


def box_of(model: Surrogate, input_range: ArrayLike) -> Matrix:
    """(2, p), from one (low, high) pair for all inputs, or one for each."""
    pairs = finite(input_range, "input_range")
    pairs = np.tile(pairs, (model.input_size, 1)) if pairs.shape == (2,) else pairs
    low, high = box = shaped(pairs, "input_range", model.input_size, 2).T
    if (low > high).any():
        raise InvalidInput(f"The range of {model.system.inputs[(low > high).argmax()].name} falls.")
    return box.copy()  # the worst inputs are built later, when the caller's array may differ


class Doubts(NamedTuple):
    """What bounds the richer model's error at each step, under any input."""

    tails: Matrix
    round_off: Matrix
    """Of adding up the responses to all pulses, as a change of each coordinate."""

    @classmethod
    def of(cls, cover: Cover) -> "Doubts":
        reach, tails = cover.reach, cover.tails.copy()
        tails[len(tails) if cover.end is None else cover.end[0] :] = np.inf
        terms = reach.steps + len(reach.start) + len(reach.halves)
        return cls(tails, 4 * terms * EPS * reach.sizes)


def worst_case(model: Surrogate, cover: Cover, subjects: list[Subject], kind: str) -> Extremes:
    reach, doubts, note = cover.reach, Doubts.of(cover), note_on(cover.end)
    outputs = [each.output for each in subjects if each.output is not None]
    found = dict(zip(outputs, _of_outputs(model, cover, doubts, outputs), strict=True))

    peaks, rows, times = [], [], model.dt * np.arange(reach.steps + 1.0)
    for subject in subjects:
        spread = cover.richer.entries if subject.output is None else cover.richer.outputs
        if subject.output is not None:
            searches = found[subject.output]
        elif spread.blocks:
            searches = _of_field(reach, spread, model.frame.reference, doubts, subject.entries)
        else:
            raise InvalidInput(
                "This model's file holds too little for the worst case of a field. "
                "Ask for its outputs, or learn it again."
            )
        peaks += [each.peak(model, subject, times, False, note) for each in searches]
        rows += [each.sign * spread.rows(np.array([each.entry]))[0] for each in searches]
    sides = tuple(peaks[::2]), tuple(peaks[1::2]), reach, np.array(rows[::2] + rows[1::2])
    return Extremes(model, tuple(subjects), *sides, kind, note)


def _of_outputs(
    model: Surrogate, cover: Cover, doubts: Doubts, outputs: list[int]
) -> list[list[Search]]:
    """The lowest and the highest of each."""
    if model.outputs is None or not outputs:
        return []
    spread, offsets = cover.richer.outputs, model.outputs.offset
    ranges = _ranges(cover.reach, spread, offsets, doubts, np.array(outputs))
    searches = [[Search(lowest=True), Search(lowest=False)] for _ in outputs]
    for at, pair in enumerate(searches):
        middle, swing, bounds = (each[:, [at]] for each in ranges)
        for each in pair:
            each.add(middle + each.sign * swing, bounds, range(len(bounds)), [outputs[at]])
    return searches


def _of_field(
    reach: Reach, spread: Spread, reference: Vector, doubts: Doubts, entries: range
) -> list[Search]:
    low, high = (reach.middle - reach.swings).min(axis=0), (reach.middle + reach.swings).max(axis=0)
    (centre, radius), (tails, round_off) = enclosing(low, high), doubts
    known = tails[np.isfinite(tails).all(axis=1)]
    largest = np.append(radius + round_off.max(axis=0), known.max(axis=0, initial=0))

    def searched(search: Search) -> Search:
        def ceiling(part: slice) -> Vector:
            middle = search.sign * (reference[part] + spread.rows(part) @ centre)
            return np.asarray(middle + spread.ceiling(largest, part))

        def look(part: Indices) -> None:
            middle, swing, bounds = _ranges(reach, spread, reference, doubts, part)
            search.add(middle + search.sign * swing, bounds, range(len(bounds)), part)

        search.sift(entries, len(tails), ceiling, look)
        return search

    return [searched(Search(lowest)) for lowest in (True, False)]


def _ranges(
    reach: Reach, spread: Spread, offsets: Vector, doubts: Doubts, part: Indices
) -> tuple[Matrix, Matrix, Matrix]:
    """The richer model's middle run, how far inputs can move it, and the bound on its error."""
    rows = spread.rows(part)
    bounds = Spread((), spread.sizes)(doubts.tails, part) + doubts.round_off @ np.abs(rows).T
    return offsets[part] + reach.middle @ rows.T, reach.swing(rows), bounds
