"""Read one field of the state from a program's output file."""

import contextlib
import io
import re
from itertools import accumulate, dropwhile, pairwise, takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

import f90nml
import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt
from scipy.io import FortranEOFError, FortranFile

from romcert.arrays import Vector, real
from romcert.errors import InvalidInput, SolverError
from romcert.files.arrays import read_array
from romcert.schema import Record
from romcert_solvers.adapters import fortran_text


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
FloatType = Annotated[str, Field(pattern=r"^[<>]?f[48]$")]
MarkerType = Annotated[str, Field(pattern=r"^[<>]?[iu][48]$")]
Block = tuple[Vector, float | None]
"""The values of one step, and the time that the program reports for them."""

_FOAM_FIELD = re.compile(
    r"internalField\s+(?:uniform\s+(?P<uniform>[^;]*)|nonuniform\s+(?:List<\w+>)?\s*\d+\s*(?P<list>[^;]*));"
)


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
    widths: list[PositiveInt] = []
    stride: PositiveInt = 1
    """Take every such block or record, where other fields lie between."""

    def blocks(self, path: Path, size: int) -> list[Block]:
        """Every block of `size` values in the file."""
        try:
            found = self._parse(path, size)[:: self.stride]
        except InvalidInput as error:
            raise SolverError(str(error)) from None
        found = {"each": found, "first": found[:1], "last": found[-1:]}[self.block]
        if not found:
            raise SolverError(
                f"There is no match for the anchor {self.anchor!r}."
                if self.anchor
                else "It is empty."
            )
        for values, _ in found:
            if len(values) != size:
                raise SolverError(f"A block holds {len(values)} values, but the field has {size}.")
            if not np.isfinite(values).all():
                raise SolverError(f"Value {np.isfinite(values).argmin() + 1} is NaN or infinite.")
        return found

    def _parse(self, path: Path, size: int) -> list[Block]:
        if self.format == "records":
            return [(values, None) for values in self._records(path)]
        if self.format in ("npy", "mat"):
            return _split(self._arranged(read_array(path, self.variable), size), size)
        if self.format == "raw":
            content = path.read_bytes()[self.skip :]
            if len(content) % np.dtype(self.dtype).itemsize:
                raise SolverError(f"Its {len(content)} bytes are no whole number of {self.dtype}.")
            return _split(np.frombuffer(content, self.dtype).astype(np.float64), size)
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if self.format == "openfoam":
            return [(_foam_values(text, size), None)]
        if self.format == "namelist":
            return [(values, None) for values in self._namelist(text)]
        if self.anchor is None:
            return _split(self._table(text.splitlines(), whole=True), size)
        anchors = list(re.finditer(self.anchor, text, re.MULTILINE))
        ends = [each.start() for each in anchors[1:]] + [len(text)]
        return [
            (self._table(text[found.end() - 1 : end].split("\n")[1:]), _reported_time(found))
            for found, end in zip(anchors, ends, strict=False)
        ]

    def _table(self, lines: list[str], whole: bool = False) -> Vector:
        """The first run of lines of numbers or, for a `whole` file, all of them."""
        rows = [line for line in lines[self.skip :] if line.strip()]
        if whole:
            rows = list(filter(fortran_text.starts_with_number, rows))
        rows = list(dropwhile(lambda line: not fortran_text.starts_with_number(line), rows))
        rows = list(takewhile(fortran_text.starts_with_number, rows))
        if self.widths:
            cuts = list(pairwise(accumulate(self.widths, initial=0)))
            if overlong := next((row for row in rows if row[cuts[-1][1] :].strip()), None):
                raise SolverError(f"The line {overlong[:80]!r} is longer than its `widths`.")
            rows = [" ".join(row[start:end] for start, end in cuts) for row in rows]
        values = fortran_text.numbers("\n".join(rows))
        if not self.columns or not rows:
            return values
        width = len(fortran_text.numbers(rows[0]))
        if len(values) != width * len(rows) or max(self.columns) > width:
            raise SolverError(f"Not every row has {max(width, *self.columns)} columns.")
        return values.reshape(-1, width)[:, np.array(self.columns) - 1].ravel()

    def _arranged(self, array: Vector, size: int) -> Vector:
        """An array is one state or, with one step in each row, several."""
        return array.ravel(self.order) if array.size == size else array.ravel()

    def _records(self, path: Path) -> list[Vector]:
        found, size = [], path.stat().st_size
        try:
            with self.records(path, "r") as file, contextlib.suppress(FortranEOFError):
                while size:
                    found.append(file.read_record(np.uint8))
        except (ValueError, TypeError, OSError, MemoryError, OverflowError) as error:
            raise SolverError(
                f"Its record markers do not fit `marker` and `dtype`: {error}"
            ) from None
        width = np.dtype(self.dtype).itemsize
        return [
            each[: len(each) // width * width].view(self.dtype).astype(float)
            for each in found[self.skip :]
        ]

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


def _split(values: Vector, size: int) -> list[Block]:
    return [(values[start : start + size], None) for start in range(0, len(values), size)]


def _reported_time(anchor: re.Match[str]) -> float | None:
    if (text := anchor.groupdict().get("time")) is None:
        return None
    if len(times := fortran_text.numbers(text)) != 1:
        raise SolverError(f"The anchor's time {text[:40]!r} is not one number.")
    return float(times[0])


def _foam_values(text: str, size: int) -> Vector:
    if (found := _FOAM_FIELD.search(text)) is None:
        raise SolverError("It has no internalField in ASCII.")
    repeated = found["uniform"] or (found["list"] or "").startswith("{")
    values = fortran_text.numbers((found["uniform"] or found["list"] or "").strip("{} \n"))
    return np.tile(values, size // len(values)) if repeated and len(values) else values
