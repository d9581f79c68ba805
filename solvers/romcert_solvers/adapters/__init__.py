"""The kinds of solver that a worker's TOML file can describe. docs/solvers.md explains each."""

from pkgutil import resolve_name

from romcert_solvers.adapters.base import Kind

KINDS = {
    "calculix": "calculix:Calculix",
    "command": "command:Command",
    "fmu": "fmu:Fmu",
    "library": "library:Library",
    "matrices": "matrices:Matrices",
    "openfoam": "openfoam:OpenFoam",
    "process": "process:Process",
    "python": "function:PythonFunction",
    "umbridge": "umbridge:UmBridge",
}
"""The module and class of each. A worker imports only its own."""


def adapter_of(kind: str) -> type[Kind]:
    adapter: type[Kind] = resolve_name(f"{__name__}.{KINDS[kind]}")
    return adapter
