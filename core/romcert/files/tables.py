"""Tables of numbers as spreadsheets, loggers and Fortran programs save them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.files.atomic import reading, replacing

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eEdD][-+−]?[0-9]+)?")
_GAP = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[A-Z/0]+[!?]?", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[-+−(]?[.,]?\d")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"[#%!]+(\s|$)")
# A spreadsheet runs a cell that starts so, and may take a semicolon or tab for the start of one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@])')
_PADDING = ' \t,;"'


@dataclass(frozen=True)
class Table:
    values: Matrix
    """(rows, columns), all finite."""
    headings: list[list[str]]
    """The cells of each line above the numbers, nearest first."""
    lines: list[int]
    """The line of the file that each row came from."""
    maybe_decimal_commas: bool
    """Its two columns of whole numbers could also be read as one."""


def read_table(path: Path) -> Table:
    """The numbers in a text table, below any titles and headers. What is ambiguous is refused."""
    with reading(path):
        limits.within(limits.ARRAY_BYTES, path.stat().st_size, f"The size of {path} in bytes")
        # Only titles can hold letters that are not ASCII, so their encoding does not matter.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it again as CSV (UTF-8).")
    try:
        return _parse(_without_remarks(text))
    except (InvalidInput, csv.Error) as error:
        raise InvalidInput(f"{path}: {error}") from None


def write_table(path: Path, names: Sequence[str], values: Matrix) -> None:
    """Write CSV whose numbers read back exactly, and whose `names` stay text."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\r\n").writerow(_FORMULA.sub("'", name) for name in names)
    with replacing(path) as stream:
        stream.write(header.getvalue().removesuffix("\r\n").encode(errors="replace") + b"\n")
        for start in range(0, len(values), 1000):
            rows = values[start : start + 1000].tolist()
            stream.write("".join([",".join(map(repr, row)) + "\n" for row in rows]).encode())


def _without_remarks(text: str) -> str:
    """Drop columns of words. One with digits may be a clock time, which must not be ignored."""
    last = text.rstrip().rpartition("\n")[2]
    separator = next((mark for mark in ";\t," if mark in last), None)
    if separator is None or not any(map(_is_word, _cells(last, separator))):
        return text
    rows = [_cells(line, separator) for line in text.split("\n")]
    data = [row for row in rows if any(map(_NUMBER.fullmatch, row))]
    columns = enumerate(zip_longest(*data, fillvalue=""))
    remarks = {i for i, cells in columns if any(cells) and all(_is_word(c) for c in cells if c)}
    kept = io.StringIO()
    writer = csv.writer(kept, delimiter=separator, lineterminator="\n")
    writer.writerows([cell for i, cell in enumerate(row) if i not in remarks] for row in rows)
    return kept.getvalue() if remarks else text


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and not _GAP.fullmatch(cell) and not re.search(r"\d", cell)


def _parse(text: str) -> Table:
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip(_PADDING)}
    first = next((n for n, line in lines.items() if _only_numbers(line)), None)
    if first is None:
        last = f" Its last line is {lines[max(lines)][:80]!r}." if lines else ""
        clock = " Give times as seconds from the start." * bool(re.search(r"\d:\d\d", last))
        raise InvalidInput(f"no line holds only numbers.{last}{clock}")
    above = [line for n, line in lines.items() if n < first][::-1]
    body = {n: line for n, line in lines.items() if n >= first and not _COMMENT.match(line)}

    separator = _separator("\n".join(body.values()), above[0] if above else "")
    rows = [line.rstrip(f" \t{separator}") for line in body.values()]
    width = len(_cells(rows[0], separator))
    if not above and _numbers_its_columns(rows, separator):
        raise InvalidInput(
            f"line {first} may be a header that numbers the columns. "
            "Name the columns, or leave the header out."
        )
    if above and _ends_in_damaged_row(above, separator, width):
        before = max(n for n in lines if n < first)
        advice = "If it is a title or a header, start the line with '# '."
        raise InvalidInput(f"{_first_fault({before: above[0]}, separator, width)} {advice}")

    values = _numbers(rows, separator)
    if values is None:
        raise InvalidInput(_first_fault(dict(zip(body, rows, strict=True)), separator, width))
    if width == 1:
        _refuse_gaps(text, list(body))
    elif separator != " ":
        _refuse_empty_rows(text, separator, first, max(body))
    headings = [_cells(line.lstrip("#%! "), separator) for line in above[:10]]
    whole = separator == "," and width == 2 and not any("." in row for row in rows)
    return Table(values, headings, list(body), maybe_decimal_commas=whole)


def _only_numbers(line: str) -> bool:
    return all(map(_NUMBER.fullmatch, re.findall(f"[^{_PADDING}]+", line)))


