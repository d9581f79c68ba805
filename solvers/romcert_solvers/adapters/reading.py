"""Read one field of the state from a program's output file."""

import contextlib
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, dropwhile, islice, takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import f90nml
import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator
from scipy.io import FortranEOFError, FortranFile

from romcert.arrays import Floats, Indices, Matrix, Vector, real
from romcert.errors import InvalidInput, SolverError
from romcert.files.arrays import read_array
from romcert.schema import Record
from romcert_solvers.adapters import fortran_text
from romcert_solvers.adapters.blocks import Block
from romcert_solvers.adapters.foam.dictionary import read_dictionary
from romcert_solvers.adapters.text_rows import read_rows, refuse_unclear_commas


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
FloatType = Annotated[str, Field(pattern=r"^[<>]?f[48]$")]
MarkerType = Annotated[str, Field(pattern=r"^[<>]?[iu][48]$")]
Part = TypeVar("Part")
CHUNK = 2**24
"""Bytes that are read at once, so that the file of a long run is never in memory."""


class Layout(Record):
    """How numbers lie in a file, going in or coming out."""

    path: str
    variable: str | None = None
    dtype: FloatType = "<f8"
    marker: MarkerType = "u4"
    order: Literal["C", "F"] = "F"

    def records(self, path: Path, mode: Literal["r", "w"]) -> FortranFile:
        """Record markers have the byte order of the numbers, unless they state their own."""
        marker = np.dtype(self.marker.replace("i", "u"))
        if self.marker[0] not in "<>":
            marker = marker.newbyteorder(np.dtype(self.dtype).byteorder)
        return FortranFile(path, mode, marker)


