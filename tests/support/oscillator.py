"""The FMU of `oscillator.c`, and its exact answer."""

import re
import subprocess
import zipfile
from pathlib import Path

import fmpy
import numpy as np
from scipy.linalg import expm

from tests.support.programs import require

DT = 0.1
WORKER = f'kind = "fmu"\nfile = "oscillator.fmu"\ndt = {DT}\n'
PARAMETER = 'causality="parameter" variability="fixed"'
VARIABLES = [
    # name, value reference, its kind, its type's attributes
    ("position", 0, 'causality="output" initial="exact"', 'start="0.5" unit="m"'),
    ("speed", 1, 'initial="exact"', 'start="0" unit="m/s"'),
    ("der(position)", 2, "", ""),
    ("der(speed)", 3, "", ""),
    ("k", 6, PARAMETER, 'start="4" unit="N/m"'),
    ("fault", 7, PARAMETER, 'start="0"'),
    ("reaction", 8, 'causality="output"', 'unit="N"'),
]
FORCES = 'causality="input"', 'start="0" unit="N"'


def description(version, interface):
    """FMI 2 has two inputs where FMI 3 has an array."""
    if version == 2:
        variables = "".join(
            f'<ScalarVariable name="{name}" valueReference="{at}" {kind}><Real {typed}/>'
            "</ScalarVariable>"
            for name, at, kind, typed in [*VARIABLES, ("u[1]", 4, *FORCES), ("u[2]", 5, *FORCES)]
        )
        token, states = (
            "guid",
            '<Derivatives><Unknown index="3"/><Unknown index="4"/></Derivatives>',
        )
    else:
        variables = "".join(
            f'<Float64 name="{name}" valueReference="{at}" {kind} {typed}>'
            + '<Dimension start="2"/>' * (name == "u")
            + "</Float64>"
            for name, at, kind, typed in [*VARIABLES, ("u", 4, *FORCES)]
        )
        token = "instantiationToken"
        states = "".join(f'<ContinuousStateDerivative valueReference="{at}"/>' for at in (2, 3))
    return f"""<fmiModelDescription fmiVersion="{version}.0" modelName="oscillator" {token}="1">
        <{interface} modelIdentifier="oscillator"/>
        <ModelVariables>{variables}</ModelVariables>
        <ModelStructure>{states}</ModelStructure>
    </fmiModelDescription>"""


def idle_functions(version):
    """An FMU must export every function of its standard. Those that matter override these."""
    header = (Path(fmpy.__file__).parent / f"c-code/fmi{version}Functions.h").read_text()
    names = re.findall(r"FullName\((fmi\w+)\)", header)
    return "\n".join(f"__attribute__((weak)) int {name}() {{ return 0; }}" for name in names)


def build(folder, version=2, interface="CoSimulation", platform=None):
    library = folder / f"oscillator{fmpy.sharedLibraryExtension}"
    (folder / "idle.c").write_text(idle_functions(version))
    sources = Path(__file__).with_suffix(".c"), folder / "idle.c"
    subprocess.run([require("gcc"), "-O1", "-shared", "-fPIC", "-o", library, *sources], check=True)
    platform = platform or (fmpy.platform if version == 2 else fmpy.platform_tuple)
    with zipfile.ZipFile(folder / "oscillator.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", description(version, interface))
        archive.write(library, f"binaries/{platform}/{library.name}")


def exact(inputs, k=4.0, start=0.5):
    """The position and the reaction, with each input held over its step."""
    step = expm(DT * np.array([[0, 1, 0, 0], [-k, -1, 1, 2], [0, 0, 0, 0], [0, 0, 0, 0]]))
    states = [np.array([start, 0, 0, 0])]
    for row in inputs:
        states.append(step @ [*states[-1][:2], *row])
    return np.array(states) @ np.array([[1, 0, 0, 0], [k, 0, -1, 0]]).T
