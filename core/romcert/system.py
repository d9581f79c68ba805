"""What a model is a model of: its quantities, by name and unit. Every label comes from here."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = ""

    @classmethod
    def parse(cls, label: str) -> "Quantity":
        """From "cpu [W]", or from a name alone."""
        with_unit = re.fullmatch(r"(.*)\[([^][]*)\]\s*", label, re.DOTALL)
        return Quantity(*map(str.strip, with_unit.groups() if with_unit else [label]))

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    @property
    def bound(self) -> "Quantity":
        """The bound on its error."""
        return Quantity(f"{self.name}_bound", self.unit)


@dataclass(frozen=True, kw_only=True)
class Field(Quantity):
    """A named run of state entries."""

    size: int
    gain: float | None = None
    """Its Euclidean error is at most this times the state's. A mass matrix gives no such bound."""


def named(labels: Sequence[str], count: int, stem: str) -> tuple[Quantity, ...]:
    """The `count` quantities with these labels or, without any, `stem_1`, `stem_2` and so on."""
    if not labels:
        return tuple(Quantity(f"{stem}_{index + 1}") for index in range(count))
    if len(labels) != count:
        raise InvalidInput(f"{stem}_names has {len(labels)} names for {count} {stem}(s).")
    found = tuple(map(Quantity.parse, labels))
    # Columns of a table are matched to names in any letter case.
    if len({each.name.casefold() for each in found} - {""}) < count:
        raise InvalidInput(f"In {stem}_names, a name is empty or is given twice.")
    return found


def distinct(quantities: Iterable[Quantity], taken: set[str]) -> list[Quantity]:
    """With underscores added to each name that is `taken`. The names then join that set."""
    found = []
    for each in quantities:
        while each.name in taken:
            each = replace(each, name=f"{each.name}_")
        taken.add(each.name)
        found.append(each)
    return found


ERROR_BOUND = Quantity("error").bound
"""On the state, in the model's norm."""


@dataclass(frozen=True)
class System:
    dt: float
    """Zero if it is steady."""
    inputs: tuple[Quantity, ...] = ()
    outputs: tuple[Quantity, ...] = ()
    fields: tuple[Field, ...] = ()
    parameters: tuple[Quantity, ...] = ()
    time: Quantity = Quantity("time")

    @property
    def steady(self) -> bool:
        return not self.dt

    def entry(self, index: int) -> Quantity:
        """One entry of the state, counted from 1 within its field."""
        for each in self.fields:
            if index < each.size:
                return Quantity(f"{each.name}_{index + 1}", each.unit)
            index -= each.size
        return Quantity(f"state_{index + 1}")

    def labels(self) -> Tree:
        """Of all but the fields, as plain values."""
        groups = {"inputs": self.inputs, "outputs": self.outputs, "parameters": self.parameters}
        listed = {name: [each.label for each in group] for name, group in groups.items()}
        return listed | {"time": self.time.label}

    def to_tree(self) -> Tree:
        return {"dt": self.dt, "fields": list(map(asdict, self.fields)), "labels": self.labels()}

    @classmethod
    def read(cls, tree: Reader, inputs: int, outputs: int, parameters: Sequence[str]) -> Self:
        """A file of format 1 has no labels."""
        labels = tree.table("labels") if tree.has("labels") else Reader({})
        return cls(
            tree.number("dt", low=0),
            named(labels.texts("inputs"), inputs, "input"),
            named(labels.texts("outputs"), outputs, "output"),
            tuple(map(_read_field, tree.tables("fields"))),
            tuple(map(Quantity.parse, labels.texts("parameters") or parameters)),
            Quantity.parse(labels.value("time", str) if labels.has("time") else "time"),
        )


def _read_field(tree: Reader) -> Field:
    return Field(
        tree.value("name", str),
        tree.value("unit", str) if tree.has("unit") else "",
        size=tree.count("size", 1, limits.STATE_SIZE),
        gain=tree.number("gain", low=0) if tree.has("gain") else None,
    )
