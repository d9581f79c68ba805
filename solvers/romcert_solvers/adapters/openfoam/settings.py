"""The values on a case's patches and in its files that a worker file makes vary."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import model_validator

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert_solvers.adapters.decks import Varied, listed
from romcert_solvers.adapters.foam.dictionary import Dictionary, Entry, FoamFile, bare, expanded
from romcert_solvers.adapters.foam.polymesh import Patch
from romcert_solvers.adapters.foam.tokens import Tokens, numbers, stored
from romcert_solvers.adapters.outputs import Component
from romcert_solvers.adapters.watching import shown

TABULATED = {
    "fixedValue": ("value", "uniformFixedValue", "uniformValue"),
    "uniformFixedValue": ("uniformValue", "uniformFixedValue", "uniformValue"),
    "fixedGradient": ("gradient", "uniformFixedGradient", "uniformGradient"),
    "uniformFixedGradient": ("uniformGradient", "uniformFixedGradient", "uniformGradient"),
}
"""For each type of patch: its entry, and the type and the entry that take a table over time."""
PLAIN_TABLE = {"outOfBounds": ("clamp", "warn"), "interpolationScheme": ("linear",)}
"""Straight lines between the rows, and level beyond them. The first is OpenFOAM's default."""


class Setting(Varied):
    """On a `patch` of a `field`, or an `entry` of a `file`."""

    patch: str | None = None
    field: str | None = None
    file: str | None = None
    entry: str | None = None
    component: Component | None = None

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.patch) == bool(self.file) or (self.file and (self.field or not self.entry)):
            raise ValueError("give either a `patch` with its `field`, or a `file` with its `entry`")
        return self

    def column(self, width: int) -> int:
        if width not in (1, 3):
            raise InvalidInput(f"It has {width} numbers, where a scalar or a vector is needed.")
        if (width == 3) != bool(self.component):
            needs = "a vector, and needs a" if width == 3 else "a scalar, and has no"
            raise InvalidInput(f"It is {needs} `component`.")
        return "xyz".index(self.component or "x")


def condition(field: Dictionary, name: str, patches: Mapping[str, Patch]) -> Dictionary:
    """As OpenFOAM finds it: by the patch's name, then by its groups, then by a pattern."""
    if name not in patches:
        raise InvalidInput(f"The mesh has no patch {name[:80]!r}. It has: {listed([*patches])}.")
    conditions = field.table("boundaryField")
    groups = (key for key in reversed(conditions) if key in patches[name].groups)
    return conditions.table(name if name in conditions else next(groups, name))


@dataclass(frozen=True, eq=False)
class Boundary:
    """A patch's value that is the same on all its faces, as the case has it over time."""

    patch: str
    type: str
    entry: str
    times: Vector
    values: Matrix

    @classmethod
    def of(cls, table: Dictionary, patch: str, entry: str | None, case: Path) -> "Boundary":
        kind = table.word("type")
        if entry is None and kind not in TABULATED:
            raise InvalidInput(
                f"The patch has the type {kind}, not one of {listed([*TABULATED])}. "
                "If one of its entries takes a table over time, name that `entry`."
            )
        own, kind, new = TABULATED.get(kind, (entry or "", kind, entry or ""))
        if entry not in (None, own):
            raise InvalidInput(f"Of this patch only the entry {own} can vary.")
        if f"{own}Coeffs" in table:  # OpenFOAM would prefer it to the table of a call
            raise InvalidInput(
                f"{table.name} has {own}Coeffs, which romcert does not support. "
                f"Give a constant or a table for {own}."
            )
        return cls(patch, kind, new, *_over_time(table, own, case))

    def at(self, times: Vector) -> Matrix:
        return np.column_stack([np.interp(times, self.times, each) for each in self.values.T])

    def text(self, table: Dictionary, times: Vector, values: Matrix) -> str:
        """The patch's `table`, with these values."""
        form = "({!r} {!r})" if values.shape[1] == 1 else "({!r} ({!r} {!r} {!r}))"
        rows = (form.format(*row) for row in np.column_stack([times, values]).tolist())
        changed = Dictionary(table.name)
        changed.update(table, type=Entry([self.type]))
        if table.word("type") == "fixedValue":  # the solver starts from this, not from the table
            first = " ".join(map(repr, values[0].tolist()))
            changed["value"] = Entry(["uniform", first if values.shape[1] == 1 else f"({first})"])
        changed[self.entry] = Entry(["\n".join(["table (", *rows, ")"])])
        return f"boundaryField {{ {self.patch} {changed.text()} }}\n"


def _over_time(table: Dictionary, key: str, case: Path) -> tuple[Vector, Matrix]:
    words = _function(table, key, case)
    if words[0] == "table" and words.count("(") > 1:
        cells = numbers(bare(words[words.index("(") :]))
        width = 4 if words[-3:] == [")"] * 3 else 2
        if len(cells) and not len(cells) % width:
            return cells[::width], cells.reshape(-1, width)[:, 1:]
    if words[0] == "nonuniform":
        raise InvalidInput(f"{table.name} varies from face to face, so it is no single value.")
    value = bare(words[words[0] in ("uniform", "constant") :])
    if not value or not re.match(r"[-+.\d]", value[0]):
        raise InvalidInput(
            f"{table.name} has {' '.join(value or words)[:40]} for {key}. "
            "Give a constant or a table, in plain numbers."
        )
    return np.zeros(1), numbers(value)[None]


def _function(table: Dictionary, key: str, case: Path) -> list[str]:
    """Its words, as if it were written on one line."""
    nested = table.table(key)
    for options, (option, plain) in product((table, nested), PLAIN_TABLE.items()):
        if (word := options.word(option, plain[0])) not in plain:
            raise InvalidInput(
                f"{options.name} has {option} {word[:40]}, which romcert does not support."
            )
    words, options = ([nested.word("type")], nested) if nested else (table.words(key), table)
    if words in (["table"], ["tableFile"]) and "file" in options:
        rows = Tokens(case / expanded(options.word("file"), case))
        return ["table", *iter(rows.next, "")]
    if words in (["table"], ["constant"]) and nested:
        return words + nested.words("values" if words == ["table"] else "value")
    return words


def set_entry(case: Path, path: Path, setting: Setting, value: float) -> None:
    """Where the entry stands, so that macros of it follow."""
    file = FoamFile(path, case)
    table, (*parents, key) = file.read(), (setting.entry or "").split("/")
    for parent in parents:
        table = table.table(parent)
    if not isinstance(entry := table.get(key), Entry) or not entry.words:
        raise InvalidInput(f"{table.name} has no entry {key[:80]!r}. It has: {listed([*table])}.")
    if entry.span is None:
        raise InvalidInput(f"{table.name} gets {key} by an include or a macro. Name its source.")
    # The number comes last, after any name and dimensions.
    words, width = list(entry.words), 3 if entry.words[-1] == ")" else 1
    first = len(words) - (4 if width == 3 else 1)
    if "table" in words or (width == 3 and words[first - 1 : first] != ["("]):
        raise InvalidInput(f"{key} of {table.name} is neither a number nor a vector.")
    numbers(words[first : first + width])
    words[first + setting.column(width)] = repr(float(value))
    text, (start, end) = file.tokens.text, entry.span
    rewrite(case, path, "".join([text[:start], " ".join(words), text[end:]]))


def rewrite(case: Path, path: Path, text: str) -> None:
    stored(path).unlink()  # it may be compressed, or a link to the user's own
    path.write_bytes(shown(str(path.relative_to(case)), text).encode("latin-1"))