def _separator(body: str, header: str) -> str:
    """The separator of cells. A space stands for any run of spaces and tabs."""
    if ";" in body:
        return ";"
    if "," not in body or re.search(r'[\d."] +[-+−."\d]', body):
        return "\t" if "\t" in body and " " not in body else " "
    if re.search(r'[\d."]\t', body) and not re.search(r",\t|\t,", body):
        return "\t"
    # In one column with decimal commas, a fraction starts with 0 or a whole number has none.
    one_column = "," not in header and not re.search(r"\.|,[^\n]*,|,[^\d]", body)
    proof = one_column and re.search(r",0\d|^[^,\n]+$|^-0,", body, re.MULTILINE)
    return ";" if proof else ","


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line.rstrip(f" {separator}")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _ends_in_damaged_row(above: list[str], separator: str, width: int) -> bool:
    """Whether the line next to the numbers is a row of them with a fault, and not a header."""
    cells = _cells(above[0], separator)
    if _COMMENT.match(above[0]) or not cells:
        return False
    if _STARTS_AS_NUMBER.match(cells[0]) or all(map(_GAP.fullmatch, cells)):
        return True
    comparable = len(cells) == width or (width == 1 and len(above) > 1)
    return comparable and any(map(_NUMBER.fullmatch, cells))


def _numbers_its_columns(rows: list[str], separator: str) -> bool:
    """As pandas does for an array: 0, 1, 2 above numbers that all have a decimal point."""
    first, *others = (_cells(row, separator) for row in rows[:50])
    names = first[1:] if first[:1] == [""] else first
    numbered = len(first) > 1 and names == [str(number) for number in range(len(names))]
    values = [cell for row in others for cell in row[len(first) - len(names) :]]
    if not numbered or not values or not all(re.search("[.e]", cell) for cell in values):
        return False
    # Time, or a sine, goes on from that 0 in even steps.
    if first[0] == "" or len(rows) < 3 or (later := _numbers(rows[1:3], separator)) is None:
        return first[0] == ""
    return bool(abs(2 * later[0, 0] - later[1, 0]) >= abs(later[1, 0] - later[0, 0]) / 4)


def _refuse_empty_rows(text: str, separator: str, first: int, last: int) -> None:
    for number, line in enumerate(text.split("\n")[first:last], first + 1):
        if separator in line and not line.strip(_PADDING):
            raise InvalidInput(f"line {number} has only empty cells. Remove it, or fill it in.")


def _refuse_gaps(text: str, lines: list[int]) -> None:
    """In a single column, a spreadsheet saves an empty cell as a blank line."""
    if text.split("\n", lines[0])[:-1][-2:-1] == ['""']:
        raise InvalidInput(f"line {lines[0] - 1}, column 1 is empty.")
    gaps = np.diff(lines)
    if len(gaps) and gaps.max() > gaps.min():  # even gaps are only doubled line ends
        raise InvalidInput(
            f"line {lines[gaps.argmax()] + 1} holds no number, and may be a missing value. "
            "Remove it, fill it in, or add a time column."
        )


def _numbers(rows: list[str], separator: str) -> Matrix | None:
    """The rows as an array, or None if one of them has a fault."""
    text = "\n".join(rows).replace("−", "-").replace("D", "e").replace("d", "e")
    usual_mark = "," if separator == ";" else "."
    if '"' in text:
        text = "\n".join(";".join(_cells(row, separator)) for row in text.split("\n"))
        separator = ";"
    if separator != ",":
        _refuse_unclear_decimals(text, usual_mark)
        text = text.replace(",", ".")
    delimiter = None if separator == " " else separator
    try:
        values = np.loadtxt(text.split("\n"), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if len(values) == len(rows) and np.isfinite(values).all() else None


def _refuse_unclear_decimals(text: str, usual_mark: str) -> None:
    other_mark = "." if usual_mark == "," else ","
    if other_mark not in text:
        return
    marked = [cell for cell in re.split(r"[;\t\n ]", text) if other_mark in cell]
    if usual_mark in text:
        raise InvalidInput(
            f"its numbers have both points and commas, as in {marked[0][:40]!r}. "
            "Save them with one decimal mark and no thousands separator."
        )
    if all(map(_THOUSANDS.fullmatch, marked)):
        raise InvalidInput(
            f"in {marked[0]!r}, the {other_mark!r} may mark decimals or thousands. "
            "Save the table with commas between cells, decimal points and no thousands separator."
        )


def _first_fault(rows: dict[int, str], separator: str, width: int) -> str:
    for line, row in rows.items():
        cells = _cells(row, separator)
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                found = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
                return f"line {line}, column {column} {found}."
        if len(cells) != width:
            return f"line {line} has {len(cells)} value(s), but the first row has {width}."
    return "a number in it is too large."
