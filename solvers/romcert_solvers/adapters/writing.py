"""Write a program's input: numbers into templates, and fields into binary files."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import f90nml
import numpy as np
import scipy.io
from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment
from pydantic import Field, PositiveInt

from romcert.arrays import Floats, Indices, Vector
from romcert.errors import InvalidInput, SolverError
from romcert.files import npy
from romcert.schema import Record
from romcert_solvers.adapters.reading import Layout


class Numbers(Record):
    """How numbers go into text."""

    format: str = Field("%.16e", pattern=r"^%[-+ #0]*\d{0,3}(\.\d{1,2})?[eEfFgG]$")
    width: PositiveInt | None = None
    range: tuple[float, float] | None = None

    def texts(self, values: Iterable[float]) -> list[str]:
        # "#" keeps the decimal point, without which Fortran's F10.3 reads 125 as 0.125.
        form = self.format.replace("%", "%#")
        texts = [form % value for value in values]
        stated = re.match(r"%[-+ #0]*(\d*)", self.format)
        width = self.width or int(stated[1] if stated and stated[1] else 0)
        if width and len(longest := max(texts, key=len, default="")) > width:
            raise SolverError(
                f"The number {longest} is longer than the {width} characters that the program "
                "reads. Use a shorter `numbers.format`."
            )
        return texts

    def require_in_range(self, state: Vector) -> None:
        if self.range and not self.range[0] <= state.min() <= state.max() <= self.range[1]:
            raise SolverError(
                f"The state spans [{state.min():g}, {state.max():g}], which is outside "
                f"`numbers.range`, [{self.range[0]:g}, {self.range[1]:g}]."
            )


class Templates:
    """Jinja templates with `<< value >>`, `<% statement %>` and `<# comment #>`."""

    def __init__(self, numbers: Numbers, names: set[str]) -> None:
        self._numbers, self._names = numbers, names
        self.used: set[str] = set()
        self._environment = SandboxedEnvironment(
            *("<%", "%>", "<<", ">>", "<#", "#>"),
            undefined=StrictUndefined,
            finalize=self._printed,
            keep_trailing_newline=True,
            trim_blocks=True,
        )
        self._environment.filters["rows"] = partial(_rows, numbers)

    def compile(self, source: str, what: str) -> Template:
        try:
            used = meta.find_undeclared_variables(self._environment.parse(source))
            template = self._environment.from_string(source)
        except TemplateError as error:
            raise InvalidInput(f"{what}, line {getattr(error, 'lineno', 1)}: {error}") from None
        if unknown := used - self._names:
            known = ", ".join(sorted(self._names))
            raise InvalidInput(f"{what} uses {min(unknown)!r}, which is none of: {known}.")
        self.used |= used
        template.name = what
        return template

    def _printed(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return " ".join(self._numbers.texts(value.ravel().tolist()))
        return self._numbers.texts([value])[0] if isinstance(value, float) else value


def render(template: Template, values: dict[str, Any]) -> str:
    try:
        return template.render(values)
    except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise SolverError(f"{template.name} cannot be filled in: {error}") from None


class Labelled(np.ndarray[Any, np.dtype[np.float64]]):
    """A field's values with its ids. What a template computes from them has none."""

    ids: Indices | None = None


def _rows(
    numbers: Numbers,
    values: Floats,
    form: str = "{0}",
    first: int | None = None,
    per_line: int = 0,
    ids: Indices | None = None,
) -> str:
    """Lines of `form`, where {0}, {1}, ... take the next values.

    {id} takes `ids`, or the field's own, or counts the lines. With `per_line`, that many rows share
    a line.
    """
    texts = numbers.texts(np.ravel(values).tolist())
    width = 1 + max(map(int, re.findall(r"\{(\d+)", form)), default=0)
    if len(texts) % width:
        raise SolverError(f"{len(texts)} values do not fill rows of the form {form!r}.")
    groups = zip(*[iter(texts)] * width, strict=True)
    if ids is None and first is None and isinstance(values, Labelled):
        ids = values.ids
    if ids is None or "{id" not in form:
        ids = np.arange(len(texts) // width) + (1 if first is None else first)
    if len(ids) != len(texts) // width:
        raise SolverError(f"There are {len(ids)} ids for {len(texts) // width} rows of {form!r}.")
    rows = [form.format(*group, id=int(id)) for id, group in zip(ids, groups, strict=True)]
    if per_line:
        rows = ["".join(rows[start : start + per_line]) for start in range(0, len(rows), per_line)]
    return "\n".join(rows)


class Writing(Layout):
    """A field in a file of its own, with no template."""

    format: Literal["text", "namelist", "raw", "records", "npy", "mat"] = "text"
    group: str = "state"

    def write(self, path: Path, name: str, values: Vector, numbers: Numbers) -> None:
        variable, typed = self.variable or name, values.astype(self.dtype)
        if self.format == "text":
            path.write_text(_rows(numbers, values) + "\n", encoding="ascii")
        elif self.format == "namelist":
            f90nml.write({self.group: {variable: values.tolist()}}, path, force=True)
        elif self.format == "raw":
            typed.tofile(path)
        elif self.format == "records":
            with self.records(path, "w") as file:
                file.write_record(typed)
        elif self.format == "npy":
            path.write_bytes(b"".join(npy.encode(typed)))
        else:
            scipy.io.savemat(path, {variable: typed}, appendmat=False, oned_as="column")