class Reading(Layout):
    format: Literal["text", "openfoam", "namelist", "raw", "records", "npy", "mat"] = "text"
    block: Literal["each", "first", "last"] = "each"
    anchor: Pattern | None = None
    skip: NonNegativeInt = 0
    """Lines after the anchor, records, or bytes of a raw file."""
    columns: list[PositiveInt] = []
    id_column: PositiveInt | None = None
    """Rows go to the field's entries by the ids here, in whatever order they come."""
    widths: list[PositiveInt] = []
    stride: PositiveInt = 1
    """Take every such block or record, where other fields lie between."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of text. Without it, a comma that may be one is refused."""
    margins: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """Bytes of other data before and after the field, within each record."""

    @model_validator(mode="after")
    def _ids_go_with_columns(self) -> Self:
        if self.id_column and not (self.format == "text" and self.columns):
            raise ValueError("`id_column` is for text, and needs the `columns` of the values")
        return self

    def blocks(self, path: Path, size: int, ids: Indices | None = None) -> Iterator[Block]:
        """Each block of `size` values in the file. `ids` count from 1 unless they are given."""
        if self.id_column is None:
            yield from self._blocks(path, size)
            return
        rows, width = size // len(self.columns), 1 + len(self.columns)
        ids = np.arange(1, rows + 1) if ids is None else ids
        if len(ids) * len(self.columns) != size:
            raise SolverError(f"{len(ids)} rows of these `columns` are not {size} values.")
        labelled = self.model_copy(update={"columns": [self.id_column, *self.columns]})
        for values, time in labelled._blocks(path, rows * width):
            yield _by_id(values.reshape(rows, width), ids), time

    def _blocks(self, path: Path, size: int) -> Iterator[Block]:
        found: Iterable[Block]
        if self.format == "records":
            # Only the chosen records are decoded: the others may hold anything.
            found = (self._decoded(each, size) for each in self._chosen(self._records(path)))
        else:
            found = self._chosen(self._parse(path, size))
        values = None
        try:
            for values, time in found:
                if len(values) != size:
                    rows = self.format == "text" and not self.columns and len(values) > size
                    advice = " If its rows hold other numbers too, give `columns`." * rows
                    raise SolverError(
                        f"A block holds {len(values)} values, but the field has {size}.{advice}"
                    )
                if not np.isfinite(values).all():
                    raise SolverError(
                        f"Value {np.isfinite(values).argmin() + 1} is NaN or infinite."
                    )
                yield values, time
        except InvalidInput as error:
            raise SolverError(str(error)) from None
        if values is None:
            unmatched = f"There is no match for the anchor '{self.anchor}'."
            raise SolverError(unmatched if self.anchor else "It is empty.")

    def _chosen(self, parts: Iterator[Part]) -> Iterator[Part]:
        """All are read, so that a fault anywhere in the file shows."""
        parts = islice(parts, 0, None, self.stride)
        if self.block == "last":
            yield from deque(parts, maxlen=1)
        yield from (each for index, each in enumerate(parts) if self.block == "each" or not index)

    def _parse(self, path: Path, size: int) -> Iterator[Block]:
        if self.format in ("npy", "mat"):
            yield from _split([self._arranged(read_array(path, self.variable), size)], size)
        elif self.format == "raw":
            yield from _split(self._raw(path), size)
        elif self.format == "openfoam":
            field = read_dictionary(path)
            rows = field.rows("internalField", 1)
            uniform = field.words("internalField")[0] == "uniform"
            yield np.tile(rows.ravel(), size // rows.size if uniform else 1), None
        elif self.format == "namelist":
            yield from ((values, None) for values in self._namelist("".join(_chunks(path))))
        elif self.anchor is None:
            yield from _split(self._unanchored(path, size), size)
        else:
            for found, text in _sections(_chunks(path), self.anchor):
                yield self._table(text.split("\n")[1 + self.skip :], size), self._time(found)

    def _raw(self, path: Path) -> Iterator[Vector]:
        if (length := max(path.stat().st_size - self.skip, 0)) % np.dtype(self.dtype).itemsize:
            raise SolverError(f"Its {length} bytes are no whole number of {self.dtype}.")
        with path.open("rb") as file:
            file.seek(path.stat().st_size - length)
            while content := file.read(CHUNK):
                yield np.frombuffer(content, self.dtype).astype(np.float64)

    def _unanchored(self, path: Path, size: int) -> Iterator[Vector]:
        """All lines of numbers."""
        skip = self.skip
        for lines in map(str.splitlines, _chunks(path)):
            yield self._table([*filter(fortran_text.starts_with_number, lines[skip:])], size)
            skip = max(skip - len(lines), 0)

    def _table(self, lines: list[str], size: int) -> Vector:
        """The first run of lines of numbers."""
        rows = [line for line in lines if line.strip()]
        rows = list(dropwhile(lambda line: not fortran_text.starts_with_number(line), rows))
        rows = list(takewhile(fortran_text.starts_with_number, rows))
        if self.decimal is None:
            refuse_unclear_commas(rows, self.columns, size)
        return read_rows(list(map(self._with_points, rows)), self.widths, self.columns)

    def _with_points(self, text: str) -> str:
        if self.decimal != ",":
            return text
        if "." in text:
            raise SolverError(f"{text.strip()[:80]!r} holds a point, but `decimal` is a comma.")
        return text.replace(",", ".")

    def _time(self, anchor: re.Match[str]) -> float | None:
        if (text := anchor.groupdict().get("time")) is None:
            return None
        if len(times := fortran_text.numbers(self._with_points(text))) != 1:
            raise SolverError(f"The anchor's time {text[:40]!r} is not one number.")
        return float(times[0])

    def _arranged(self, array: Floats, size: int) -> Vector:
        """An array is one state or, with one step in each row, several."""
        if array.size in (0, size) or array.squeeze().ndim <= 1:
            return array.ravel(self.order)
        if array[0].size != size:
            raise SolverError(
                f"Its array has the shape {array.shape}, but the field has {size} values. "
                "Save one step in each row."
            )
        return array.reshape(len(array), size, order=self.order).ravel()

    def _records(self, path: Path) -> Iterator[bytes]:
        size = path.stat().st_size
        try:
            with self.records(path, "r") as file, contextlib.suppress(FortranEOFError):
                for index in count() if size else ():
                    record = file.read_record(np.uint8)
                    if index >= self.skip:
                        yield record.tobytes()
        except (ValueError, TypeError, OSError, MemoryError, OverflowError) as error:
            raise SolverError(
                f"It is cut short, has stray bytes, or does not fit `marker` and `dtype`: {error}"
            ) from None

    def _decoded(self, record: bytes, size: int) -> Block:
        due = size * np.dtype(self.dtype).itemsize + sum(self.margins)
        if len(record) != due:
            margins = " and the `margins`" * any(self.margins)
            raise SolverError(
                f"A record holds {len(record)} bytes, but {size} values of {self.dtype}{margins} "
                f"take {due}. Pass over other records with `skip` or `stride`, and over other "
                "data in this one with `margins`."
            )
        return np.frombuffer(record, self.dtype, size, self.margins[0]).astype(np.float64), None

    def _namelist(self, text: str) -> list[Vector]:
        name = (self.variable or "").lower()
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                groups: list[Any] = [group for _, group in f90nml.reads(text).items()]
        except Exception as error:  # the parser fails by assertions and by StopIteration too
            raise SolverError(f"It is no readable namelist: {error!r}.") from None
        if not any(name in group for group in groups):
            raise SolverError(f"No namelist in it has the `variable` {name!r}.")
        return [real(group[name], name).ravel() for group in groups if name in group]


def _chunks(path: Path) -> Iterator[str]:
    """Its text, in whole lines."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while chunk := file.read(CHUNK):
            yield chunk + file.readline()


def _sections(chunks: Iterator[str], anchor: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, and the text from its last character to the next match."""
    text, start = "", 0
    for chunk in chain(chunks, [""]):
        text += chunk
        found = list(re.compile(anchor, re.MULTILINE).finditer(text, start))
        ends = [each.start() for each in found[1:]] + [len(text)] * (not chunk)
        yield from (
            (each, text[each.end() - 1 : end]) for each, end in zip(found, ends, strict=False)
        )
        if found:  # the last is open still. Its line is kept whole, for patterns that look behind
            line = text.rfind("\n", 0, found[-1].start()) + 1
            text, start = text[line:], found[-1].start() - line


def _split(pieces: Iterable[Vector], size: int) -> Iterator[Block]:
    """Values left over may as well lie before the first block as after the last."""
    rest, total = np.empty(0), 0
    for piece in pieces:
        values, total = np.append(rest, piece) if len(rest) else piece, total + len(piece)
        whole, rest = np.split(values, [len(values) - len(values) % size])
        yield from ((each, None) for each in whole.reshape(-1, size))
    if len(rest):
        raise SolverError(f"It holds {total} values, which is no whole number of fields of {size}.")


def _by_id(rows: Matrix, ids: Indices) -> Vector:
    """The values of rows that begin with an id, in the order of `ids`."""
    order = np.argsort(rows[:, 0])
    if not np.array_equal(rows[order, 0], np.sort(ids)):
        raise SolverError(f"It has no row for the id {np.setdiff1d(ids, rows[:, 0])[0]}.")
    return rows[order[np.argsort(np.argsort(ids))], 1:].ravel()
