"""A model for other tools. docs/exports.md describes each form."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from romcert.arrays import Parameters
from romcert.errors import InvalidInput
from romcert.export.c_source import c_source
from romcert.export.fmu import fmu, note_on_binary
from romcert.export.state_space import matlab, to_control, to_scipy
from romcert.files import documents
from romcert.files.atomic import replacing
from romcert.model import Model
from romcert.model.parameters import named

__all__ = ["FORMATS", "c_source", "export", "exported", "to_control", "to_scipy"]


@dataclass(frozen=True)
class Format:
    title: str
    write: Callable[..., bytes]
    """Takes the model and, if it `fixes_parameters`, their values."""
    fixes_parameters: bool = False
    note: Callable[[], str | None] = lambda: None
    needs_time: bool = True


def _report(model: Model) -> bytes:
    from romcert.report import report  # matplotlib is slow to import

    return report(model.name, model._repr_html_()).encode()


FORMATS = {
    "npz": Format("NPZ", lambda model: documents.to_npz(model.to_tree()), needs_time=False),
    "json": Format("JSON", lambda model: documents.to_json(model.to_tree()), needs_time=False),
    "html": Format("Report", _report, needs_time=False),
    "fmu": Format("FMU", fmu, note=note_on_binary),
    "c": Format("C", lambda model: c_source(model).encode()),
    "mat": Format("MAT", matlab, fixes_parameters=True),
}
"""By suffix. The command line, the HTTP API and the web page offer all that is here."""


def exported(model: Model, suffix: str, parameters: Parameters | None = None) -> bytes:
    """The content of the file with this suffix."""
    if (form := FORMATS.get(suffix)) is None:
        raise InvalidInput(f"'.{suffix[:20]}' is none of .{', .'.join(FORMATS)}.")
    if form.needs_time and model.system.steady:
        others = ", .".join(name for name, each in FORMATS.items() if not each.needs_time)
        raise InvalidInput(
            f"A steady model has no {form.title} export. It is written as .{others}."
        )
    if form.fixes_parameters:
        return form.write(model, named(parameters))
    if parameters:
        raise InvalidInput(f"A .{suffix} file takes no parameter values: it keeps them free.")
    return form.write(model)


def export(
    model: Model, path: str | os.PathLike[str], parameters: Parameters | None = None
) -> str | None:
    """Write the form that the suffix names. Return anything that the user must know about it."""
    content = exported(model, suffix := Path(path).suffix[1:].lower(), parameters)
    with replacing(Path(path)) as stream:
        stream.write(content)
    return FORMATS[suffix].note()
