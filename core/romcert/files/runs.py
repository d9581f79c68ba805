"""Stored runs in files: their states, and the times, inputs and derivatives beside them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from romcert.arrays import Floats, Vector, finite
from romcert.errors import InvalidInput
from romcert.files.arrays import dense_variable, is_table
from romcert.files.columns import Named
from romcert.files.headings import names_time
from romcert.files.matrices import read_variables
from romcert.files.run_tables import read_run_table
from romcert.files.snapshots import open_snapshots
from romcert.files.sources import Source

Parts = dict[str, Any]
"""A run, by the keys of `spec.values.Trajectory`."""
USUAL_NAMES = {
    "states": ("states", "snapshots"),
    "inputs": ("inputs", "input"),
    "times": ("times", "ts", "timestamps"),
    "derivatives": ("derivatives", "ddts", "dxdt", "dqdt", "xdot", "qdot"),
}
"""Of variables, in lower case. A bare `u` is as often a field as an input."""


@dataclass(frozen=True)
class RunReader:
    folder: Path
    inputs: Sequence[Named] | None
    """None if the job does not say which there are."""
    time_unit: str = ""
    """The solver's. Without one, times that state their unit become seconds."""

    def runs(self, given: Any) -> Any:
        """The option `snapshots`, with the arrays of each file in the place of its name."""
        if isinstance(given, Mapping) or Source.of(given):
            given = [given]
        if not isinstance(given, list | tuple):
            return given
        return _aligned([run for entry in given for run in self._entry(entry)])

    def _entry(self, entry: Any) -> list[Any]:
        if isinstance(entry, Mapping) and "file" in entry:
            source = {key: entry[key] for key in entry.keys() & Source.model_fields}
            entry = {key: entry[key] for key in entry.keys() - source} | {"states": source}
        elif Source.of(entry):
            entry = {"states": entry}
        if not isinstance(entry, Mapping) or "states" not in entry:
            return [entry]
        runs = self._parts("states", entry["states"])
        for part in ("times", "derivatives", "inputs"):
            if entry.get(part) is None:
                continue
            found = self._parts(part, entry[part])
            if len(found) not in (1, len(runs)):
                raise InvalidInput(f"There are {len(found)} files of {part} for {len(runs)} runs.")
            runs = [_joined(run, found[i % len(found)], part) for i, run in enumerate(runs)]
        return [run | {key: entry[key] for key in entry.keys() - USUAL_NAMES} for run in runs]

    def _parts(self, part: str, value: Any) -> list[Parts]:
        if (source := Source.of(value)) is None:
            return [{part: value}]
        paths = source.paths(self.folder)
        found = [each for path in paths for each in self._read(path, source, part)]
        lone = (
            "times" not in each and "states" in each and _is_vector(each["states"])
            for each in found
        )
        if len(found) > 1 and all(lone):
            raise InvalidInput(
                f"{source.file} holds {len(found)} vectors. If each is one state, stack them as "
                "rows of one array. If each is a run of one number, give its `times`."
            )
        return found

    def _read(self, path: Path, source: Source, part: str) -> list[Parts]:
        if is_table(path):
            return [read_run_table(path, source, part, self.inputs, self.time_unit)]
        if source.columns:
            raise InvalidInput(f"{path} is no table, so it has no named columns.")
        if path.suffix.lower() == ".npy":
            return [{part: open_snapshots(path)}]
        variables = read_variables(path, mapped=part == "states")
        return [
            {part: _stored(variables, path, name)} | _beside(name or "", variables, path, part)
            for name in _names(variables, source.name, part)
        ]


def _stored(variables: dict[str, Any], path: Path, name: str | None) -> Floats:
    """What stays on disk is checked as it is read."""
    found = variables.get(name or "")
    return found if isinstance(found, np.memmap) else dense_variable(variables, path, name)


def _aligned(runs: list[Any]) -> list[Any]:
    """Tables with the same headings get their columns in the order of the first."""
    for run in runs:
        if isinstance(run, dict) and run.pop("converted", False) and "derivatives" in run:
            raise InvalidInput(
                "The times of a stored run were converted, so the unit of its derivatives is "
                "unclear. Give the times in the solver's unit, or in seconds."
            )
    tables = [run for run in runs if isinstance(run, dict) and "headings" in run]
    headings = [run.pop("headings") for run in tables]
    for run, own in zip(tables, headings, strict=True):
        if own != headings[0] and sorted(set(own)) == sorted(headings[0]):
            order = [own.index(each) for each in headings[0]]
            run |= {part: run[part][:, order] for part in run.keys() & {"states", "derivatives"}}
    return runs


def _names(variables: dict[str, Any], wanted: str | None, part: str) -> Sequence[str | None]:
    """The variables that hold this part of a run. None if the file does not tell."""
    if wanted is not None:
        return [name for name in variables if fnmatchcase(name, wanted)] or [wanted]
    if usual := [name for name in variables if _part_named(name) == part]:
        return usual
    others = [name for name in variables if not _part_named(name)]
    tables = [name for name in others if not _is_vector(variables[name])]
    if part == "states" and len(tables) == 1:
        times = (np.size(each) for name, each in variables.items() if _part_named(name) == "times")
        rows = next(times, variables[tables[0]].shape[0])
        # A vector with an entry for each step may be an input, and must not be passed over.
        others = [name for name in others if 0 <= rows - np.size(variables[name]) <= 1] + tables
    return others if len(set(others)) == 1 else [None]


def _beside(name: str, variables: dict[str, Any], path: Path, part: str) -> Parts:
    """The other parts in its own group or, failing that, in one above it."""
    wanted, found = ("times", "inputs", "derivatives") if part == "states" else ("times",), {}
    for other in sorted(variables, key=lambda each: len(_group(each))):
        role = _part_named(other)
        near = other != name and name.startswith(_group(other))
        if near and role and role in wanted and np.size(variables[other]) > 1:
            found[role] = dense_variable(variables, path, other)
    return found


def _group(name: str) -> str:
    return re.sub(r"[^/.]*$", "", name)


def _part_named(name: str) -> str | None:
    own = name.removeprefix(_group(name))
    usual = (part for part, names in USUAL_NAMES.items() if own.lower() in names)
    return "times" if names_time(own) else next(usual, None)


def _is_vector(array: Floats) -> bool:
    return sum(length > 1 for length in np.shape(array)) < 2


def _joined(run: Parts, found: Parts, part: str) -> Parts:
    """With this part from another place, whose own times must agree with the run's."""
    joined = run | {part: found[part]}
    if part == "times" or "times" not in found or (own := np.ravel(found["times"])).size < 2:
        return joined
    if "times" not in run:
        # The inputs of K steps lack the time at which the last one ends.
        ended = len(own) in np.shape(run["states"])
        return joined | {"times": own if ended else np.append(own, 2 * own[-1] - own[-2])}
    if not _same_steps(own, finite(run["times"], "times").ravel()):
        raise InvalidInput(f"The {part} of a stored run are not at the times of its states.")
    return joined


def _same_steps(own: Vector, times: Vector) -> bool:
    """A step may be labelled with its start or its end, to the two decimals that are printed."""
    if not 0 <= len(times) - len(own) <= 1:
        return False
    slack = 0.02 * np.abs(np.diff(times)).min()
    return any(np.allclose(own, t, 0, slack) for t in (times[: len(own)], times[-len(own) :]))
