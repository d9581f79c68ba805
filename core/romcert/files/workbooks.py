"""A sheet of an Excel workbook as rows of cells, spelled as a text file would have them."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.cells import is_value

Row = list[str]
SUFFIXES = (".xlsx", ".xlsm")
_DAY_ZERO = datetime(1899, 12, 31)


def sheet_rows(data: bytes, sheet: str | None, most_bytes: int) -> list[Row]:
    """Of the named sheet, or of the only visible one with numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            sheets = _sheets(data, sheet, most_bytes)
    except InvalidInput:
        raise
    except Exception as error:  # on a damaged file, openpyxl raises a dozen kinds
        raise InvalidInput(f"it cannot be read as an Excel workbook: {error}.") from None
    filled = [name for name, rows in sheets.items() if any(any(map(is_value, row)) for row in rows)]
    if len(filled) > 1:
        raise InvalidInput(f"the sheets {', '.join(map(repr, filled))} hold numbers. Name one.")
    rows = sheets[filled[0]] if filled else []
    # A sheet leaves out the empty cells that end a row.
    width = max(map(len, rows), default=0)
    limits.within(most_bytes, width * len(rows), "its number of cells")
    return [row + [""] * (width - len(row)) for row in rows]


def _sheets(data: bytes, name: str | None, most_bytes: int) -> dict[str, list[Row]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    # A sheet's XML is about four times as long as the same table in CSV.
    limits.within(4 * most_bytes, size, "its unpacked size in bytes")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
    if name is not None and name not in book.sheetnames:
        raise InvalidInput(f"it has no sheet {name!r}, but {', '.join(map(repr, visible))}.")
    names = visible if name is None else [name]
    return {each: list(_rows(book[each], most_bytes // len(names))) for each in names}


def _rows(sheet: Any, most_bytes: int) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    size = 0
    for row in sheet.iter_rows():
        cells = [_text(cell) for cell in row]
        # Far cells and repeated texts cost the file nothing, so its size does not limit this.
        size += 8 + len(cells) + sum(map(len, cells))
        limits.within(most_bytes, size, f"the size in bytes of sheet {sheet.title!r}")
        yield cells


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.year <= 1900:  # a time of day, past midnight
        value -= _DAY_ZERO
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if type(value) in (int, float) and cell.number_format.endswith("%"):
        return f"{100 * value:g}%"  # as shown, and so refused: 0.5 and 50 could both be meant
    return "" if value is None else str(value).strip()
