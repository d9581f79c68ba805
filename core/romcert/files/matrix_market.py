"""Matrix Market files. SciPy converts the numbers, once every line is known to hold only those.

Left alone, it reads a number as far as it can and drops the rest of the line: -0.6D+02 is -0.6.
"""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.numerals import DECIMAL, shapes, with_c_exponents

_BANNER = re.compile(
    r"\s*%%?matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|complex|pattern)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)(?!\S)"
)
_WHOLE = re.compile("[0-9]+")
_REAL = re.compile(f"-?{DECIMAL}")
_LEADING_PLUS = re.compile(r"\+(?<!\S.)(?=[0-9.])")
_COMMENT = re.compile(r"%(?<!\S.).*")
_CHUNK = 2**18
"""Characters checked at once: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class _Header:
    layout: str
    field: str
    symmetry: str
    sizes: list[int]
    lines: int

    @property
    def entries(self) -> int:
        """How many the file must list. A symmetric array lists one triangle."""
        if self.layout == "coordinate":
            return self.sizes[2]
        rows, columns = self.sizes
        diagonal = -rows if self.symmetry == "skew-symmetric" else rows
        return rows * columns if self.symmetry == "general" else (rows * rows + diagonal) // 2

    def __str__(self) -> str:
        """For SciPy, with as many lines as in the file, so that its messages count them right."""
        banner = f"%%MatrixMarket matrix {self.layout} real {self.symmetry}\n"
        return banner + "%\n" * (self.lines - 2) + " ".join(map(str, self.sizes)) + "\n"


def is_matrix_market(path: Path) -> bool:
    """By its first line, whatever its name. One that cannot be read is none."""
    with suppress(OSError, EOFError, zlib.error):
        if path.is_file():  # a look into a pipe would use it up
            with _opened(path) as stream:
                return bool(re.match(r"\s*%%?matrixmarket\s", stream.readline(256).lower()))
    return False


def read_matrix_market(path: Path) -> Any:
    """A dense array, or a sparse one in which an entry that is listed twice counts as the sum."""
    import scipy.io

    checked = io.BytesIO()
    with _opened(path) as stream:
        header = _header(stream)
        checked.write(str(header).encode())
        for text in _entries(stream, header):
            checked.write(text.encode())
            limits.within(limits.ARRAY_BYTES, checked.tell(), "The size in bytes")
    checked.seek(0)
    matrix: Any = scipy.io.mmread(checked, spmatrix=False)
    if header.layout == "coordinate" and header.symmetry != "general":
        # SciPy puts the mirror images after the entries that are listed.
        _refuse_both_triangles(matrix.row[: header.entries], matrix.col[: header.entries])
    return matrix


def _opened(path: Path) -> Any:
    """Only comments can hold letters that are not ASCII, so their encoding does not matter."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _header(stream: IO[str]) -> _Header:
    first = stream.readline()
    if (banner := _BANNER.match(first.lower())) is None:
        raise InvalidInput(
            f"line 1 is {first.strip()[:80]!r}, and not a banner such as "
            "'%%MatrixMarket matrix coordinate real general'."
        )
    layout, field, symmetry = banner.groups()
    if field == "complex":
        raise InvalidInput("it holds complex numbers, and only real ones are read.")
    if field == "pattern":
        raise InvalidInput("it is a pattern, which has no values. Save the matrix as 'real'.")
    filled = ((n, line) for n, line in enumerate(stream, 2) if _COMMENT.sub("", line).strip())
    number, line = next(filled, (0, ""))
    names = ["rows", "columns", "entries"] if layout == "coordinate" else ["rows", "columns"]
    words = _respelled(line).split()
    if len(words) != len(names) or not all(map(_WHOLE.fullmatch, words)):
        found = f"line {number} is {line.strip()[:80]!r}" if number else "it ends"
        raise InvalidInput(f"{found} where the numbers of {', '.join(names)} are due.")
    header = _Header(layout, field, symmetry, [int(word) for word in words], number)
    if symmetry != "general" and header.sizes[0] != header.sizes[1]:
        raise InvalidInput(f"it is called {symmetry}, but is not square.")
    limits.within(limits.ARRAY_BYTES // 8, header.entries, "The number of entries")
    return header


def _entries(stream: IO[str], header: _Header) -> Iterator[str]:
    """The rest of the file in pieces, checked, and spelled as SciPy reads it right."""
    line, entries = header.lines + 1, 0
    is_plain = cache(lambda shape: _respelled(shape) == shape and not _fault(shape, header))
    while text := stream.read(_CHUNK) + stream.readline():
        text = text.removesuffix("\n")
        found = shapes(text)
        distinct = set(found)
        if not all(map(is_plain, distinct)):
            written, text = text, _respelled(text)
            found = shapes(text)
            distinct = set(found)
            if faulty := {shape for shape in distinct if not is_plain(shape)}:
                index = next(i for i, shape in enumerate(found) if shape in faulty)
                row = written.split("\n")[index]
                cause = _fault(_respelled(row), header)
                raise InvalidInput(f"line {line + index} is {row.strip()[:80]!r}: {cause}")
        entries += len(found) - sum(found.count(each) for each in distinct if not each.strip())
        line += len(found)
        yield text + "\n"
    if entries != header.entries:
        raise InvalidInput(
            f"it lists {entries:,} entries, but its sizes ask for {header.entries:,}."
        )


def _respelled(text: str) -> str:
    """Without comments, Fortran's exponents and leading plus signs, but with all its lines."""
    return _LEADING_PLUS.sub("", with_c_exponents(_COMMENT.sub("", text)))


def _fault(line: str, header: _Header) -> str | None:
    """Why a line is neither blank nor one entry."""
    if not (words := re.findall(r"[^ \t]+", line)):
        return None
    if "," in line:
        return "write numbers with decimal points, and put blanks between them, not commas."
    if header.layout == "array" and len(words) != 1:
        return "an array has one value on each line."
    if header.layout == "coordinate" and len(words) != 3:
        return "an entry is a row, a column and one value."
    *indices, value = words
    if not all(map(_WHOLE.fullmatch, indices)):
        return "rows and columns are counted from 1, in digits alone."
    if not _REAL.fullmatch(value):
        return "its value is not a finite number."
    if header.field == "integer" and not _WHOLE.fullmatch(value.removeprefix("-")):
        return "its value is not an integer. Say 'real' in the banner."
    return None


def _refuse_both_triangles(rows: NDArray[Any], columns: NDArray[Any]) -> None:
    """Each entry of a symmetric file is mirrored, so a pair that is listed would count twice."""
    above, below = rows < columns, rows > columns
    if not (above.any() and below.any()):
        return
    size = int(max(rows.max(), columns.max())) + 1
    places = np.minimum(rows, columns).astype(np.int64) * size + np.maximum(rows, columns)
    if len(twice := np.intersect1d(places[above], places[below])):
        i, j = (index + 1 for index in divmod(int(twice[0]), size))
        raise InvalidInput(
            f"it lists both ({i}, {j}) and ({j}, {i}), but its banner asks for one triangle. "
            "Say 'general' there."
        )
