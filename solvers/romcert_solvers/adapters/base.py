"""The options that every kind of worker file has."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Discriminator, Field, Tag

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.arrays import read_array
from romcert.files.atomic import reading
from romcert.initial_states import read_state
from romcert.schema import Record
from romcert.solver import Solver
from romcert.wire.info import Id, SolverInfo, StateField
from romcert_solvers.adapters.mesh_files import read_mesh
from romcert_solvers.adapters.outputs import Output, announced

INCIDENTAL = {"name", "concurrency", "input_names", "output_names", "units", "mesh"}
"""Options that change no answer."""
Outputs = Annotated[
    Annotated[dict[str, Output], Tag("table")] | Annotated[list[list[float]] | str, Tag("matrix")],
    Discriminator(lambda value: "table" if isinstance(value, dict) else "matrix"),
]


class Kind(Record):
    """One kind of worker file."""

    name: str | None = None
    version: str | None = None
    units: dict[str, str] = {}
    concurrency: int = Field(1, ge=1, le=1024)

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        """The solver. Paths are relative to `folder`."""
        raise NotImplementedError

    def identity(self, sources: Iterable[Path]) -> dict[str, Any]:
        """A hash of the options and `sources` is no version: a program may read anything else."""
        known = {"name": self.name, "version": self.version, "concurrency": self.concurrency}
        known["fingerprint"] = None if self.version else self.fingerprint(sources)
        return {key: value for key, value in known.items() if value is not None}

    def fingerprint(self, sources: Iterable[Path]) -> str:
        return digest(sources, self.model_dump_json(exclude=INCIDENTAL))


class ListedField(StateField):
    ids: tuple[Id, ...] | str | None = None  # type: ignore[assignment]  # or their file

    def resolved(self, folder: Path) -> StateField:
        own = {name: getattr(self, name) for name in StateField.model_fields}
        if isinstance(self.ids, str):
            own["ids"] = _read_ids(folder / self.ids)
        return StateField.model_validate(own)


class Adapter(Kind):
    """A kind whose file describes the state. A key of `SolverInfo` among its options is that."""

    initial_state: float | list[float] | str | None = None
    outputs: Outputs | None = None
    input_names: list[str] = []
    output_names: list[str] = []
    fields: Sequence[ListedField] = []
    mesh: str | None = None
    parameters: dict[str, tuple[float, float]] = {}

    def described(self, folder: Path, size: int, sources: Iterable[Path] = ()) -> dict[str, Any]:
        """Keywords of `FunctionSolver`, for a state of this size."""
        limits.within(limits.STATE_SIZE, size, "The state size")
        info = {key: value for key, value in self if key in SolverInfo.model_fields}
        fields = [each.resolved(folder) for each in self.fields]
        lists = [folder / each.ids for each in self.fields if isinstance(each.ids, str)]
        info |= self.identity([*sources, *lists]) | {"state_size": size, "fields": fields}
        if self.mesh:
            info["mesh"] = read_mesh(folder / self.mesh)
        start = self.initial_state
        state = read_state(start, fields, folder) if isinstance(start, str) else start
        info["initial_state"] = np.full(size, state) if isinstance(state, float) else state
        if isinstance(self.outputs, str):
            info["outputs"] = np.atleast_2d(read_array(folder / self.outputs))
        elif isinstance(self.outputs, dict):
            if self.output_names:
                raise InvalidInput("The table `outputs` names them, so leave out `output_names`.")
            whole = fields or [StateField(name="state", size=size)]
            # The solver's info refuses fields that do not fit, but it comes later.
            SolverInfo.parsed(
                {"state_size": size, "fields": whole, "input_size": 0, "mesh": info.get("mesh")},
                "solver",
            )
            info |= {"outputs": None} | announced(self.outputs, whole)
        return {key: value for key, value in info.items() if value is not None}


def _read_ids(path: Path) -> list[int]:
    """Any number of them on a line. Lines of text, such as `*NSET, NSET=TOP`, are passed over."""
    with reading(path):
        lines = (
            path.read_text(encoding="utf-8-sig", errors="replace").replace('"', " ").splitlines()
        )
    rows = (line for line in lines if re.match(r"[\s,;]*[-+.\d]", line))
    words = re.findall(r"[^\s,;]+", " ".join(rows))
    for word in (each for each in words if not re.fullmatch(r"[0-9]{1,15}(\.0*)?", each)):
        raise InvalidInput(f"{path} holds {word[:40]!r}, but an id is a whole number.")
    return [int(float(word)) for word in words]


def digest(sources: Iterable[Path], text: str = "") -> str:
    """A hash of `text`, and of these files and folders."""
    total = hashlib.sha256(text.encode())
    for source in sources:
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file():
                with path.open("rb") as stream:
                    total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]
