"""A model for other tools. docs/exports.md describes each form."""

import os
from pathlib import Path

from romcert.arrays import Parameters
from romcert.errors import InvalidInput
from romcert.export.c_source import c_source
from romcert.export.fmu import fmu
from romcert.export.state_space import matlab, to_control, to_scipy
from romcert.files.atomic import replacing
from romcert.model import Model
from romcert.model.parameters import named

__all__ = ["c_source", "export", "to_control", "to_scipy"]


def export(
    model: Model, path: str | os.PathLike[str], parameters: Parameters | None = None
) -> str | None:
    """Write the form that the suffix names. Return anything that the user must know about it."""
    path, note = Path(path), None
    suffix = path.suffix.lower()
    if parameters and suffix != ".mat":
        raise InvalidInput("Only a .mat file takes parameter values. The others keep them free.")
    if suffix in (".npz", ".json"):
        model.save(path)
        return None
    if suffix == ".fmu":
        content, note = fmu(model)
    elif suffix == ".c":
        content = c_source(model).encode()
    elif suffix == ".mat":
        content = matlab(model, named(parameters))
    elif suffix == ".html":
        from romcert.report import report

        content = report(model.name, model._repr_html_()).encode()
    else:
        raise InvalidInput(f"{path.name!r} is none of .fmu, .c, .mat, .html, .json and .npz.")
    with replacing(path) as stream:
        stream.write(content)
    return note
