"""The highest or lowest value of a field or an output, with a bound on the solver's own."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from romcert.arrays import Vector
from romcert.digits import with_bound
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

_NAMES = WeakKeyDictionary[Surrogate, dict[tuple[bool, str], list["Subject"]]]()
"""A model's subjects by each name that finds them, and by whether that is in small letters."""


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
        if name is None and len(fields := cls.fields(model)) == 1:
            return fields[0]
        for spelled in () if name is None else ((False, str(name)), (True, str(name).casefold())):
            if len(found := cls._by_name(model).get(spelled, [])) > 1:
                choices = " or ".join(repr(each.full_name) for each in found)
                raise InvalidInput(f"{name!r} is ambiguous. Write {choices}.")
            if found:
                return found[0]
        known = ", ".join(e.quantity.name for e in (cls.fields(model) + cls.outputs(model))[:20])
        fault = "several fields" if name is None else f"no field or output {name!r}"
        raise InvalidInput(f"The model has {fault}. Name one of: {known}.")

    @classmethod
    def _by_name(cls, model: Surrogate) -> dict[tuple[bool, str], list["Subject"]]:
        if model not in _NAMES:
            found: dict[tuple[bool, str], list[Subject]] = {}
            for each in cls.fields(model) + cls.outputs(model):
                for name in each.quantity.name, each.full_name:
                    for spelled in (False, name), (True, name.casefold()):
                        found.setdefault(spelled, []).append(each)
            _NAMES[model] = found
        return _NAMES[model]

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
