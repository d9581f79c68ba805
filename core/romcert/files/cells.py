"""A text file as a grid of cells, and which cells hold values."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, repeat, takewhile

from romcert.errors import InvalidInput
from romcert.files.clocks import is_clock
from romcert.files.grid import Grid

NUMBER = re.compile(r"[-+−]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eEdD][-+−]?[0-9]+)?")
SWITCHES = {"true": "1", "false": "0"}
COMMENT = re.compile(r"\s*([#%!]+(\s|$)|\*)")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_BEFORE_UNIT = re.compile(r"(?<=[^\s\])])\s(?=[\[(])")


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in SWITCHES or is_clock(cell)


def split(text: str) -> tuple[Grid, str]:
    """Its cells, by the separator that leaves the most digits in values, and that separator."""
    # The end of a file is data. The starts of a few lines outweigh an odd remark.
    tail = reversed(text.rstrip(" \t\n,;").rsplit("\n", 1000)[-1000:])
    filled = islice((line[:1000] for line in tail if re.search(r"\d", line)), 20)
    sample = [line for line in filled if not COMMENT.match(line)]
    marks = [mark for mark in ";\t,|" if any(mark in line for line in sample)]
    separator = max([*marks, " "], key=lambda mark: _digits_read(sample, mark))
    if separator == "," and NUMBER.fullmatch(sample[0].strip()) and _has_decimal_commas(text):
        separator = " "
    if '"' not in text:
        return Grid(text, separator), separator
    lines = text.split("\n")
    rows = map(_cells_of, lines, repeat(" ")) if separator == " " else _quoted(lines, separator)
    return Grid.of(rows), separator


def spaced_headings(line: str, width: int) -> list[str] | None:
    """One for each column, although "heat flux (W/m2)" has spaces of its own."""
    for text in line.lstrip("#%! \t").strip(), line.strip():
        with_units = _cells_of(_BEFORE_UNIT.sub("", text), " ")
        units = re.split(r"(?<=[\])]) (?=[\[(])", text)
        for cells in re.split(r"\s{2,}|\t", text), with_units, units, re.split("[,;]", text):
            if len(cells) == width:
                return [cell.strip('" ') for cell in cells]
    return None


def _digits_read(lines: Sequence[str], mark: str) -> int:
    cells = (cell.strip() for line in lines for cell in _cells_of(line, mark))
    return sum(len(re.sub(r"\D", "", cell)) for cell in cells if is_value(cell))


def _cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _has_decimal_commas(text: str) -> bool:
    """Whether lines such as 1,5 are one column. Its heading or the digits must show that."""
    filled = [*filter(None, map(str.strip, text.split("\n")))]
    titles = [*takewhile(lambda line: not NUMBER.fullmatch(line), filled)]
    heading, numbers = "".join(titles[-1:]), filled[len(titles) :]
    if "," in heading or "." in "".join(numbers) or not all(map(NUMBER.fullmatch, numbers)):
        return False
    named = bool(re.fullmatch(r"\w+( ?[\[(].*)?", heading))
    return named or any(re.search(r",0\d|^-0,|^[^,]+$", line) for line in numbers)


def _quoted(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    """A row for each line. A heading may be wrapped, but a stray quote must not swallow rows."""
    ended, done = (line + "\n" for line in lines), 0
    for cells in (reader := csv.reader(ended, delimiter=separator, skipinitialspace=True)):
        yield cells
        if reader.line_num > (done := done + 1):
            swallowed = "\n" + "".join(cells).partition("\n")[2]
            if re.search(rf"[\n{separator}][-+−. ]*[0-9]", swallowed):
                raise InvalidInput(f"line {done} opens a quote that it does not close.")
            yield from repeat([], reader.line_num - done)
            done = reader.line_num
