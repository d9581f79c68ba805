"""Rows of numbers in a program's output, checked so that no value lands in another's place."""

import re
from itertools import accumulate, pairwise

import numpy as np

from romcert.arrays import Vector
from romcert.errors import SolverError
from romcert.files.numerals import shapes
from romcert_solvers.adapters.fortran_text import numbers

_EMPTY_CELL = re.compile(r"[,;]\s*[,;].*\d")
_EMPTY_FIRST_CELL = re.compile(r"\s*[,;]")
_COMMA_AFTER_WHOLE = re.compile(r"(?:^|[\s;])[-+]?\d*,\d")
_OTHER_SEPARATOR = re.compile(r"[\d.][\s;]+[-+.,]?\d")
_NO_DECIMAL_COMMA = re.compile(r"\.|,(?!\d)|,\d+,")


def read_rows(rows: list[str], widths: list[int], columns: list[int]) -> Vector:
    """The numbers of these `columns`, counted from 1, or of all. `widths` cut the rows up."""
    cuts = list(pairwise(accumulate(widths, initial=0)))
    fields = [_fields(row, cuts) for row in rows] if widths else []
    lines = [" ".join(each) for each in fields] or rows
    text = "\n".join(lines)
    values = numbers(text)
    if widths and len(values) != sum(map(len, fields)):
        field = next(field for each in fields for field in each if len(numbers(field)) != 1)
        raise SolverError(f"The field {field[:40]!r} is not one number. Check the `widths`.")
    if "," in text or ";" in text:
        for row in _unlike(lines):
            if _EMPTY_CELL.search(row) or (columns and _EMPTY_FIRST_CELL.match(row)):
                raise SolverError(f"The line {row[:80]!r} has an empty cell.")
    if not columns or not rows:
        return values
    width = max(len(numbers(lines[0])), *columns)
    # A repeat count, as in 3*1.0, makes lines of one shape differ in length.
    for row in lines if "*" in text else _unlike(lines):
        if len(numbers(row)) != width:
            raise SolverError(f"Not every row has {width} columns: see {row[:80]!r}.")
    return values.reshape(-1, width)[:, np.array(columns) - 1].ravel()


def refuse_unclear_commas(rows: list[str], columns: list[int], size: int) -> None:
    """Commas are taken to separate numbers, unless they could as well lie within them."""
    if not any("," in row for row in rows):
        return
    unlike = _unlike(rows)
    suspects = list(filter(_COMMA_AFTER_WHOLE.search, unlike))
    unclear = list(filter(_OTHER_SEPARATOR.search, suspects))
    if suspects and not unclear and not any(map(_NO_DECIMAL_COMMA.search, unlike)):
        # Each line is like 300,5. That is two numbers only if the field needs both.
        needs_both = max(columns) > 1 if columns else len(numbers(" ".join(rows))) == size
        unclear = [] if needs_both else suspects
    if unclear:
        raise SolverError(
            f"In {unclear[0].strip()[:80]!r}, a comma may mark decimals or thousands. For decimal "
            'commas set `decimal = ","`. If commas separate the numbers, set `decimal = "."`.'
        )


def _unlike(rows: list[str]) -> list[str]:
    """One row of each shape."""
    return list(dict(zip(shapes("\n".join(rows)), rows, strict=True)).values())


def _fields(row: str, cuts: list[tuple[int, int]]) -> list[str]:
    """A row may end early, but a blank field within it would shift those that follow."""
    row = row.rstrip()
    if len(row) > cuts[-1][1]:
        raise SolverError(f"The line {row[:80]!r} is longer than its `widths`.")
    fields = [row[start:end] for start, end in cuts if start < len(row)]
    if any(map(str.isspace, fields)):
        raise SolverError(f"The line {row[:80]!r} has a blank field. Check the `widths`.")
    return fields
