"""The kinds of solver that a worker's TOML file can describe. docs/solvers.md explains each."""

from pkgutil import resolve_name

from romcert_solvers.adapters.base import Adapter

KINDS = {
    "command": "command:Command",
    "fmu": "fmu:Fmu",
    "library": "library:Library",
    "matrices": "matrices:Matrices",
    "process": "process:Process",
    "python": "function:PythonFunction",
    "umbridge": "umbridge:UmBridge",
}
"""The module and class of each. A worker imports only its own."""


def adapter_of(kind: str) -> type[Adapter]:
    adapter: type[Adapter] = resolve_name(f"{__name__}.{KINDS[kind]}")
    return adapter
