"""The options that every kind of worker file has."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from romcert import limits
from romcert.files.arrays import read_array
from romcert.schema import Record
from romcert.solver import Solver
from romcert.wire.info import SolverInfo, StateField

INCIDENTAL = {"name", "concurrency", "input_names", "output_names", "units"}
"""Options that change no answer."""


class Adapter(Record):
    """One kind of worker file. An option that is named as a key of `SolverInfo` becomes that."""

    name: str | None = None
    version: str | None = None
    initial_state: float | list[float] | str | None = None
    outputs: list[list[float]] | str | None = None
    input_names: list[str] = []
    output_names: list[str] = []
    units: dict[str, str] = {}
    fields: Sequence[StateField] = []
    parameters: dict[str, tuple[float, float]] = {}
    concurrency: int = Field(1, ge=1, le=1024)

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        """The solver. Paths are relative to `folder`."""
        raise NotImplementedError

    def described(self, folder: Path, size: int, sources: Iterable[Path] = ()) -> dict[str, Any]:
        """Keywords of `FunctionSolver`, for a state of this size.

        A hash of the options and `sources` is no version: a program may read anything else.
        """
        limits.within(limits.STATE_SIZE, size, "The state size")
        info = {key: value for key, value in self if key in SolverInfo.model_fields}
        info |= {
            "state_size": size,
            "fingerprint": None if self.version else self.fingerprint(sources),
        }
        if isinstance(start := self.initial_state, str):
            info["initial_state"] = read_array(folder / start).ravel()
        elif isinstance(start, float):
            info["initial_state"] = np.full(size, start)
        if isinstance(self.outputs, str):
            info["outputs"] = np.atleast_2d(read_array(folder / self.outputs))
        return {key: value for key, value in info.items() if value is not None}

    def fingerprint(self, sources: Iterable[Path]) -> str:
        return digest(sources, self.model_dump_json(exclude=INCIDENTAL))


def digest(sources: Iterable[Path], text: str = "") -> str:
    """A hash of `text`, and of these files and folders."""
    total = hashlib.sha256(text.encode())
    for source in sources:
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file():
                with path.open("rb") as stream:
                    total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]
