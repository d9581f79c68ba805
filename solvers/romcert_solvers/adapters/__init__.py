"""The kinds of solver that a worker's TOML file can describe. docs/solvers.md explains each."""

from romcert_solvers.adapters.base import Adapter
from romcert_solvers.adapters.command import Command
from romcert_solvers.adapters.fmu import Fmu
from romcert_solvers.adapters.function import PythonFunction
from romcert_solvers.adapters.library import Library
from romcert_solvers.adapters.matrices import Matrices
from romcert_solvers.adapters.process import Process
from romcert_solvers.adapters.umbridge import UmBridge

KINDS: dict[str, type[Adapter]] = {
    "command": Command,
    "fmu": Fmu,
    "library": Library,
    "matrices": Matrices,
    "process": Process,
    "python": PythonFunction,
    "umbridge": UmBridge,
}
