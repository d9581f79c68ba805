"""A stored run in a table: which columns are its times, its inputs and its states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput
from romcert.files.columns import Columns, Named
from romcert.files.signal_tables import input_columns
from romcert.files.sources import Source
from romcert.files.tables import about, read_table
from romcert.files.time_columns import time_columns, times_in
from romcert.files.units import convert


def read_run_table(
    path: Path, source: Source, part: str, inputs: Sequence[Named] | None, time_unit: str
) -> dict[str, Any]:
    """This `part` of a run from the source's columns, or from all that hold nothing else."""
    sought = [*source.columns, *(each.name for each in inputs or ())]
    columns = Columns(read_table(path, source.name), sought)
    with about(path):
        if part == "inputs" and inputs is not None:
            chosen, timing, _ = input_columns(columns, inputs, source.columns)
            found = {part: columns.values(chosen, inputs)[0]}
        else:
            found, timing = _parts(columns, part, source.columns, inputs or ())
        if not timing:
            columns.table.require_every_row()
            return found
        times, unit = times_in(columns, timing)
        own = time_unit or "s"
        times = convert(times, unit, own)
        return found | {"times": times, "time_axis": 0, "converted": unit not in ("", own)}


def _parts(
    columns: Columns, part: str, wanted: Sequence[str], inputs: Sequence[Named]
) -> tuple[dict[str, Any], list[int]]:
    """The values, and the columns of time."""
    table, chosen = columns.table, columns.named(wanted)
    table.require_plain_start()
    driven = any(columns.find(each.name) is not None for each in inputs)
    driving = columns.named([each.name for each in inputs]) if driven and part == "states" else []
    others = [i for i in table.columns if i not in chosen + driving and not columns.counts_rows(i)]
    timing = time_columns(columns, chosen + driving) or [
        i for i in others if "time" in columns.headings[i].lower() and table.rises(i)
    ]
    if part == "times":
        return {}, chosen or timing or others[:1]
    chosen = chosen or [column for column in others if column not in timing]
    if not chosen:
        raise InvalidInput(f"it has no column of {part}.")
    found: dict[str, Any] = {part: table.numbers(chosen)}
    if part == "states":
        found["headings"] = [columns.headings[column] for column in chosen]
    if driving:
        found["inputs"] = columns.values(driving, inputs)[0]
    return found, timing
