"""A C or Fortran routine, called in a process of its own so that a crash or STOP ends only that."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

from romcert.errors import InvalidInput
from romcert.solver import Solver
from romcert_solvers.adapters.process import Resident

ARGUMENTS = ("state", "input", "next", "dt", "state_size", "input_size", "status")


class Library(Resident):
    path: str
    symbol: str
    arguments: list[str]
    by_reference: bool = False

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        library, known = (folder / self.path).absolute(), [*ARGUMENTS, *self.parameters]
        if not library.is_file():
            raise InvalidInput(f"The library {library} does not exist.")
        if unknown := [name for name in self.arguments if name not in known]:
            raise InvalidInput(
                f"There is no argument {unknown[0]!r}. Choose from: {', '.join(known)}."
            )
        needed = ["state", *["input"] * (self.input_size > 0), *self.parameters]
        if missing := [name for name in needed if name not in self.arguments]:
            raise InvalidInput(f"`arguments` lacks {missing[0]!r}.")
        routine = self.model_dump(include={"symbol", "by_reference", *ARGUMENTS, "arguments"})
        routine |= {"path": str(library), "parameters": sorted(self.parameters)}
        host = Path(__file__).with_name("library_host.py")
        command = [sys.executable, "-I", str(host), json.dumps(routine)]
        return self.serve(command, folder, resources, [library])
