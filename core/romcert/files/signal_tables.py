"""A table as an input signal at the solver's rate, or as sets of parameters."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector, finite
from romcert.errors import InvalidInput
from romcert.files.columns import Columns, Named, names_time
from romcert.files.resampling import resample, steps_evenly, steps_over
from romcert.files.tables import Table, about, parse_table
from romcert.files.units import convert

UPLOAD_BYTES = 2**24
"""Of a table that is sent to a server, and of the signal that it becomes: two million values."""
_CALENDAR = 25569
"""1970 in a spreadsheet's days. Any later date is a larger number, also in seconds since then."""


class Driven(Protocol):
    """What a table must fit. `romcert.System` is one."""

    @property
    def dt(self) -> float: ...

    @property
    def inputs(self) -> Sequence[Named]: ...

    @property
    def time(self) -> Named: ...

    @property
    def inputs_at_end(self) -> bool: ...

    @property
    def inputs_at_start(self) -> Sequence[float | None]: ...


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
    values, notes = values_of(columns, inputs, system.inputs)
    if not timing:
        _require_no_other_time(
            columns, inputs, system.dt or 1, placed=bool(note) or not table.header
        )
        table.require_every_row()
        return values, [note, *notes, _start_note(values, system)]
    times, assumed = _in_solver_time(*columns.times(timing), system)
    if note and not table.header:
        _require_plain_time(table, times, system.dt or 1)
    steps, resampled = at_steps(times, values, system, hold, most_bytes)
    notes = [note, *notes, assumed, resampled]
    if _labels_ends(times, system.dt or 1):
        notes.append(_start_note(steps, system))
    else:
        _require_its_start(values[times == times[0]][-1], steps, system)
    return finite(steps, "the resampled signal"), notes


def input_columns(
    columns: Columns, inputs: Sequence[Named], wanted: Sequence[str]
) -> tuple[list[int], list[int], str]:
    """Those of the inputs, those of time, and a note if a header did not tell which is which."""
    table, names = columns.table, [each.name for each in inputs]
    unnamed = all(name == f"input_{i}" for i, name in enumerate(names, 1))
    if wanted or (table.header and not (unnamed and all(columns.find(n) is None for n in names))):
        found = columns_of(columns, inputs, wanted)
        return found, columns.time_columns(found), ""
    if not table.header:
        _require_no_lost_header(table, names)
        table.require_plain_start()
    timing = columns.time_columns([])
    found = [i for i in table.columns if i not in timing and not columns.counts_rows(i)]
    if not table.header and not timing and len(found) == len(inputs) + 1:
        return found[1:], found[:1], "Its first column was taken as time."
    if len(found) != len(inputs):
        hint = " Name the ones to use with `columns` or --column." * (len(found) > len(inputs))
        across = len(table.rows) == len(inputs) < len(found)
        raise InvalidInput(
            f"it has {len(found)} column(s) of values{' besides time' * bool(timing)}, but there "
            f"are {len(inputs)} input(s).{' It needs one row for each time.' if across else hint}"
        )
    listed = ", ".join(repr(columns.headings[i]) for i in found[:20])
    note = f"The inputs have no names, so they are {listed}, in this order."
    return found, timing, note if table.header and len(found) > 1 else ""


def columns_of(columns: Columns, quantities: Sequence[Named], wanted: Sequence[str]) -> list[int]:
    """The `wanted` columns, or those headed by the quantities' names."""
    names = [each.name for each in quantities]
    if wanted and len(wanted) != len(names):
        raise InvalidInput(f"name one column for each of {', '.join(names[:20])}, in that order.")
    found = columns.named(wanted or names)
    if not wanted and len(set(found)) < len(found):
        raise InvalidInput(f"each of {', '.join(names[:20])} needs a column of its own.")
    return found


def values_of(
    columns: Columns, found: Sequence[int], quantities: Sequence[Named]
) -> tuple[Matrix, list[str]]:
    """In the quantities' units, with a note on each."""
    read = [columns.values(column, each) for column, each in zip(found, quantities, strict=True)]
    none = np.empty((len(columns.table.rows), 0))
    return np.column_stack([none, *(values for values, _ in read)]), [note for _, note in read]


