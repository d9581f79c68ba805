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
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import romcert
from romcert.errors import RomcertError
from romcert.export.c_source import LARGEST_BASIS, c_source, exported_certificate, template
from romcert.export.unfolding import unfolded
from romcert.model import Model
from romcert.system import ERROR_BOUND, Quantity, distinct, named

IDENTIFIER = "romcert_model"
MOST_STATES = 2000
"""A model without outputs shows its states instead, if they are no more than these."""
UNCERTIFIED_STEPS = 100
"""The run that a tool offers first, where no horizon sets one: enough to see a response."""
BINARIES = {"linux": "linux64/{}.so", "darwin": "darwin64/{}.dylib", "win32": "win64/{}.dll"}

Variables = dict[str, list[Quantity]]
"""Those of each group, in the order of their value references."""


def fmu(model: Model) -> bytes:
    model = unfolded(model)
    source, groups = c_source(model), _variables(model)
    guid = str(uuid.UUID(bytes=hashlib.sha256(source.encode()).digest()[:16]))
    *firsts, count = accumulate(map(len, groups.values()), initial=0)
    interface = template("fmu.c").render(
        model=model,
        guid=guid,
        count=count,
        firsts=dict(zip(groups, firsts, strict=True)),
        defaults=[each.value(0) for each in model.dynamics.parameters],
    )
    sources = {"model.c": source, "fmu.c": interface}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("modelDescription.xml", _description(model, guid, groups))
        for name, text in sources.items():
            archive.writestr(f"sources/{name}", text)
        if compiler := _compiler():
            binary = BINARIES[sys.platform].format(IDENTIFIER)
            archive.writestr(f"binaries/{binary}", _compiled(compiler, sources))
    return stream.getvalue()


def note_on_binary() -> str | None:
    note = "No C compiler was found, so the FMU holds only its source, for the importer to build."
    return None if _compiler() else note


def _variables(model: Model) -> Variables:
    system, reduced = model.system, named((), model.rank, "reduced")
    taken = {"", ERROR_BOUND.name, *(each.name for each in reduced)}

    def own(quantities: Iterable[Quantity]) -> list[Quantity]:
        return distinct(
            (Quantity(_text(each.name), _text(each.unit)) for each in quantities), taken
        )

    groups = {"input": own(system.inputs), "parameter": [], "output": own(system.outputs)}
    groups["reduced"] = list(reduced)
    if not system.outputs and model.state_size <= MOST_STATES and model.basis.size <= LARGEST_BASIS:
        groups["state"] = own(map(system.entry, range(model.state_size)))
    if exported_certificate(model):
        groups["output_bound"] = own(each.bound for each in groups["output"])
        groups["error_bound"] = [ERROR_BOUND]
    return groups | {"parameter": own(system.parameters)}  # last, so that theirs give way


def _description(model: Model, guid: str, groups: Variables) -> bytes:
    certificate = exported_certificate(model)
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=_text(model.name),
        guid=guid,
        description=_text(certificate.promise) if certificate else "No error bound.",
        generationTool=f"romcert {romcert.__version__}",
    )
    abilities = {"canGetAndSetFMUstate": "true", "canNotUseMemoryManagementFunctions": "true"}
    kind = SubElement(root, "CoSimulation", abilities, modelIdentifier=IDENTIFIER)
    SubElement(SubElement(kind, "SourceFiles"), "File", name="fmu.c")
    if units := sorted({each.unit for group in groups.values() for each in group} - {""}):
        SubElement(root, "UnitDefinitions").extend([Element("Unit", name=unit) for unit in units])
    end = model.dt * (certificate.horizon if certificate else UNCERTIFIED_STEPS)
    SubElement(root, "DefaultExperiment", _numbers(startTime=0, stopTime=end, stepSize=model.dt))
    _list_variables(root, model, groups)
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _list_variables(root: Element, model: Model, groups: Variables) -> None:
    listed, structure = SubElement(root, "ModelVariables"), SubElement(root, "ModelStructure")
    outputs, initial = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")
    parameters = iter(model.dynamics.parameters)
    members = ((group, each) for group in groups for each in groups[group])
    for reference, (group, each) in enumerate(members):
        variable = SubElement(listed, "ScalarVariable", name=each.name)
        variable.set("valueReference", str(reference))
        real = SubElement(variable, "Real", {"unit": each.unit} if each.unit else {})
        if group == "input":
            variable.attrib |= {"causality": "input"}
            real.attrib |= _numbers(start=0)
        elif group == "parameter":
            known = next(parameters)
            variable.attrib |= {"causality": "parameter", "variability": "fixed"}
            real.attrib |= _numbers(start=known.value(0), min=known.low, max=known.high)
        else:
            variable.attrib |= {"causality": "output", "variability": "discrete"}
            for unknowns in (outputs, initial):
                SubElement(unknowns, "Unknown", index=str(reference + 1), dependencies="")


def _numbers(**values: float) -> dict[str, str]:
    return {name: repr(value) for name, value in values.items()}


def _text(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text).strip()


def _compiler() -> str | None:
    found = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    return found if sys.platform in BINARIES else None


def _compiled(compiler: str, sources: dict[str, str]) -> bytes:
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
