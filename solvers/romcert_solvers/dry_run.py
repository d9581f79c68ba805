"""Show one call of a solver, so that a new wrapping can be checked by eye."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from romcert.arrays import Indices, Vector
from romcert.digits import interval
from romcert.errors import SolverError
from romcert.solver import Solver
from romcert.wire.info import SolverInfo
from romcert_solvers.adapters.watching import watcher

LONGEST_FILE = 120
"""Lines to show of each rendered file."""
LONGEST_TABLE = 6
"""Lines to show of a run that holds only numbers. A mesh would hide the cards around it."""
NUMBERS_ONLY = re.compile(r"[\d\s,.()eEdD+-]*")
LONGEST_LINE = 200
"""Characters to show. A whole field may be written on one line."""
RUN_STEPS = 2
"""Of a solver that cannot take a step on its own: enough to show a template's loop."""


@dataclass
class Onlooker:
    show: Callable[[str], None]
    numberings: dict[str, dict[str, Indices]] = field(default_factory=dict)

    def file(self, name: str, text: str) -> None:
        cut, lines = (line[:LONGEST_LINE] for line in text.splitlines()), list[str]()
        for table, run in groupby(cut, lambda line: bool(NUMBERS_ONLY.fullmatch(line))):
            rows = [*run]
            lines += _ends(rows, LONGEST_TABLE) if table else rows
        self.show("\n".join([f"--- {name}", *_ends(lines, LONGEST_FILE)]))

    def ids(self, field: str, where: str, ids: Indices) -> None:
        self.numberings.setdefault(field, {})[where] = ids

    def require_same_ids(self) -> None:
        for name, found in self.numberings.items():
            for (first, ours), (second, theirs) in pairwise(found.items()):
                if len(ours) == len(theirs) and (differs := ours != theirs).any():
                    row = differs.argmax()
                    raise SolverError(
                        f"The ids of {name!r} differ: row {row + 1} has {ours[row]} in {first}, "
                        f"but {theirs[row]} in {second}. Give the field its `ids`, write them by "
                        "{id}, and read them by `id_column`."
                    )


def dry_run(solver: Solver, show: Callable[[str], None]) -> None:
    info = solver.info
    state = np.zeros(info.state_size) if info.initial_state is None else info.initial_state
    values = {name: (low + high) / 2 for name, (low, high) in info.parameters.items()}
    inputs = _inputs(info)
    call = "One step from the initial state" if info.restarts else f"A run of {RUN_STEPS} steps"
    call = "One solve, with" if info.steady else f"{call}, with the inputs {inputs.tolist()} and"
    show(f"{call} parameters {values}.")
    watcher.set(onlooker := Onlooker(show))
    started = time.perf_counter()
    try:
        if info.steady:
            (answer,) = solver.solve([values])
        elif info.restarts:
            (answer,) = solver.step(state[None], inputs[None], values)
        else:
            start, *_, answer = solver.run(np.tile(inputs, (RUN_STEPS, 1)), values)
            show("\n".join(["--- its start", *_summary(info, start)]))
    finally:
        watcher.set(None)
    seconds = time.perf_counter() - started
    show("\n".join([f"--- the state read back, after {seconds:.3g} s", *_summary(info, answer)]))
    if facts := list(_facts(info, answer)):
        show("\n".join(["--- what jobs are told", *facts]))
    onlooker.require_same_ids()


def _ends(lines: list[str], most: int) -> list[str]:
    half, more = most // 2, len(lines) - most
    return [*lines[:half], f"... {more} more lines ...", *lines[-half:]] if more > 1 else lines


def _inputs(info: SolverInfo) -> Vector:
    if info.own_inputs is not None and len(info.own_inputs):
        return np.asarray(info.own_inputs[0])
    return np.mean(info.input_range, axis=1) if info.input_range else np.ones(info.input_size)


def _facts(info: SolverInfo, state: Vector) -> Iterator[str]:
    if info.mesh:
        yield f"mesh: {len(info.mesh.points):,} nodes, {info.mesh.cell_count:,} cells"
    if info.horizon:
        yield f"horizon: {info.horizon} steps of {info.dt:g} {info.units.get('time', '')}".strip()
    for index, label in enumerate(info.input_names[:LONGEST_FILE]):
        text = f"input {label}"
        if info.input_range:
            text += f" in {interval(*info.input_range[index])}"
        if info.own_inputs is not None and len(own := info.own_inputs[:, index]):
            text += f": the deck's own load is in [{own.min():g}, {own.max():g}]"
        yield text
    for name, ends in info.parameters.items():
        yield f"parameter {name} in {interval(*ends)} {info.units.get(name, '')}".strip()
    if info.outputs is not None:
        for label, row in zip(info.output_names[:LONGEST_FILE], info.outputs, strict=False):
            yield f"output {label}: now {row @ state:g}"


def _summary(info: SolverInfo, state: Vector) -> Iterator[str]:
    fields = {each.name: each.size for each in info.fields} or {"state": info.state_size}
    for name, part in zip(fields, np.split(state, np.cumsum([*fields.values()])), strict=False):
        entries = np.array2string(part, threshold=8, max_line_width=200)
        yield f"{name}: {len(part)} values from {part.min():g} to {part.max():g}: {entries}"
