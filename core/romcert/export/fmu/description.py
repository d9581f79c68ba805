"""The XML files that describe an FMU."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import romcert
from romcert.export.c_source import exported_certificate
from romcert.export.fmu.units import base_unit
from romcert.export.fmu.variables import Variable, clock, text
from romcert.model import Model

UNKNOWN_HORIZON = 100
"""The run that a tool offers first, where no horizon sets one: enough to see a response."""
LOG_CATEGORIES = {
    "logStatusWarning": "An input leaves the range that was learned",
    "logStatusError": "Why a call failed",
}
VARIABILITY = {"parameter": "fixed", "output": "discrete"}
"""Inputs and time are continuous, which is the default."""


@dataclass(frozen=True)
class Description:
    model: Model
    variables: list[Variable]
    version: int
    identifier: str
    token: str

    def files(self) -> dict[str, bytes]:
        roots = {"modelDescription.xml": self._model_description()}
        if self.version == 3:
            roots["sources/buildDescription.xml"] = self._build_description()
        for root in roots.values():
            indent(root)
        return {name: tostring(root, "UTF-8", xml_declaration=True) for name, root in roots.items()}

    def _model_description(self) -> Element:
        root = Element(
            "fmiModelDescription",
            {"guid" if self.version == 2 else "instantiationToken": self.token},
            fmiVersion=f"{self.version}.0",
            modelName=text(self.model.name),
            description=text(_promise(self.model)),
            generationTool=f"romcert {romcert.__version__}",
        )
        step, _ = clock(self.model)
        root.append(self._co_simulation(step))
        if units := sorted({each.quantity.unit for each in self.variables} - {""}):
            SubElement(root, "UnitDefinitions").extend([_unit(name) for name in units])
        categories = SubElement(root, "LogCategories")
        for name, description in LOG_CATEGORIES.items():
            SubElement(categories, "Category", name=name, description=description)
        times = _numbers(startTime=0, stopTime=step * _horizon(self.model), stepSize=step)
        SubElement(root, "DefaultExperiment", times)
        listed = [self._variable(*each) for each in enumerate(self.variables)]
        SubElement(root, "ModelVariables").extend(listed)
        root.append(self._structure())
        return root

    def _co_simulation(self, step: float) -> Element:
        kind = Element("CoSimulation", modelIdentifier=self.identifier)
        abilities = ["canHandleVariableCommunicationStepSize"]
        if self.version == 2:
            abilities += ["canGetAndSetFMUstate", "canSerializeFMUstate"]
            abilities += ["canNotUseMemoryManagementFunctions"]
            SubElement(SubElement(kind, "SourceFiles"), "File", name="fmu.c")
        else:
            abilities += ["canGetAndSetFMUState", "canSerializeFMUState"]
            kind.attrib |= _numbers(fixedInternalStepSize=step)
        kind.attrib |= dict.fromkeys(abilities, "true")
        return kind

    def _variable(self, reference: int, variable: Variable) -> Element:
        low, high = variable.limits or (None, None)
        value = _numbers(start=variable.start, min=low, max=high)
        value |= _given(
            unit=variable.quantity.unit, relativeQuantity="true" * variable.is_difference
        )
        common = _given(
            name=variable.quantity.name,
            valueReference=str(reference),
            description=variable.description,
            causality=variable.causality,
            variability=VARIABILITY.get(variable.causality),
        )
        if self.version == 3:
            return Element("Float64", common | value)
        SubElement(element := Element("ScalarVariable", common), "Real", value)
        return element

    def _structure(self) -> Element:
        """No output depends on the present inputs, so an FMU closes no algebraic loop."""
        structure = Element("ModelStructure")
        outputs = [at for at, each in enumerate(self.variables) if each.causality == "output"]
        for role in ("Output", "InitialUnknown"):
            if self.version == 2:
                unknowns = [
                    Element("Unknown", index=str(at + 1), dependencies="") for at in outputs
                ]
                SubElement(structure, f"{role}s").extend(unknowns)
            else:
                for at in outputs:
                    SubElement(structure, role, valueReference=str(at), dependencies="")
        return structure

    def _build_description(self) -> Element:
        root = Element("fmiBuildDescription", fmiVersion="3.0")
        build = SubElement(root, "BuildConfiguration", modelIdentifier=self.identifier)
        files = SubElement(build, "SourceFileSet", language="C99")
        SubElement(files, "SourceFile", name="fmu.c")
        SubElement(
            files,
            "PreprocessorDefinition",
            name="FMI3_OVERRIDE_FUNCTION_PREFIX",
            value="1",
            optional="true",
            description="For a shared library, whose functions have no prefix",
        )
        return root


def _promise(model: Model) -> str:
    certificate = exported_certificate(model)
    bound = [certificate.promise, *certificate.scope] if certificate else ["No error bound."]
    return " ".join([*bound, model.shortfall or ""])


def _horizon(model: Model) -> int:
    certificate = exported_certificate(model)
    horizon = certificate.horizon if certificate else model.provenance.get("horizon")
    return horizon if isinstance(horizon, int) and horizon > 0 else UNKNOWN_HORIZON


def _unit(name: str) -> Element:
    unit = Element("Unit", name=name)
    if (definition := base_unit(name)) is not None:
        SubElement(unit, "BaseUnit", _numbers(**definition))
    return unit


def _numbers(**values: float | None) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}


def _given(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
