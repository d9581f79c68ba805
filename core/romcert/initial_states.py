"""An initial state as users give it, in any unit: one amount for all entries, or a file."""

import re
from collections.abc import Sequence
from pathlib import Path

from romcert.amounts import amount_of
from romcert.arrays import Floats, Matrix
from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.cells import NUMBER
from romcert.files.columns import Columns, Named
from romcert.files.signal_tables import noted
from romcert.files.tables import Table, about, read_table
from romcert.processes import printable
from romcert.system import Quantity

_NAME_WITH_SUFFIX = re.compile(r".*\.(?![eE][-+\d])[^\W\d]\w*")


def read_state(given: str | Path, fields: Sequence[Named], folder: Path = Path()) -> Floats | float:
    """One state, from a file or from a text such as "25 degC"."""
    if is_amount(str(given), folder):
        return uniform(str(given), fields)
    return read_states(folder / given, fields).ravel()


def is_amount(text: str, folder: Path) -> bool:
    """A bare number is one even if a file has that name, as a slip such as `2>1` leaves."""
    numeric = re.match(r"[-+−]?\.?\d", text) and not _NAME_WITH_SUFFIX.fullmatch(text)
    return bool(numeric and (NUMBER.fullmatch(text) or not (folder / text).is_file()))


def uniform(amount: str, fields: Sequence[Named]) -> float:
    try:
        return amount_of(amount, _whole(fields))
    except InvalidInput as error:
        raise InvalidInput(f"The initial state: {error}") from None


def read_states(path: Path, fields: Sequence[Named], name: str | None = None) -> Floats:
    """In the file's own shape. It prints what became of another unit."""
    if not is_table(path):
        return read_array(path, name)
    table = read_table(path, name)
    with about(path):
        values, note = states_in(table, fields)
    if note:
        print(printable(noted(path, [note])))
    return values


def states_in(table: Table, fields: Sequence[Named]) -> tuple[Matrix, str]:
    """Its numbers in the unit of the state, and a note if its header has another."""
    table.require_every_row()
    if len(table.columns) > 2:  # a narrower one may start with 0: a row too many would not fit
        table.require_plain_start()
    if not table.header:
        return table.numbers(table.data_columns), ""
    state, found = _whole(fields), table.data_columns
    values, notes = Columns(table, [state.name]).values(found, [state] * len(found))
    return values, " ".join(filter(None, dict.fromkeys(notes)))


def _whole(fields: Sequence[Named]) -> Quantity:
    """It has a unit only if all its fields have the same."""
    units = {each.unit for each in fields}
    name = fields[0].name if len(fields) == 1 else "the state"
    return Quantity(name, units.pop() if len(units) == 1 else "")
