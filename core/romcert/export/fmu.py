"""An FMI 2.0 co-simulation FMU, with its C source and, if there is a compiler, a binary."""

import hashlib
import io
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import romcert
from romcert.errors import RomcertError
from romcert.export.c_source import LARGEST_BASIS, c_source, exported_certificate, template
from romcert.model import Model

IDENTIFIER = "romcert_model"
MOST_STATES = 2000
"""A model without outputs shows its states instead, if they are no more than these."""
BINARIES = {"linux": "linux64/{}.so", "darwin": "darwin64/{}.dylib", "win32": "win64/{}.dll"}


def fmu(model: Model) -> tuple[bytes, str | None]:
    """The archive, and a note if it has no binary."""
    source, groups = c_source(model), _variables(model)
    guid = str(uuid.UUID(bytes=hashlib.sha256(source.encode()).digest()[:16]))
    *firsts, count = accumulate(map(len, groups.values()), initial=0)
    interface = template("fmu.c").render(
        model=model,
        guid=guid,
        count=count,
        firsts=dict(zip(groups, firsts, strict=True)),
        defaults=[each.value(0) for each in model.operators.parameters],
    )
    sources = {"model.c": source, "fmu.c": interface}
    stream, binary = io.BytesIO(), _compiled(sources)
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("modelDescription.xml", _description(model, guid, groups))
        for name, text in sources.items():
            archive.writestr(f"sources/{name}", text)
        if binary is not None:
            archive.writestr("binaries/" + BINARIES[sys.platform].format(IDENTIFIER), binary)
    note = "No C compiler was found, so the FMU holds only its source, for the importer to build."
    return stream.getvalue(), None if binary else note


def _variables(model: Model) -> dict[str, list[str]]:
    """The names in each group, in the order of their value references."""

    def numbered(stem: str, count: int, ending: str = "") -> list[str]:
        return [f"{stem}_{index + 1}{ending}" for index in range(count)]

    outputs = 0 if model.outputs is None else len(model.outputs.offset)
    groups = {
        "input": numbered("input", model.input_size),
        "parameter": [],
        "output": numbered("output", outputs),
        "reduced": numbered("reduced", model.rank),
    }
    if not outputs and model.state_size <= MOST_STATES and model.basis.size <= LARGEST_BASIS:
        groups["state"] = numbered("state", model.state_size)
    if exported_certificate(model):
        groups |= {
            "output_bound": numbered("output", outputs, "_bound"),
            "error_bound": ["error_bound"],
        }
    taken = {"", *(name for names in groups.values() for name in names)}
    for each in model.operators.parameters:
        name = _text(each.name)
        while name in taken:
            name += "_"
        groups["parameter"].append(name)
        taken.add(name)
    return groups


def _description(model: Model, guid: str, groups: dict[str, list[str]]) -> bytes:
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=_text(model.name),
        guid=guid,
        description=_text(model.certificate.promise)
        if "error_bound" in groups
        else "No error bound.",
        generationTool=f"romcert {romcert.__version__}",
    )
    kind = SubElement(
        root,
        "CoSimulation",
        modelIdentifier=IDENTIFIER,
        canGetAndSetFMUstate="true",
        canNotUseMemoryManagementFunctions="true",
    )
    SubElement(SubElement(kind, "SourceFiles"), "File", name="fmu.c")
    horizon = getattr(exported_certificate(model), "rich", None)
    steps = horizon.growth.horizon if horizon else 100
    SubElement(
        root,
        "DefaultExperiment",
        startTime="0",
        stopTime=repr(steps * model.dt),
        stepSize=repr(model.dt),
    )
    listed, structure = SubElement(root, "ModelVariables"), SubElement(root, "ModelStructure")
    outputs, initial = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")
    parameters = iter(model.operators.parameters)
    names = [(group, name) for group, members in groups.items() for name in members]
    for reference, (group, name) in enumerate(names):
        variable = SubElement(listed, "ScalarVariable", name=name, valueReference=str(reference))
        real = SubElement(variable, "Real")
        if group == "input":
            variable.attrib |= {"causality": "input"}
            real.attrib |= {"start": "0"}
        elif group == "parameter":
            each = next(parameters)
            variable.attrib |= {"causality": "parameter", "variability": "fixed"}
            real.attrib |= {
                "start": repr(each.value(0)),
                "min": repr(each.low),
                "max": repr(each.high),
            }
        else:
            variable.attrib |= {"causality": "output", "variability": "discrete"}
            for unknowns in (outputs, initial):
                SubElement(unknowns, "Unknown", index=str(reference + 1), dependencies="")
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _text(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text).strip()


def _compiled(sources: dict[str, str]) -> bytes | None:
    compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    if compiler is None or sys.platform not in BINARIES:
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).write_text(text, encoding="ascii")
        command = [compiler, "-std=c99", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "fmu.c"]
        done = subprocess.run(
            [*command, "-o", "binary", "-lm"], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RomcertError(f"The C compiler failed on the FMU:\n{done.stderr[-2000:]}")
        return Path(folder, "binary").read_bytes()