def at_steps(
    times: Vector, values: Matrix, system: Driven, hold: bool, most_bytes: int
) -> tuple[Matrix, str]:
    """One row for each step. Rows that are a step apart are that already."""
    dt, unit = system.dt or 1, f" {system.time.unit}".rstrip()
    if steps_evenly(times, dt):
        return _row_by_row(times, values, system, hold)
    if not system.dt:
        raise InvalidInput("it has times, but the job has no time step. State its `dt`.")
    if (thrice := times[2:] == times[:-2]).any():
        raise InvalidInput(
            f"three rows have the time {times[thrice.argmax()]:g}, and a jump has two. "
            "If the times are rounded, save them with more digits."
        )
    steps = steps_over(times[-1] - times[0], dt)
    if times[-1] - times[0] < dt / 2:
        raise InvalidInput(
            f"its times span {times[-1] - times[0]:g}{unit}, and one step is {dt:g}{unit}. "
            "If they are in another unit, state it, as in 'time [h]'."
        )
    most = min(limits.HORIZON, most_bytes // (8 * max(1, values.shape[1])))
    limits.within(most, steps, f"the number of steps of {dt:g}{unit} in its times")
    rows, at_end = len(times), system.inputs_at_end
    if hold:
        times, values = np.repeat(times, 2)[1:], np.repeat(values, 2, axis=0)[:-1]
    return resample(times, values, dt, at_end=at_end), (
        f"{rows:,} rows from time {times[0]:.15g} to {times[-1]:.15g}{unit} became {steps:,} steps "
        f"of {dt:g}{unit}. Each value {'holds until' if hold else 'moves in a straight line to'} "
        f"the next, and a step takes the {'value at its end' if at_end else 'mean over its time'}."
    )


def _row_by_row(times: Vector, values: Matrix, system: Driven, hold: bool) -> tuple[Matrix, str]:
    """A solver that takes its inputs at the end of each step has no step for the starting row."""
    dt, start = system.dt or 1, f"time {times[0]:.15g} {system.time.unit}".rstrip()
    if system.inputs_at_end and len(times) > 1 and not (hold or _labels_ends(times, dt)):
        return values[1:], f"The run starts at its {start}, and a step takes the value at its end."
    return values, "" if _starts(times, dt) else f"The run starts at its {start}."


def _starts(times: Vector, dt: float) -> bool:
    """A row may be labelled with the start of its step or, as implicit codes do, with the end."""
    return round(float(np.clip(times[0] / dt, -1, 2)), 2) in (0, 1)


def _labels_ends(times: Vector, dt: float) -> bool:
    return times[0] > dt / 2 and _starts(times, dt) and steps_evenly(times, dt)


def _other_starts(first: Vector, steps: Matrix, system: Driven) -> Iterator[tuple[int, float]]:
    """Each input that the solver does not start at `first`, and where it starts it."""
    for index, fixed in enumerate(system.inputs_at_start):
        start = steps[0, index] if fixed is None else fixed
        # A deck and a table are typed with six digits or so.
        if abs(first[index] - start) > 1e-6 * max(np.abs(steps[:, index]).max(), abs(start)):
            yield index, start


def _start_note(steps: Matrix, system: Driven) -> str:
    """Of a table that has no row for time 0."""
    others = _other_starts(steps[0], steps, system)
    listed = ", ".join(f"{system.inputs[index].name} = {start:g}" for index, start in others)
    return listed and f"Its rows are the steps. Before them, at time 0, the solver has {listed}."


def _require_its_start(first: Vector, steps: Matrix, system: Driven) -> None:
    """A model has no input for time 0, so it would silently answer for another load."""
    for index, start in _other_starts(first, steps, system):
        sudden = system.inputs_at_start[index] is None
        own = f"the {start:g} of its first step" if sudden else f"{start:g}"
        keep = "keep it level over the first step" if sudden else f"start the table at {start:g}"
        deck = f"rise from {first[index]:g}" if sudden else f"start at {first[index]:g}"
        raise InvalidInput(
            f"{system.inputs[index].name} starts at {first[index]:g}, but this solver starts it at "
            f"{own}, and the whole run depends on that. Either {keep}, or let the deck's own load "
            f"{deck} and learn again."
        )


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
    for label in table.cells(0)[: len(names) + 1]:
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
    if steps_evenly(times, dt) and _starts(times, dt):
        return
    whole = table.columns == [0, 1] and all("".join(r.cells).isdigit() for r in table.rows)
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
        from_zero = column not in inputs and re.fullmatch(r"0[.,]?0*", table.cells(column)[0])
        suspect = column == first or from_zero or re.search("(?i)time|zeit|elapsed", heading)
        if not suspect or columns.counts_rows(column) or not columns.rises(column):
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
