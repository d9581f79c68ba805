"""A job file: the options of `learn` in TOML, with file names in place of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.columns import Named
from romcert.files.matrices import read_matrix
from romcert.files.options import read_signals
from romcert.files.runs import RunReader
from romcert.files.sources import Source
from romcert.files.toml import read_toml
from romcert.initial_states import is_amount, read_states, uniform
from romcert.processes import printable
from romcert.schema import Record
from romcert.spec import JobSpec
from romcert.system import System, named
from romcert.wire.info import SolverInfo


class JobFile(Record):
    """The keys that are not options of the job. `solver` is a URL, a list of them, or an id."""

    model_config = ConfigDict(extra="allow")

    solver: str | list[str] | None = None
    output: str | None = None
    input_size: int | None = Field(None, ge=0, le=limits.INPUT_SIZE)
    """Of a job with no solver. Default: the number of `input_names`, or 1."""

    @classmethod
    def read(cls, path: Path) -> Self:
        if "kind" in (table := read_toml(path)):
            raise InvalidInput(
                f"{path} is a worker file: serve it with `romcert worker`. This command takes a "
                "job file, which `romcert init job` writes."
            )
        return cls.parsed(table, f"job file {path}")

    @property
    def urls(self) -> list[str]:
        """Of its workers. There are none if it names the solver by its id."""
        listed = [self.solver] if isinstance(self.solver, str) else self.solver or []
        return [each for each in listed if not each.isalnum()]

    def target(self, path: Path) -> Path:
        """The file that its model goes to. `path` is the job file's own."""
        return path.parent / self.output if self.output else path.with_suffix(".npz")

    def spec(self, folder: Path, info: SolverInfo | None) -> JobSpec:
        """With its files read. It prints how any table was converted or resampled."""
        options = dict(self.model_extra or {})
        system = self._system(options, info)
        if "snapshots" in options:
            known = info or self.input_size is not None or options.get("input_names")
            reader = RunReader(folder, system.inputs if known else None, system.time.unit)
            runs = JobSpec.of({"snapshots": reader.runs(options["snapshots"])})
            options["snapshots"] = runs.snapshots
            system = replace(system, dt=system.dt or runs.system(None).dt)
        files = _Files(folder, system, info.fields if info else ())
        spec = JobSpec.of({name: files.option(name, value) for name, value in options.items()})
        return spec.in_numbers(info)

    def _system(self, options: dict[str, Any], info: SolverInfo | None) -> System:
        """What its tables must fit."""
        early = JobSpec.of({name: options[name] for name in options.keys() & {"dt", "input_names"}})
        system = early.in_numbers(info).system(info)
        if info is None:
            count = len(system.inputs) or 1 if self.input_size is None else self.input_size
            return replace(system, inputs=named(early.input_names, count, "input"))
        if self.input_size is not None:
            raise InvalidInput("Only a job with no solver states its `input_size`.")
        return system


@dataclass(frozen=True)
class _Files:
    folder: Path
    system: System
    fields: Sequence[Named]

    def option(self, name: str, value: Any) -> Any:
        if name in ("inputs", "validation", "calibration"):
            entries = value if isinstance(value, list) else [value]
            return [each for entry in entries for each in self._runs(entry)]
        arrays = ("initial_state", "basis", "outputs", "norm", "observed")
        return self._array(name, value) if name in arrays and value != "fields" else value

    def _runs(self, entry: Any) -> list[Any]:
        if (source := Source.of(entry)) is None:
            return [self._parts(entry)]
        runs: list[Any] = []
        for path in source.paths(self.folder):
            signal = read_signals(path, self.system, source.columns, source.name, hold=source.hold)
            runs.extend(signal.values if signal.values.ndim == 3 else [signal.values])
            if signal.note:
                print(printable(signal.note))
        return runs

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
        if name == "parameters" or (source := Source.of(value)) is None:
            return value
        if source.columns or source.hold:
            raise InvalidInput(f"`columns` and `hold` are for signals, and not for {name}.")
        path = self.folder / source.file
        if name == "initial_state" and isinstance(value, str) and is_amount(value, self.folder):
            return uniform(value, self.fields)
        if name in ("norm", "outputs") and not is_table(path):
            matrix = read_matrix(path, source.name)
            if 1 not in matrix.shape:
                return matrix
        if name == "initial_state":
            found = read_states(path, self.fields, source.name)
        else:
            found = read_array(path, source.name, sized=name not in ("outputs", "observed"))
        return found.ravel() if name != "basis" and 1 in found.shape else found
