"""The files of a case that change from call to call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert_solvers.adapters.decks import from_time_zero
from romcert_solvers.adapters.foam.dictionary import FoamFile
from romcert_solvers.adapters.foam.polymesh import Patch
from romcert_solvers.adapters.foam.tokens import stored
from romcert_solvers.adapters.openfoam.fields import Start
from romcert_solvers.adapters.openfoam.settings import (
    Boundary,
    Setting,
    condition,
    rewrite,
    set_entry,
)
from romcert_solvers.adapters.outputs import about

READ_ONCE = ("controlDict", "blockMeshDict", "snappyHexMeshDict", "setFieldsDict", "topoSetDict")
"""Files on which the time, the mesh or the start depends. A call cannot change those."""


@dataclass(frozen=True)
class Driven:
    boundary: Boundary
    columns: dict[int, int | str] = field(default_factory=dict)
    """For each component that varies, its input's place or its parameter's name."""


class Loads:
    """Where in the case each input and parameter goes."""

    def __init__(
        self,
        inputs: Mapping[str, Setting],
        parameters: Mapping[str, Setting],
        start: Start,
        state: list[str],
        patches: Mapping[str, Patch],
    ) -> None:
        self._start, self._state, self._patches = start, state, patches
        self._driven: dict[tuple[str, str], Driven] = {}
        self._entries: dict[str, Setting] = {}
        self._inputs = []
        for index, (name, each) in enumerate(inputs.items()):
            with about(f"The input {name!r}"):
                self._inputs.append(self._drive(each, index))
        for name, each in parameters.items():
            with about(f"The parameter {name!r}"):
                if each.patch:
                    self._drive(each, name)
                else:
                    self._entries[name] = self._checked(each)

    def replaced(self, name: str) -> set[str]:
        """The patches of this field on which nothing of the case's own changes in time."""
        return {
            patch
            for (owner, patch), each in self._driven.items()
            if owner == name and each.boundary.type.startswith("uniformFixed")
        }

    def own_inputs(self, times: Vector) -> Matrix:
        columns = [boundary.at(times)[:, column] for boundary, column in self._inputs]
        return np.reshape(columns, (-1, len(times))).T

    def set_entries(self, case: Path, values: Parameters) -> None:
        for name, each in self._entries.items():
            with about(f"The parameter {name!r}"):
                set_entry(case, case / (each.file or ""), each, values[name])

    def write(self, first: Path, times: Vector, inputs: Matrix, values: Parameters) -> None:
        """An implicit step reads a patch at its end."""
        self.set_entries(case := first.parent, values)
        for (name, patch), each in self._driven.items():
            rows = each.boundary.at(times)
            for column, source in each.columns.items():
                if isinstance(source, str):
                    rows[:, column] = values[source]
                else:
                    rows[:, column] = from_time_zero(rows[:2, column], inputs[:, source])
            file = FoamFile(first / name)
            added = each.boundary.text(condition(file.read(), patch, self._patches), times, rows)
            rewrite(case, first / name, f"{file.tokens.text}\n{added}")

    def _drive(self, setting: Setting, source: int | str) -> tuple[Boundary, int]:
        if setting.patch is None:
            raise InvalidInput("A file's entry is fixed during a run, so it is a parameter.")
        if setting.field is None and len(self._state) > 1:
            raise InvalidInput(f"Name its `field`, such as {self._state[0]}.")
        name, patch = key = setting.field or self._state[0], setting.patch
        table = condition(self._start.field(name), patch, self._patches)
        boundary = Boundary.of(table, patch, setting.entry, self._start.folder.parent)
        driven = self._driven.setdefault(key, Driven(boundary))
        column = setting.column(boundary.values.shape[1])
        if column in driven.columns or driven.boundary.entry != boundary.entry:
            raise InvalidInput(f"Another input or parameter sets {name} on {patch} already.")
        driven.columns[column] = source
        return boundary, column

    def _checked(self, setting: Setting) -> Setting:
        case, file = self._start.folder.parent, Path(setting.file or "")
        if file.name in READ_ONCE or "polyMesh" in file.parts:
            raise InvalidInput(f"The numbers of {file.name} cannot vary.")
        path = case / file
        if not path.parent.resolve().is_relative_to(case.resolve()) or not stored(path).is_file():
            raise InvalidInput(
                f"The case's copy has no {file}. It has system, constant, "
                f"{self._start.folder.name} and the `run.files`."
            )
        place = setting.file, setting.entry, setting.component
        if any(place == (each.file, each.entry, each.component) for each in self._entries.values()):
            raise InvalidInput("Another parameter sets this entry already.")
        return setting
