"""Turn a black-box time stepper into a small, fast model that says how wrong it can be."""

from importlib import import_module
from typing import TYPE_CHECKING

from romcert.errors import (
    Diverged,
    InvalidInput,
    LimitExceeded,
    OutOfReach,
    RomcertError,
    SolverChanged,
    SolverError,
    SolverUnreachable,
    UnfitSolver,
)

if TYPE_CHECKING:
    from romcert.learning import check, learn, plan, verify
    from romcert.model import Model, Run, load
    from romcert.solver import FunctionSolver, Solver
    from romcert.spec import JobSpec

__version__ = "0.1.0"
__all__ = [
    "Diverged",
    "FunctionSolver",
    "InvalidInput",
    "JobSpec",
    "LimitExceeded",
    "Model",
    "OutOfReach",
    "RomcertError",
    "Run",
    "Solver",
    "SolverChanged",
    "SolverError",
    "SolverUnreachable",
    "UnfitSolver",
    "check",
    "learn",
    "load",
    "plan",
    "verify",
]

# Imported on first use, so that `import romcert` costs nothing.
_HOMES = {
    "learning": ("check", "learn", "plan", "verify"),
    "model": ("Model", "Run", "load"),
    "solver": ("FunctionSolver", "Solver"),
    "spec": ("JobSpec",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"romcert.{module}"), name)
        raise AttributeError(f"module 'romcert' has no attribute {name!r}")
