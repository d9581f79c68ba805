"""A text file as rows of cells, and which cells hold values."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from romcert.errors import InvalidInput
from romcert.files.clocks import is_clock

NUMBER = re.compile(r"[-+−]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eEdD][-+−]?[0-9]+)?")
SWITCHES = {"true": "1", "false": "0"}
_COMMENT = re.compile(r"\s*([#%!]+(\s|$)|\*)")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_BEFORE_UNIT = re.compile(r"(?<=[^\s\])])\s(?=[\[(])")


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool = False


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in SWITCHES or is_clock(cell)


def split(text: str) -> tuple[list[Row], str]:
    """The rows that are not blank, and what separates their cells. A space is any white space."""
    lines = re.split(r"\r\n?|\n", text)
    filled = (line for line in reversed(lines) if re.search(r"\d", line))
    # The end of a file is data. A few lines of it outweigh an odd remark.
    sample = [line for line in islice(filled, 20) if not _COMMENT.match(line)]
    marks = [mark for mark in ";\t,|" if any(mark in line for line in sample)]
    separator = max([*marks, " "], key=lambda mark: _digits_read(sample, mark))
    if separator == "," and _has_decimal_commas(lines):
        separator = " "
    if separator == " ":
        return list(_spaced(lines, len(sample[0].split()) if sample else 0)), separator
    return list(_separated(lines, separator)), separator


def _digits_read(lines: list[str], mark: str) -> int:
    cells = (
        cell.strip()
        for line in lines
        for cell in (_words(line) if mark == " " else next(_reader([line], mark)))
    )
    return sum(sum(map(str.isdigit, cell)) for cell in cells if is_value(cell))


def _has_decimal_commas(lines: list[str]) -> bool:
    """Whether lines such as 1,5 are one column. Its heading or the digits must show that."""
    filled = [line.strip() for line in lines if line.strip()]
    numbers = [line for line in filled if NUMBER.fullmatch(line)]
    titles = filled[: len(filled) - len(numbers)]
    heading = "".join(titles[-1:])
    if not numbers or filled[len(titles) :] != numbers or "." in "".join(numbers) or "," in heading:
        return False
    named = bool(re.fullmatch(r"\w+( ?[\[(].*)?", heading))
    return named or any(re.search(r",0\d|^-0,|^[^,]+$", line) for line in numbers)


def _reader(lines: list[str], separator: str) -> Iterator[list[str]]:
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def _separated(lines: list[str], separator: str) -> Iterator[Row]:
    line = 1
    for cells in _reader(lines, separator):
        whole = "".join(cells)
        # A heading may be wrapped, but a stray quote must not swallow rows.
        if "\n" in whole and re.search(
            rf"[\n{separator}][-+−. ]*[0-9]", whole[whole.index("\n") :]
        ):
            raise InvalidInput(f"line {line} opens a quote that it does not close.")
        if lines[line - 1].strip(" "):
            comment = bool(_COMMENT.match(lines[line - 1])) and cells[0] not in ("#", "%")
            yield Row(line, [cell.strip() for cell in cells], comment)
        line += 1 + whole.count("\n")


def _spaced(lines: list[str], width: int) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        cells = _words(line)
        comment = bool(_COMMENT.match(line))
        if cells and (comment or not any(map(is_value, cells))):
            cells = _headings(line, width) or cells
        if cells:
            yield Row(number, cells, comment)


def _words(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()


def _headings(line: str, width: int) -> list[str] | None:
    """One for each column, although "heat flux (W/m2)" has spaces of its own."""
    for text in line.lstrip("#%! \t").strip(), line.strip():
        with_units = _words(_BEFORE_UNIT.sub("", text))
        units = re.split(r"(?<=[\])]) (?=[\[(])", text)
        for cells in re.split(r"\s{2,}|\t", text), with_units, units, re.split("[,;]", text):
            if len(cells) == width:
                return [cell.strip('" ') for cell in cells]
    return None
