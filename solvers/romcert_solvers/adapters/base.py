"""The options that every kind of worker file has."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from romcert import limits
from romcert.files.arrays import read_array
from romcert.schema import Record
from romcert.solver import Solver
from romcert.wire.info import StateField


class Adapter(Record):
    name: str | None = None
    version: str | None = None
    initial_state: float | list[float] | str | None = None
    outputs: list[list[float]] | str | None = None
    parameters: dict[str, tuple[float, float]] = {}
    concurrency: int = Field(1, ge=1, le=1024)

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        """The solver. Paths are relative to `folder`."""
        raise NotImplementedError

    def described(self, folder: Path, size: int, sources: Iterable[Path] = ()) -> dict[str, Any]:
        """Keywords of `SolverInfo`.

        A hash of the options and `sources` is no version: a program may read anything else.
        """
        limits.within(limits.STATE_SIZE, size, "The state size")
        start: Any = self.initial_state
        if isinstance(start, str):
            start = read_array(folder / start).ravel()
        outputs: Any = self.outputs
        if isinstance(outputs, str):
            outputs = np.atleast_2d(read_array(folder / outputs))
        known = {
            "name": self.name,
            "version": self.version,
            "fingerprint": None if self.version else self.fingerprint(sources),
            "initial_state": np.full(size, start) if isinstance(start, float) else start,
            "outputs": outputs,
            "parameters": self.parameters,
            "concurrency": self.concurrency,
        }
        return {name: value for name, value in known.items() if value is not None}

    def fingerprint(self, sources: Iterable[Path]) -> str:
        return digest(sources, self.model_dump_json(exclude={"name", "concurrency"}))


def digest(sources: Iterable[Path], text: str = "") -> str:
    """A hash of `text`, and of these files and folders."""
    total = hashlib.sha256(text.encode())
    for source in sources:
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file():
                with path.open("rb") as stream:
                    total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]


class Sized(Adapter):
    """An adapter that cannot find its sizes by itself."""

    state_size: int = Field(ge=1)
    input_size: int = Field(ge=0)
    dt: PositiveFloat
    fields: list[StateField] = []

    def sized(self, folder: Path, sources: Iterable[Path] = ()) -> dict[str, Any]:
        sizes = self.model_dump(include={"state_size", "input_size", "dt", "fields"})
        return sizes | self.described(folder, self.state_size, sources)
