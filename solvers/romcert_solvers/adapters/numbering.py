"""How a program's files number the entries of a field, found without being told."""

import re
from pathlib import Path

import numpy as np

from romcert.arrays import Indices
from romcert.errors import SolverError
from romcert_solvers.adapters.reading import Reading

_LEADING_ID = re.compile(r"\s*([0-9]{1,15})[\s,;]")
"""A value is never taken for one, since it always has a decimal point."""


def written_ids(text: str, with_other_values: str, size: int) -> Indices | None:
    """The whole numbers that lead the lines on which a field's values stand."""
    pairs = zip(text.split("\n"), with_other_values.split("\n"), strict=False)
    leads = [_LEADING_ID.match(line) for line, other in pairs if line != other]
    ids = [int(each[1]) for each in leads if each]
    return (
        _distinct(np.array(ids)) if ids and len(ids) == len(leads) and not size % len(ids) else None
    )


def printed_ids(reading: Reading, path: Path, size: int) -> Indices | None:
    """The first column of an output, if it is not read and holds whole numbers."""
    if reading.format != "text" or min(reading.columns, default=1) == 1 or not path.is_file():
        return None
    try:
        first = reading.model_copy(update={"columns": [1]})
        column, _ = next(first.blocks(path, size // len(reading.columns)))
    except SolverError:
        return None
    return None if (column % 1).any() else _distinct(column.astype(np.int64))


def _distinct(ids: Indices) -> Indices | None:
    """In the order of their first rows. A node's components may each have a row."""
    found = ids[np.sort(np.unique(ids, return_index=True)[1])]
    return found if len(found) > 1 else None
