"""Which columns of a table are inputs or parameters, and whether its times fit the solver."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Protocol

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.tables import Table, read_table

# A bare capital T is a temperature.
_TIME = re.compile(
    r"(t|(?i:time|timestamp|zeit|temps|tiempo|tempo|seconds))\s*([\[(/].*)?"
    r"|(?i:(t|time|zeit)[\s_\[(/]+(in )?(s|sec|seconds|ms|us|min|h)[\])]?)"
)
_COUNTER = re.compile(r"|k|step|index|row|sample", re.IGNORECASE)


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str: ...


def read_signal(
    path: Path, input_size: int, dt: float, columns: Sequence[str] = (), names: Sequence[Named] = ()
) -> Matrix:
    """The (K, p) signal in a table.

    That is the chosen `columns`, or those headed by the inputs' `names`, or else all but time and
    row numbers.
    """
    table = read_table(path)
    try:
        return table.values[:, _input_columns(table, input_size, dt, columns, names)]
    except InvalidInput as error:
        commas = " If its commas mark decimals, end each line with a semicolon."
        raise InvalidInput(f"{path}: {error}{commas * table.maybe_decimal_commas}") from None


def read_sets(path: Path, parameters: Sequence[Named], columns: Sequence[str] = ()) -> Matrix:
    """One row for each set of parameters: the chosen `columns`, or those headed by their names."""
    table = read_table(path)
    labels, names = column_labels(table), ", ".join(each.name for each in parameters)
    try:
        if columns and len(columns) != len(parameters):
            raise InvalidInput(f"name one column for each of {names}, in that order.")
        headed = [] if columns else [column_headed(each, labels) for each in parameters]
        found = [
            column_named(wanted, labels) if column is None else column
            for wanted, column in zip_longest(columns or [each.name for each in parameters], headed)
        ]
        if len(set(found)) < len(found):
            raise InvalidInput(f"each of {names} needs a column of its own.")
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    return table.values[:, found]


def names_time(label: str) -> bool:
    return bool(_TIME.fullmatch(label))


def require_times(times: Vector, dt: float, name: str) -> None:
    if len(times) > 1 and (row := _first_mismatch(times, dt)) is not None:
        raise InvalidInput(f"{name} is time, but its entry {row} is {times[row]:g}. {_remedy(dt)}")


def _remedy(dt: float) -> str:
    return f"Times must count from 0 in steps of dt = {dt:g}: resample the signal."


def column_labels(table: Table) -> list[list[str]]:
    """The texts above each column, nearest first."""
    width = table.values.shape[1]
    # Of the lines above the numbers, those with a cell for each column are headers.
    headers = [cells for cells in table.headings if len(cells) == width]
    labels = [[cells[column] for cells in headers] for column in range(width)]
    if not headers and table.headings:  # "time (s)  heat flux", split at its spaces
        labels[0] = table.headings[0][:1] * (len(table.headings[0]) > width)
    return labels


def numbers_its_rows(table: Table, labels: list[list[str]]) -> bool:
    """Whether the first column is headed as a counter, and counts."""
    headed = labels[0] and _COUNTER.fullmatch(labels[0][-1])
    return bool(headed) and _first_mismatch(table.values[:, 0], 1.0) is None


def _input_columns(
    table: Table, input_size: int, dt: float, wanted: Sequence[str], names: Sequence[Named]
) -> list[int]:
    rows, width = table.values.shape
    labels = column_labels(table)
    times = [i for i in range(width) if any(map(names_time, labels[i]))]
    inputs = [i for i in range(width) if i not in times]
    if len(inputs) > input_size and 0 in inputs and numbers_its_rows(table, labels):
        inputs.remove(0)
    headed = [] if wanted else [column_headed(each, labels) for each in names]
    if not times and len(inputs) == input_size + 1 and not wanted and inputs[0] not in headed:
        times = [inputs.pop(0)]
    if wanted:
        inputs = [column_named(name, labels) for name in wanted]
    elif headed and None not in headed:
        inputs = [column for column in headed if column is not None]
    elif any(found not in (None, taken) for found, taken in zip(headed, inputs, strict=False)):
        raise InvalidInput(
            f"no single column is headed {names[headed.index(None)].name!r}, and the others are "
            "not in the order of the inputs. Name the ones to use with `columns`."
        )

    for column in times:
        _check_times(table, column, dt, named=any(map(names_time, labels[column])))
    if len(inputs) != input_size:
        hint = " Name the ones to use with `columns`." if len(inputs) > input_size else ""
        hint = " It needs one row for each time step." if rows == input_size < width else hint
        besides = " besides time" if times else ""
        raise InvalidInput(
            f"it has {len(inputs)} column(s){besides}, but there are {input_size} input(s).{hint}"
        )
    unnamed = not labels[-1] and not times and width > 1 and rows > 2
    if unnamed and _first_mismatch(table.values[:, 0], dt) is None:
        raise InvalidInput(
            "column 1 looks like time, which leaves one input too few. "
            "If it is an input, add a header that names the columns."
        )
    return inputs


def column_headed(quantity: Named, labels: list[list[str]]) -> int | None:
    """The one column with this name above it, alone or with a unit in brackets."""
    heading = re.compile(rf"{re.escape(quantity.name)}\s*(?:[\[(](.*)[\])])?", re.IGNORECASE)
    found = {i: m for i, texts in enumerate(labels) for m in map(heading.fullmatch, texts) if m}
    if len(found) > 1:  # as for t and T
        found = {i: match for i, match in found.items() if match[0].startswith(quantity.name)}
    if len(found) != 1:
        return None
    ((column, match),) = found.items()
    if quantity.unit and match[1] and match[1].strip() != quantity.unit:
        raise InvalidInput(
            f"the column {match[0]!r} is not in {quantity.unit}. Convert it or, if that is the "
            "same unit, name it with `columns`."
        )
    return column


def column_named(name: str, labels: list[list[str]]) -> int:
    exact = [i for i, texts in enumerate(labels) if name in texts]
    loose = [i for i, texts in enumerate(labels) if name.casefold() in map(str.casefold, texts)]
    if len(found := exact or loose) != 1:
        names = ", ".join(repr(" ".join(texts[::-1])) for texts in labels[:20] if texts)
        known = f"Its columns are {names}." if names else "It has no header."
        raise InvalidInput(f"{len(found) or 'no'} columns are named {name!r}. {known}")
    return found[0]


def _check_times(table: Table, column: int, dt: float, *, named: bool) -> None:
    times = table.values[:, column]
    row = _first_mismatch(times, dt)
    if row is None:
        return
    role = "time" if named else "one more than the inputs, so it is taken as time"
    fault = f"follows {times[row - 1]:g}" if row else "comes first"
    raise InvalidInput(
        f"column {column + 1} is {role}, but on line {table.lines[row]} the time {times[row]:g} "
        f"{fault}. {_remedy(dt)}{'' if named else ' If it is an input, check `input_size`.'}"
    )


def _first_mismatch(times: Vector, dt: float) -> int | None:
    # A row may be labelled with the start of its step or, as implicit codes do, with the end.
    expected = dt * (np.arange(len(times)) + (times[0] > dt / 2))
    # Times are often printed to two decimals of dt, or to six digits.
    wrong = np.abs(times - expected) > 0.01 * dt + 5e-6 * expected
    return int(wrong.argmax()) if wrong.any() else None
