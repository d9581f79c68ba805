import io
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest

import romcert
from romcert.files.signal_tables import parse_signal
from romcert.system import Quantity, System

SYSTEM = System(30, (Quantity("cpu", "W"), Quantity("fan")))
ROWS = [["time", "fan", "CPU [kW]", "note"], [0, True, 0.5, "start"], [30, False, 2]]


def workbook(rows=ROWS):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read(book, **options):
    book.save(stream := io.BytesIO())
    return parse_signal("Load.XLSX", stream.getvalue(), SYSTEM, **options).values.tolist()


@pytest.mark.parametrize(
    "times",
    [
        (0, 30),
        (time(23, 59, 45), time(0, 0, 15)),
        (time(23, 59, 45), datetime(1900, 1, 1, 0, 0, 15)),
        (datetime(2026, 5, 4, 23, 59, 30), datetime(2026, 5, 5)),
        (timedelta(hours=30), timedelta(hours=30, seconds=30)),
    ],
)
def test_a_sheet_is_read_like_text(times):
    rows = [["Duty cycle"], [], ROWS[0], [times[0], *ROWS[1][1:]], [times[1], *ROWS[2][1:]]]
    book = workbook([[None, *row] for row in rows])
    book.create_sheet("Read me", 0).append(["Measured on the bench"])
    assert read(book) == [[500, 1], [2000, 0]]


def test_one_of_several_sheets_is_named():
    book = workbook()
    other = book.create_sheet("Idle")
    other.append(["cpu", "fan"])
    other.append([1, 2])
    assert read(book, sheet="Idle") == [[1, 2]]
    with pytest.raises(romcert.InvalidInput, match="'Sheet', 'Idle' hold numbers"):
        read(book)


@pytest.mark.parametrize(
    ("value", "shown", "cause"),
    [("=1+1", "0", "is empty"), ("#DIV/0!", "0", "#DIV/0!"), (0.5, "0%", "50%")],
)
def test_a_cell_with_no_sure_value_is_refused(value, shown, cause):
    book = workbook()
    book.active["C3"], book.active["C3"].number_format = value, shown
    with pytest.raises(romcert.InvalidInput, match=f"line 3, column 3.*{cause}"):
        read(book)


def test_a_small_file_cannot_fill_the_memory():
    book = workbook()
    book.active["XFD2000"] = 1
    with pytest.raises(romcert.LimitExceeded):
        read(book)
    with zipfile.ZipFile(
        stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as bomb:
        bomb.writestr("xl/sharedStrings.xml", bytes(2**26 + 1))
    with pytest.raises(romcert.LimitExceeded, match="unpacked"):
        parse_signal("u.xlsx", stream.getvalue(), SYSTEM)


def test_a_damaged_workbook_is_named():
    with pytest.raises(romcert.InvalidInput, match=r"u\.xlsx: it cannot be read as an Excel"):
        parse_signal("u.xlsx", b"time,cpu\n", SYSTEM)
