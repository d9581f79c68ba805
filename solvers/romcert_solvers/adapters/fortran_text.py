"""Numbers as Fortran programs print them."""

import re
from contextlib import suppress

import numpy as np

from romcert import limits
from romcert.arrays import Vector
from romcert.errors import SolverError

# An exponent of three digits loses its letter: 1.000000-100.
_NUMBER = re.compile(
    r"(?:(\d{1,9})\*)?([-+]?(?:\d+\.?\d*|\.\d+))(?:[eEdDqQ]([-+]?\d+)|([-+]\d{3})(?![\d.]))?",
    re.ASCII,
)
_SEPARATORS = str.maketrans(",;()[]", "      ")
_STARTS = re.compile(
    r"[\s,;(\[]*([-+]?\.?\d|\*{2,}(?![\s*]*[A-Za-z])|[-+]?(nan|inf(inity)?)\b)", re.IGNORECASE
)


def starts_with_number(line: str) -> bool:
    """Also if that number overflowed its field, or is a NaN."""
    return _STARTS.match(line) is not None


def numbers(text: str) -> Vector:
    """All the numbers in `text`, which must hold nothing else."""
    words = text.translate(_SEPARATORS).split()
    with suppress(ValueError):
        return np.array(words, np.float64)
    values: list[float] = []
    for word in words:
        if "**" in word:
            raise SolverError(f"The output holds {word[:30]!r}: a number overflowed its field.")
        values += _touching(word, len(values))
    return np.array(values)


def _touching(word: str, before: int) -> list[float]:
    """Fields may touch where the second starts with its sign."""
    with suppress(ValueError):
        return [float(word)]
    values: list[float] = []
    place = 0
    while place < len(word):
        found = _NUMBER.match(word, place)
        if found is None or (place and word[place] not in "+-"):
            raise SolverError(
                f"The output holds {word[:40]!r}, which is not a number. "
                "If its fields touch, give their `widths`."
            )
        repeats, mantissa, exponent, bare = found.groups()
        if before + len(values) + int(repeats or 1) > limits.STATE_SIZE:
            raise SolverError(f"The output repeats a number {repeats} times.")
        values += [float(f"{mantissa}e{exponent or bare or 0}")] * int(repeats or 1)
        place = found.end()
    return values
