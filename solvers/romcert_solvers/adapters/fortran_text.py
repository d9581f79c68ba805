"""Numbers as Fortran programs print them."""

import re
from contextlib import suppress

import numpy as np

from romcert import limits
from romcert.arrays import Vector
from romcert.errors import SolverError
from romcert.files.numerals import DECIMAL, with_c_exponents

_NUMBER = re.compile(rf"(?:([1-9][0-9]{{0,8}})\*)?([-+]?{DECIMAL})")
# 1.5-10 may have a short exponent, and 2024-01-02 is a date. Neither need be numbers that touch.
_UNCLEAR = re.compile(r"\.\d*[-+]\d+(?![\d.])|\d[-+]0\d")
_SEPARATORS = str.maketrans(",;()[]", "      ")
_STARTS = re.compile(
    r"[\s,;(\[]*([-+]?\.?\d|\*{2,}(?![\s*]*[A-Za-z])|[-+]?(nan|inf(inity)?)\b)", re.IGNORECASE
)


def starts_with_number(line: str) -> bool:
    """Also if that number overflowed its field, or is a NaN."""
    return _STARTS.match(line) is not None


def numbers(text: str) -> Vector:
    """All the numbers in `text`, which must hold nothing else."""
    text = text.translate(_SEPARATORS)
    if "_" in text:  # Python would skip it, and read 1.0_8 as 1.08
        raise _no_number(next(word for word in text.split() if "_" in word))
    with suppress(ValueError):
        return np.array(text.split(), np.float64)
    words = with_c_exponents(text).split()
    with suppress(ValueError):
        return np.array(words, np.float64)
    values: list[float] = []
    for word, written in zip(words, text.split(), strict=True):
        values += _touching(word, written, len(values))
    return np.array(values)


def _touching(word: str, written: str, before: int) -> list[float]:
    """Fields may touch where the second starts with its sign."""
    with suppress(ValueError):
        return [float(word)]
    if _UNCLEAR.search(word):
        raise _no_number(written)
    values: list[float] = []
    place = 0
    while place < len(word):
        found = _NUMBER.match(word, place)
        if found is None or (place and word[place] not in "+-"):
            raise _no_number(written)
        repeats = int(found[1] or 1)
        if before + len(values) + repeats > limits.STATE_SIZE:
            raise SolverError(f"The output repeats a number {repeats} times.")
        values += [float(found[2])] * repeats
        place = found.end()
    return values


def _no_number(word: str) -> SolverError:
    if "**" in word:
        return SolverError(f"The output holds {word[:30]!r}: a number overflowed its field.")
    return SolverError(
        f"The output holds {word[:40]!r}, which is not a number. "
        "If its fields touch, give their `widths`."
    )
