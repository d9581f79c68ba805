"""A job file: the options of `learn` in TOML, with file names in place of arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.matrices import read_matrix
from romcert.files.options import read_inputs
from romcert.files.toml import read_toml
from romcert.schema import Record
from romcert.spec import JobSpec
from romcert.system import Quantity, named
from romcert.wire.info import SolverInfo


class JobFile(Record):
    """The keys that are not options of the job. `solver` is a URL, a list of them, or an id."""

    model_config = ConfigDict(extra="allow")

    solver: str | list[str] | None = None
    output: str | None = None
    input_size: int | None = Field(None, ge=0, le=limits.INPUT_SIZE)
    """Of a job with no solver. Default: the number of `input_names`, or 1."""

    @classmethod
    def read(cls, path: Path) -> "JobFile":
        return cls.parsed(read_toml(path), f"job file {path}")

    def spec(self, folder: Path, info: SolverInfo | None) -> JobSpec:
        options = self.model_extra or {}
        early = JobSpec.of({name: options[name] for name in options.keys() & {"dt", "input_names"}})
        if info is None:
            size = len(early.input_names) or 1 if self.input_size is None else self.input_size
            files = _Files(folder, named(early.input_names, size, "input"), early.dt or 1)
        elif self.input_size is None:
            names = early.input_names or info.input_names
            files = _Files(folder, named(names, info.input_size, "input"), info.dt)
        else:
            raise InvalidInput("Only a job with no solver states its `input_size`.")
        return JobSpec.of({name: files.option(name, value) for name, value in options.items()})


class _Source(Record):
    """`{file = "x.mat", name = "V"}`, or `{file = "x.csv", columns = ["flux"]}`."""

    file: str
    name: str | None = None
    columns: list[str] = []


@dataclass(frozen=True)
class _Files:
    folder: Path
    inputs: tuple[Quantity, ...]
    dt: float

    def option(self, name: str, value: Any) -> Any:
        if name in ("inputs", "validation", "calibration", "snapshots"):
            entries = value if isinstance(value, list) else [value]
            read = self._snapshots if name == "snapshots" else self._runs
            return [each for entry in entries for each in read(entry)]
        arrays = ("initial_state", "basis", "outputs", "norm", "observed")
        return self._array(name, value) if name in arrays and value != "fields" else value

    def _runs(self, entry: Any) -> list[Any]:
        if (source := _source(entry)) is None:
            return [self._parts(entry)]
        pattern = any(mark in source.file for mark in "*?") and not Path(source.file).is_absolute()
        paths = sorted(self.folder.glob(source.file)) if pattern else [self.folder / source.file]
        if not paths:
            raise InvalidInput(f"No file in {self.folder} matches {source.file!r}.")
        found = (
            read_inputs(path, self.inputs, self.dt, source.columns, source.name) for path in paths
        )
        return [each for signals in found for each in (signals if signals.ndim == 3 else [signals])]

    def _snapshots(self, entry: Any) -> list[Any]:
        return [self._parts(entry if _source(entry) is None else {"states": entry})]

    def _parts(self, run: Any) -> Any:
        if not isinstance(run, dict) or "kind" in run:
            return run
        parts = {key: self._array(key, value) for key, value in run.items() if key != "inputs"}
        if "inputs" in run:
            signals = self._runs(run["inputs"])
            if len(signals) != 1:
                raise InvalidInput("A run with its own state or parameters takes one signal.")
            parts["inputs"] = signals[0]
        return parts

    def _array(self, name: str, value: Any) -> Any:
        if name == "parameters" or (source := _source(value)) is None:
            return value
        path = self.folder / source.file
        sparse = name in ("norm", "outputs") and not is_table(path)
        found = read_matrix(path, source.name) if sparse else read_array(path, source.name)
        if name in ("basis", "states") or 1 not in found.shape:
            return found
        return read_array(path, source.name).ravel()


def _source(value: Any) -> _Source | None:
    if isinstance(value, str):
        return _Source(file=value)
    if isinstance(value, dict) and "file" in value:
        return _Source.parsed(value, "file entry")
    return None
