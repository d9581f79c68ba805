"""What a model is a model of: its quantities, by name and unit. Every label comes from here."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, Self, get_args

from romcert import limits
from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.mesh import Mesh

On = Literal["nodes", "cells"]
LARGEST_ID = 2**53
"""Ids travel as float64, which holds every whole number up to this."""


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
    on: On | None = None
    """It covers all of these in the mesh, in order."""
    components: int = 1
    """Entries in a row that belong to one node, cell or id."""
    ids: Indices | None = field(default=None, compare=False, repr=False)
    """The solver's number for each. On a mesh, the default counts from 0."""

    def entry(self, index: int) -> Quantity:
        if self.on is None and self.ids is None:
            return Quantity(f"{self.name}_{index + 1}", self.unit)
        site, part = divmod(index, self.components)
        suffix = {1: "", 3: f"_{'xyz'[part % 3]}"}.get(self.components, f"_{part + 1}")
        noun = self.on.removesuffix("s") if self.on else "id"
        number = site if self.ids is None else self.ids[site]
        return Quantity(f"{self.name}{suffix} at {noun} {number}", self.unit)


def misfit(size: int, components: int, on: str | None, mesh: Mesh | None) -> str | None:
    """Why a field of this size cannot lie where it says."""
    if size % components:
        return f"has {size} entries, which is no multiple of its {components} components"
    if on and mesh is None:
        return f"lies on {on}, but there is no mesh"
    if on and mesh and mesh.count(on) * components != size:
        return f"has values for {size // components} {on}, but the mesh has {mesh.count(on)}"
    return None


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
    """The names and units of a model's quantities. Each quantity has a `name` and a `unit`."""

    dt: float
    """The time that one step takes. Zero for a steady solver."""
    inputs: tuple[Quantity, ...] = ()
    """In the order of the columns that `predict` takes."""
    outputs: tuple[Quantity, ...] = ()
    """In the order of the columns of `Run.outputs`."""
    fields: tuple[Field, ...] = ()
    """The named parts of the state, in order. Each also has a `size`."""
    parameters: tuple[Quantity, ...] = ()
    """The design parameters."""
    time: Quantity = Quantity("time")
    """Its `unit` is that of dt."""
    mesh: Mesh | None = field(default=None, repr=False)
    """The solver's mesh, with its `points`, or None."""
    own_inputs: Matrix | None = field(default=None, compare=False, repr=False)
    """(K, p): the signal that the solver's deck holds."""
    inputs_at_end: bool = False
    """True if the solver takes a changing input at the end of each step, not as its mean."""
    inputs_at_start: tuple[float | None, ...] = ()
    """What the solver gives each input at time 0, if that matters, as it does for a first
    acceleration. None stands for the value of its first step."""

    @property
    def steady(self) -> bool:
        """True if the solver has no time."""
        return not self.dt

    def entry(self, index: int) -> Quantity:
        """The quantity at this index of the state, named by its node or cell if it has one."""
        holder, index = self._within(index)
        return Quantity(f"state_{index + 1}") if holder is None else holder.entry(index)

    def position(self, index: int) -> Vector | None:
        """The x, y and z of this index of the state. None without a mesh."""
        holder, index = self._within(index)
        if holder is None or holder.on is None or self.mesh is None:
            return None
        return self.mesh.position(holder.on, index // holder.components)

    def placed(self) -> list[tuple[Field, slice]]:
        """The fields that lie on the mesh, each with its entries."""
        ends = accumulate(each.size for each in self.fields)
        pairs = zip(self.fields, ends, strict=True)
        return [(each, slice(end - each.size, end)) for each, end in pairs if each.on]

    def _within(self, index: int) -> tuple[Field | None, int]:
        for each in self.fields:
            if index < each.size:
                return each, index
            index -= each.size
        return None, index

    def labels(self) -> Tree:
        """Of all but the fields, as plain values."""
        groups = {"inputs": self.inputs, "outputs": self.outputs, "parameters": self.parameters}
        listed = {name: [each.label for each in group] for name, group in groups.items()}
        return listed | {"time": self.time.label}

    def to_tree(self) -> Tree:
        return {
            "dt": self.dt,
            "fields": [dict(vars(each)) for each in self.fields],
            "labels": self.labels(),
            "mesh": None if self.mesh is None else self.mesh.to_tree(),
            "own_inputs": self.own_inputs,
            "inputs_at_end": self.inputs_at_end,
            "inputs_at_start": list(self.inputs_at_start),
        }

    @classmethod
    def read(cls, tree: Reader, inputs: int, outputs: int, parameters: Sequence[str]) -> Self:
        """A file of format 1 has no labels."""
        labels = tree.table("labels") if tree.has("labels") else Reader({})
        mesh = Mesh.read(tree.table("mesh")) if tree.has("mesh") else None
        return cls(
            tree.number("dt", low=0),
            named(labels.texts("inputs"), inputs, "input"),
            named(labels.texts("outputs"), outputs, "output"),
            tuple(_read_field(each, mesh) for each in tree.tables("fields")),
            tuple(map(Quantity.parse, labels.texts("parameters") or parameters)),
            Quantity.parse(labels.value("time", str) if labels.has("time") else "time"),
            mesh,
            tree.array("own_inputs", "steps", inputs) if tree.has("own_inputs") else None,
            tree.has("inputs_at_end") and tree.value("inputs_at_end", bool),
            _read_start(tree, inputs) if tree.has("inputs_at_start") else (),
        )


def _read_start(tree: Reader, inputs: int) -> tuple[float | None, ...]:
    listed = tree.value("inputs_at_start", list)
    if len(listed) not in (0, inputs):
        raise tree.fault("inputs_at_start", "needs an entry for each input")
    entries = (Reader({"inputs_at_start": each}, tree.path) for each in listed)
    return tuple(e.number("inputs_at_start") if e.has("inputs_at_start") else None for e in entries)


def _read_field(tree: Reader, mesh: Mesh | None) -> Field:
    size = tree.count("size", 1, limits.STATE_SIZE)
    components = tree.count("components", 1, size) if tree.has("components") else 1
    on = tree.choice("on", {each: each for each in get_args(On)}) if tree.has("on") else None
    if fault := misfit(size, components, on, mesh):
        raise InvalidInput(f"{tree.path.rstrip('.')} {fault}.")
    return Field(
        tree.value("name", str),
        tree.value("unit", str) if tree.has("unit") else "",
        size=size,
        gain=tree.number("gain", low=0) if tree.has("gain") else None,
        on=on,
        components=components,
        ids=tree.indices("ids", size // components, high=LARGEST_ID) if tree.has("ids") else None,
    )
