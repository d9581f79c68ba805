"""A table as an input signal at the solver's rate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.columns import Columns, Named
from romcert.files.headings import names_time
from romcert.files.resampling import Driven, at_steps, labels_ends, starts, steps_evenly
from romcert.files.tables import Table, about, parse_table
from romcert.files.time_columns import time_columns, times_in
from romcert.files.time_zero import require_its_start, start_note
from romcert.files.units import convert

UPLOAD_BYTES = 2**24
"""Of a table that is sent to a server, and of the signal that it becomes: two million values."""
_CALENDAR = 25569
"""1970 in a spreadsheet's days. Any later date is a larger number, also in seconds since then."""


@dataclass(frozen=True)
class Signal:
    """A table as a load history. Pass its `values` to `predict`."""

    values: Floats
    """(K, p), in the order and the units of the inputs."""
    note: str = ""
    """How the file was converted or resampled. Empty if it was taken as it is."""


def parse_signal(
    name: str,
    data: bytes,
    system: Driven,
    columns: Sequence[str] = (),
    *,
    sheet: str | None = None,
    hold: bool = False,
) -> Signal:
    """The signal in an uploaded table. Its `name` tells a workbook from text, and opens no file."""
    table = parse_table(name, data, sheet, UPLOAD_BYTES)
    with about(name):
        values, notes = signal_in(table, system, columns, hold, UPLOAD_BYTES)
    return Signal(values, noted(name, notes))


def noted(name: object, notes: Sequence[str]) -> str:
    return f"{name}: {' '.join(filter(None, notes))}" if any(notes) else ""


@np.errstate(all="ignore")  # numbers that overflow are refused
def signal_in(
    table: Table, system: Driven, wanted: Sequence[str], hold: bool, most_bytes: int
) -> tuple[Matrix, list[str]]:
    """The (K, p) signal, and notes on how it was made."""
    columns = Columns(table, wanted or [each.name for each in system.inputs])
    inputs, timing, note = input_columns(columns, system.inputs, wanted)
    values, notes = columns.values(inputs, system.inputs)
    if not timing:
        _require_no_other_time(
            columns, inputs, system.dt or 1, placed=bool(note) or not table.header
        )
        table.require_every_row()
        return values, [note, *notes, start_note(values, system)]
    times, assumed = _in_solver_time(*times_in(columns, timing), system)
    if note and not table.header:
        _require_plain_time(table, times, system.dt or 1)
    steps, resampled = at_steps(times, values, system, hold, most_bytes)
    if labels_ends(times, system.dt or 1):
        return steps, [note, *notes, assumed, start_note(steps, system)]
    require_its_start(values[times == times[0]][-1], steps, system)
    return steps, [note, *notes, assumed, resampled]


def input_columns(
    columns: Columns, inputs: Sequence[Named], wanted: Sequence[str]
) -> tuple[list[int], list[int], str]:
    """Those of the inputs, those of time, and a note if a header did not tell which is which."""
    table, names = columns.table, [each.name for each in inputs]
    unnamed = all(name == f"input_{i}" for i, name in enumerate(names, 1))
    if wanted or (table.header and not (unnamed and all(columns.find(n) is None for n in names))):
        found = columns.of(inputs, wanted)
        return found, time_columns(columns, found), ""
    if not table.header:
        _require_no_lost_header(table, names)
        table.require_plain_start()
    timing = time_columns(columns)
    found = [i for i in table.columns if i not in timing and not columns.counts_rows(i)]
    if not table.header and not timing and len(found) == len(inputs) + 1:
        return found[1:], found[:1], "Its first column was taken as time."
    if len(found) != len(inputs):
        hint = " Name the ones to use with `columns` or --column." * (len(found) > len(inputs))
        across = len(table) == len(inputs) < len(found)
        raise InvalidInput(
            f"it has {len(found)} column(s) of values{' besides time' * bool(timing)}, but there "
            f"are {len(inputs)} input(s).{' It needs one row for each time.' if across else hint}"
        )
    listed = ", ".join(repr(columns.headings[i]) for i in found[:20])
    note = f"The inputs have no names, so they are {listed}, in this order."
    return found, timing, note if table.header and len(found) > 1 else ""


def _in_solver_time(times: Vector, unit: str, system: Driven) -> tuple[Vector, str]:
    """A solver that states no unit of time counts in seconds, unless the table suggests not."""
    own = system.time.unit or "s"
    if not unit and times[0] > _CALENDAR and not steps_evenly(times, system.dt or 1):
        raise InvalidInput(
            f"its times start at {times[0]:.15g}, and may count days or milliseconds of the "
            f"calendar. State their unit, as in 'time [{own}]' or 'time [day]'."
        )
    if unit in ("", own):
        return times, ""
    if not system.time.unit and len(times) > 1 and steps_evenly(times, system.dt):
        raise InvalidInput(
            f"its rows are {system.dt:g} {unit} apart, and the solver's dt of {system.dt:g} has no "
            f"unit. If that is in {unit} too, head the column 'time'. If not, give seconds."
        )
    assumed = "" if system.time.unit else ", taking dt to be in seconds"
    return convert(times, unit, own), f"Times were converted from {unit} to {own}{assumed}."


def _require_no_lost_header(table: Table, names: Sequence[str]) -> None:
    known = {name.casefold() for name in names}
    for label in table.cells(0, slice(len(names) + 1)):
        if names_time(label) or re.split(r" ?[\[(]", label.casefold())[0] in known:
            raise InvalidInput(f"{label[:80]!r} heads a row. Give each time a row: transpose it.")
    for title in table.titles[-2:]:
        words = re.findall(r"\w+", title)
        if any(map(names_time, words[:1])) or not known.isdisjoint(map(str.casefold, words)):
            raise InvalidInput(
                f"{title[:80]!r} seems to be a header, but has no heading for each of the "
                f"{len(table.columns)} column(s). Separate its names as the numbers are separated."
            )


def _require_plain_time(table: Table, times: Vector, dt: float) -> None:
    """Without a header, an extra column is time only if it can hardly be anything else."""
    if steps_evenly(times, dt) and starts(times, dt):
        return
    whole = table.columns == [0, 1] and "".join(table.cells(0) + table.cells(1)).isdigit()
    if times[0] != 0 or steps_evenly(times, 1) or whole:
        raise InvalidInput(
            "it has one column more than there are inputs. If the first is time, add a header "
            "that says so." + " If its commas mark decimals, head it with one name." * whole
        )


def _require_no_other_time(columns: Columns, inputs: list[int], dt: float, placed: bool) -> None:
    """Rows are taken as steps, which must not be for want of knowing a word for time."""
    table = columns.table
    first = next((i for i in table.columns if not columns.counts_rows(i)), None)
    for column in table.columns:
        heading = columns.headings[column]
        from_zero = column not in inputs and re.fullmatch(r"0[.,]?0*", table.ends(column)[0])
        suspect = column == first or from_zero or re.search("(?i)time|zeit|elapsed", heading)
        if not suspect or columns.counts_rows(column) or not table.rises(column):
            continue
        values = table.numbers([column])[:, 0]
        if column not in inputs and not steps_evenly(values, dt):
            raise InvalidInput(
                f"the column {heading!r} rises as time does. If it is time, head it 'time', with "
                "its unit. If not, add a time column or remove it."
            )
        several = placed and column in inputs and len(inputs) > 1 and len(values) > 2
        if several and values[0] == 0 and steps_evenly(values, dt):
            raise InvalidInput(
                f"column {column + 1} looks like time, which leaves one input too few. "
                "If it is an input, head the columns with the inputs' names."
            )
