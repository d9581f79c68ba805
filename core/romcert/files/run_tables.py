"""A stored run in a table: which columns are its times, its inputs and its states."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from romcert.errors import InvalidInput
from romcert.files.signal_tables import (
    Named,
    column_headed,
    column_labels,
    column_named,
    names_time,
    numbers_its_rows,
)
from romcert.files.tables import Table, read_table

_MENTIONS_TIME = re.compile(r"time|zeit|elapsed", re.IGNORECASE)


def read_run_table(
    path: Path, part: str, wanted: Sequence[str], inputs: Sequence[Named] | None
) -> dict[str, Any]:
    """This `part` of a run from the `wanted` columns, or from all that hold nothing else."""
    table = read_table(path)
    try:
        return _parts(table, part, wanted, inputs)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def _parts(
    table: Table, part: str, wanted: Sequence[str], inputs: Sequence[Named] | None
) -> dict[str, Any]:
    labels, values = column_labels(table), table.values
    chosen = [column_named(name, labels) for name in wanted]
    clocks = [column for column in _clocks(table, labels) if column not in chosen]
    counter = [0] * numbers_its_rows(table, labels)
    rest = [column for column in range(len(labels)) if column not in clocks + counter]
    if part == "times":
        return {part: values[:, chosen or clocks[:1] or rest]}
    headed = [] if part == "inputs" and chosen else [column_headed(u, labels) for u in inputs or ()]
    driving = [column for column in headed if column is not None]
    if 0 < len(driving) < len(headed) and part == "states":
        raise InvalidInput("some of the inputs head a column, but not all of them.")
    if part != "inputs":
        chosen = chosen or [column for column in rest if column not in driving]
    elif inputs is not None and not chosen:
        if not clocks and len(rest) == len(inputs) + 1 and rest[0] not in driving:
            clocks = [rest.pop(0)]
        chosen = _in_order(headed, rest)
    if not (chosen or rest):
        raise InvalidInput(f"it has no column of {part}.")
    found: dict[str, Any] = {part: values[:, chosen or rest]}
    if part == "states":
        found["headings"] = [tuple(labels[column][:1]) for column in chosen or rest]
    if driving and part == "states":
        found["inputs"] = values[:, driving]
    if clocks:
        found |= {"times": _ascending(table, clocks[0]), "time_axis": 0}
    return found


def _clocks(table: Table, labels: list[list[str]]) -> list[int]:
    """The columns of times, with any that only count the steps last."""
    steps = np.diff(table.values, axis=0)

    def is_clock(column: int) -> bool:
        mentioned = any(map(_MENTIONS_TIME.search, labels[column]))
        return any(map(names_time, labels[column])) or (mentioned and steps[:, column].min() > 0)

    found = filter(is_clock, range(len(labels))) if len(steps) else ()
    return sorted(found, key=lambda column: bool((steps[:, column] == 1).all()))


def _in_order(headed: list[int | None], rest: list[int]) -> list[int]:
    """The columns of the inputs: by their names, or else as they come."""
    if None not in headed:
        return [column for column in headed if column is not None]
    if len(rest) == len(headed) and all(a in (None, b) for a, b in zip(headed, rest, strict=True)):
        return rest
    raise InvalidInput(
        f"its {len(rest)} column(s) are not the {len(headed)} input(s) in their order. "
        "Name the ones to use with `columns`."
    )


def _ascending(table: Table, column: int) -> np.typing.NDArray[np.float64]:
    times = table.values[:, column]
    if (stalled := np.diff(times) <= 0).any():
        row = int(stalled.argmax()) + 1
        raise InvalidInput(
            f"column {column + 1} is time, but on line {table.lines[row]} the time {times[row]:g} "
            f"follows {times[row - 1]:g}. Give each run a file of its own, and each time one row."
        )
    return times
