"""What commands take from their arguments: input signals, and parameter values."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from romcert import limits
from romcert.arrays import Floats, finite
from romcert.errors import InvalidInput
from romcert.files.arrays import dense_variable, is_table
from romcert.files.columns import Columns, Named
from romcert.files.headings import names_time
from romcert.files.matrices import read_variables
from romcert.files.resampling import Driven, steps_evenly
from romcert.files.signal_tables import Signal, noted, signal_in
from romcert.files.tables import about, read_table
from romcert.processes import printable


class _Model(Protocol):
    @property
    def system(self) -> Driven: ...


def read_signal(
    path: str | os.PathLike[str],
    model: _Model,
    *,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    hold: bool = False,
) -> Signal:
    """Read a load history from a CSV or .xlsx table, in the units and at the steps of `model`.

    columns: The heading of the column for each input, in order. Default: the inputs' names.
    sheet: The sheet to read, in a workbook with several.
    hold: Each row's values last until the next row. Default: straight lines join the rows.
    """
    names = [columns] if isinstance(columns, str) else columns
    return read_signals(Path(path), model.system, names, sheet, hold=hold)


def read_signals(
    path: Path,
    system: Driven,
    columns: Sequence[str] = (),
    name: str | None = None,
    *,
    hold: bool = False,
) -> Signal:
    """A signal from a table, or a signal or batch from an array file.

    `name` is that of a workbook's sheet, or of a variable.
    """
    if is_table(path):
        table = read_table(path, name)
        with about(path):
            values, notes = signal_in(table, system, columns, hold, limits.ARRAY_BYTES)
        return Signal(values, noted(path, notes))
    if columns:
        raise InvalidInput(f"{path} is no table, so it has no named columns.")
    variables = read_variables(path)
    signal = dense_variable(variables, path, name, prefer="inputs")
    steps = max(signal.shape[-2:][:1], default=0)
    for label, value in variables.items():
        timed = len(variables) > 1 and names_time(label) and isinstance(value, np.ndarray)
        if timed and value.size - steps in (0, 1) and value.size > 1:
            times = finite(value, f"{label} in {path}").ravel()
            if not steps_evenly(times, system.dt or 1):
                raise InvalidInput(
                    f"{label} in {path} is time, but does not count in steps of dt = "
                    f"{system.dt or 1:g}. Save the signal as a table to have it resampled."
                )
    return Signal(signal)


def read_parameters(
    path: Path, parameters: Sequence[Named], columns: Sequence[str] = (), sheet: str | None = None
) -> dict[str, Floats]:
    """The values of each in a table of sets, by name. It prints what became of other units."""
    if not is_table(path):
        raise InvalidInput(f"{path} is no table. Give the parameter sets as CSV, with a header.")
    if not parameters:
        raise InvalidInput(f"Every parameter has its value already, so {path} has no use.")
    found = Columns(read_table(path, sheet), columns or [each.name for each in parameters])
    with about(path):
        values, notes = found.values(found.of(parameters, columns), parameters)
    if note := noted(path, notes):
        print(printable(note))
    return {each.name: column for each, column in zip(parameters, values.T, strict=True)}
