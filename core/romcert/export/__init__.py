"""A model for other tools. docs/exports.md describes each form."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from romcert.arrays import Parameters
from romcert.errors import InvalidInput
from romcert.export.c_source import c_source, note_on_bound, stepped_operators
from romcert.export.fmu import archive
from romcert.export.fmu.binaries import note_on_binaries
from romcert.export.state_space import (
    linear_operators,
    matlab,
    note_on_inputs,
    to_control,
    to_scipy,
)
from romcert.export.unfolding import note_on_no_bound
from romcert.files import documents
from romcert.files.atomic import replacing
from romcert.model import Model
from romcert.model.dynamics import Operators
from romcert.model.parameters import named

__all__ = [
    "FORMATS",
    "c_source",
    "export",
    "exported",
    "lacks",
    "refusal",
    "to_control",
    "to_scipy",
]


@dataclass(frozen=True)
class Format:
    title: str
    write: Callable[..., bytes]
    """Takes the model and, if it `fixes_parameters`, their values or, if it `is_code`, a name."""
    fixes_parameters: bool = False
    is_code: bool = False
    operators: Callable[[Model], Operators] | None = None
    """For a form that holds the dynamics in time: it refuses a model that does not fit."""
    notes: tuple[Callable[[Model], str | None], ...] = ()
    """Each names something that the file lacks, in one line of ASCII."""


def _code(title: str, write: Callable[..., bytes], *notes: Callable[[Model], str | None]) -> Format:
    return Format(
        title, write, is_code=True, operators=stepped_operators, notes=(note_on_bound, *notes)
    )


def _fmu(title: str, version: int) -> Format:
    return _code(title, partial(archive, version=version), lambda _: note_on_binaries())


def _report(model: Model) -> bytes:
    from romcert.report import report  # matplotlib is slow to import

    return report(model.name, model._repr_html_()).encode()


FORMATS = {
    "npz": Format("NPZ", lambda model: documents.to_npz(model.to_tree())),
    "json": Format("JSON", lambda model: documents.to_json(model.to_tree())),
    "html": Format("Report", _report),
    "fmu": _fmu("FMU", 2),
    "fmi3.fmu": _fmu("FMU 3.0", 3),
    "c": _code("C", lambda model, name: c_source(model, name).encode()),
    "mat": Format(
        "MAT",
        matlab,
        fixes_parameters=True,
        operators=linear_operators,
        notes=(note_on_no_bound, note_on_inputs),
    ),
}
"""By suffix. The command line, the HTTP API and the web page offer all that is here."""


def refusal(model: Model, suffix: str) -> str | None:
    """Why the model cannot be written with this suffix, or None if it can."""
    if (form := FORMATS.get(suffix)) is None:
        return f"The file's suffix names the form, and must be one of .{', .'.join(FORMATS)}."
    if form.operators is None:
        return None
    if model.system.steady:
        others = ", .".join(name for name, each in FORMATS.items() if each.operators is None)
        return f"A steady model has no {form.title} export. It is written as .{others}."
    try:
        form.operators(model)
    except InvalidInput as error:
        return str(error)
    return None


def lacks(model: Model, suffix: str) -> list[str]:
    """What an export with this suffix would leave out, such as the bound, as lines of ASCII."""
    return [found for note in FORMATS[suffix].notes if (found := note(model))]


def exported(
    model: Model, suffix: str, parameters: Parameters | None = None, *, name: str | None = None
) -> bytes:
    """The bytes that `export` would write, for a `suffix` without its dot, such as "fmu".

    The functions of a C file or an FMU are called after `name`, or else after the model.
    """
    if reason := refusal(model, suffix):
        raise InvalidInput(reason)
    form = FORMATS[suffix]
    if form.fixes_parameters:
        return form.write(model, named(parameters))
    if parameters:
        raise InvalidInput(f"A .{suffix} file takes no parameter values: it keeps them free.")
    return form.write(model, name or model.name) if form.is_code else form.write(model)


def export(
    model: Model,
    path: str | os.PathLike[str],
    parameters: Parameters | None = None,
    *,
    fmi: int | None = None,
) -> str | None:
    """Write a model for another tool. Returns a note on what the file lacks, or None.

    path: Its suffix names the form: .html, .fmu, .c, .mat, .npz or .json.
    parameters: For .mat only, a value for each.
    fmi: For an FMU, 2 or 3. Default: 2, unless the name ends with `.fmi3.fmu`.
    """
    path = Path(path)
    name, suffix = path.stem, path.suffix[1:].lower()
    if (longer := "".join(path.suffixes[-2:])[1:].lower()) in FORMATS:
        name, suffix = path.name[: -len(longer) - 1], longer
    if fmi is not None:
        suffix = _of_version(suffix, fmi)
    content = exported(model, suffix, parameters, name=name)
    with replacing(path) as stream:
        stream.write(content)
    return " ".join(lacks(model, suffix)) or None


def _of_version(suffix: str, fmi: int) -> str:
    versions = {2: "fmu", 3: "fmi3.fmu"}
    if fmi not in versions:
        raise InvalidInput(f"The version of FMI is 2 or 3, not {fmi!r}.")
    if suffix not in ("fmu", versions[fmi]):
        raise InvalidInput(f"FMI {fmi} is written as .fmu, not as .{suffix[:20]}.")
    return versions[fmi]
