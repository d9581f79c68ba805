"""The fields that a case starts from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from romcert.arrays import Vector
from romcert.errors import InvalidInput
from romcert_solvers.adapters.decks import listed
from romcert_solvers.adapters.foam.dictionary import Dictionary, FoamFile, read_dictionary
from romcert_solvers.adapters.foam.tokens import numbers
from romcert_solvers.adapters.outputs import about

COMPONENTS = {"volScalarField": 1, "volVectorField": 3}
BASE_UNITS = ("kg", "m", "s", "K", "mol", "A", "cd")


@dataclass(frozen=True)
class Start:
    """The folder of the first time, within a copy of the case."""

    folder: Path

    @cached_property
    def names(self) -> list[str]:
        """Of its scalar and vector fields on cells."""
        found = []
        for path in sorted(each for each in self.folder.iterdir() if each.is_file()):
            name, file = path.name.removesuffix(".gz"), FoamFile(path)
            spare = name.startswith(".") or name.endswith((".orig", ".bak", "~"))
            if "FoamFile" in file.tokens.text and not spare:
                found += [name] * (file.header().word("class", "") in COMPONENTS)
        return list(dict.fromkeys(found))

    def field(self, name: str) -> Dictionary:
        if name not in self.names:
            raise InvalidInput(
                f"The case starts with no scalar or vector field {name[:80]!r} on its cells. "
                f"It has: {listed(self.names)}."
            )
        return read_dictionary(self.folder / name)


def components(field: Dictionary) -> int:
    return COMPONENTS.get(field.table("FoamFile").word("class"), 0)


def cell_values(field: Dictionary, cells: int) -> Vector:
    with about(f"The internalField of {field.name}"):
        rows = field.rows("internalField", cells)
    if rows.shape != (cells, components(field)):
        raise InvalidInput(f"{field.name} has {rows.size} numbers for {cells} cells.")
    if not np.isfinite(rows).all():
        raise InvalidInput(f"{field.name} holds NaN or an infinite value.")
    return rows.ravel()


def unit(field: Dictionary) -> str:
    words = field.words("dimensions")[1:-1]
    try:
        powers = dict(zip(BASE_UNITS, numbers(words).tolist(), strict=False))
    except InvalidInput:
        return " ".join(words)
    above, below = (
        " ".join(name + f"{abs(n):g}" * (abs(n) != 1) for name, n in powers.items() if sign * n > 0)
        for sign in (1, -1)
    )
    text = f"{above or 1}/{f'({below})' if ' ' in below else below}" if below else above
    return "Pa" if text == "kg/(m s2)" else text
