"""A solver written in Python."""

import importlib
import inspect
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat

from romcert.checking import CheckedSolver
from romcert.errors import InvalidInput
from romcert.function_solvers import FunctionSolver, RunSolver, SteadySolver
from romcert.solver import Solver
from romcert_solvers.adapters.base import Adapter, digest


class PythonFunction(Adapter):
    """`function` names a plain function, a solver, a problem, or a function that makes either."""

    function: str
    arguments: dict[str, Any] = {}
    state_size: int | None = None
    input_size: int | None = None
    dt: PositiveFloat | None = None
    """Without it and `input_size`, a plain function is `solve(**parameters)`."""
    restarts: bool = True
    """If not, a plain function is `run(U, **parameters)`."""

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        found, sources = _imported(self.function, folder)
        if self.state_size is not None and (self.input_size is None) == (self.dt is None):

            def call(*arrays: Any, **parameters: float) -> Any:
                return found(*arrays, **self.arguments, **parameters)

            info = self.described(folder, self.state_size, sources)
            info.setdefault("name", self.function)
            if self.dt is None:
                return SteadySolver(call, **info)
            return (FunctionSolver if self.restarts else RunSolver)(call, **info)
        if callable(found) and _takes(found, self.arguments):
            found = found(**self.arguments)
        solver: Solver = getattr(found, "solver", found)
        if not hasattr(solver, "info"):
            raise InvalidInput(
                f"{self.function} is no romcert.FunctionSolver, RunSolver or SteadySolver. To "
                "serve a plain function, give state_size, input_size and dt or, if it is steady, "
                "only state_size."
            )
        if unused := self.model_fields_set - {"function", "arguments", "name"}:
            raise InvalidInput(f"{self.function} is a solver, which sets its own {min(unused)}.")
        if isinstance(solver, CheckedSolver) and not (
            solver.info.version or solver.info.fingerprint
        ):
            solver.info = solver.info.model_copy(update={"fingerprint": self.fingerprint(sources)})
        return solver

    def fingerprint(self, sources: Iterable[Path]) -> str:
        """Without the options, since replicas may differ in their paths and `arguments`."""
        return digest(sources)


def _imported(target: str, folder: Path) -> tuple[Any, list[Path]]:
    """The object, and the file of its module if that has one."""
    module, _, name = target.rpartition(":")
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        loaded = importlib.import_module(module)
        file = getattr(loaded, "__file__", None)
        return getattr(loaded, name), [Path(file)] if file else []
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InvalidInput(f"Cannot import {target}: {error}.") from None


def _takes(function: Any, arguments: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**arguments)
    except (TypeError, ValueError):
        return False
    return True
