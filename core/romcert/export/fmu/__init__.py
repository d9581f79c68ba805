"""A co-simulation FMU of FMI 2.0 or 3.0, with its C source and its binaries."""

import hashlib
import io
import uuid
import zipfile
from itertools import accumulate

from romcert.export.c_source import model_source
from romcert.export.c_text import identifier, template
from romcert.export.fmu.binaries import binaries
from romcert.export.fmu.description import Description
from romcert.export.fmu.variables import clock, variables_of
from romcert.export.unfolding import unfolded
from romcert.model import Model


def archive(model: Model, name: str, version: int) -> bytes:
    """`name` gives the model identifier, which names the binaries and the source's functions."""
    model, prefix = unfolded(model), f"romcert_{identifier(name)}"
    groups = variables_of(model)
    source, packed = (
        model_source(model, prefix, basis="state" in groups, packed=packed)
        for packed in (False, True)
    )
    digest = hashlib.sha256(ascii([source, groups, version]).encode()).digest()
    token = str(uuid.UUID(bytes=digest[:16]))
    interface = template(f"fmu/fmi{version}.c").render(
        version=version,
        identifier=prefix,
        token=token,
        step=clock(model)[0],
        firsts=dict(zip(groups, accumulate(map(len, groups.values()), initial=0), strict=False)),
        settable=groups["input"] + groups["parameter"],
    )
    variables = [each for group in groups.values() for each in group]
    files = Description(model, variables, version, prefix, token).files()
    files |= {"sources/fmu.c": interface.encode(), "sources/model.c": source.encode()}
    header = template("fmu/functions.h").render(version=version)
    built = {"fmu.c": interface, "model.c": packed, f"fmi{version}Functions.h": header}
    return _zipped(files | binaries(built, version, prefix))


def _zipped(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return stream.getvalue()
