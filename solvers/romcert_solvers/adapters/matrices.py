"""A linear system from matrix files."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat
from scipy import sparse

from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.matrices import pick, read_matrix, read_variables
from romcert.solver import Solver
from romcert_solvers.adapters.base import Adapter
from romcert_solvers.linear import LinearSystem, Scheme, Sparse


class Matrices(Adapter):
    """Each matrix is a variable of `file`, by default of its own name, or a file of its own."""

    dt: PositiveFloat
    scheme: Scheme = "backward-euler"
    file: str | None = None
    E: str | None = None
    A: str | None = None
    B: str | None = None
    C: str | None = None
    D: str | None = None
    terms: dict[str, str] = {}

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        shared = folder / (self.file or "")
        variables = {} if self.file is None else read_variables(shared)

        def matrix(source: str) -> Sparse:
            if source in variables or (self.file and not (folder / source).exists()):
                found = pick(variables, source, shared)
            else:
                found = (read_array if is_table(folder / source) else read_matrix)(folder / source)
            if found.ndim not in (1, 2):
                raise InvalidInput(f"{source} has shape {found.shape}; expected a matrix.")
            return sparse.csr_array(found.reshape((-1, 1)) if found.ndim == 1 else found)

        def optional(name: str) -> "Sparse | None":
            source = getattr(self, name)
            source = name if source is None and name in variables else source
            found = matrix(source) if source else None
            return found if found is not None and min(found.shape) else None

        if self.terms.keys() != self.parameters.keys():
            raise InvalidInput("`terms` and `parameters` must name the same parameters.")
        self._refuse_overlooked(variables)
        operator = matrix(self.A or "A")
        size = operator.shape[0]
        mass, load, observe = optional("E"), optional("B"), optional("C")
        if (direct := optional("D")) is not None and direct.count_nonzero():
            raise InvalidInput(
                'The system has a D, but outputs are C x alone. Set D = "" in a worker file, and '
                "add D u to the predicted outputs: that leaves their bounds true."
            )
        system = LinearSystem(
            sparse.eye_array(size, format="csr") if mass is None else mass,
            operator,
            sparse.csr_array(np.empty((size, 0))) if load is None else load,
            self.dt,
            self.scheme,
            {name: matrix(source) for name, source in self.terms.items()},
        )
        outputs = {} if observe is None else {"outputs": observe.toarray()}
        if observe is not None and observe.shape == (size, 1):
            outputs = {"outputs": observe.toarray().T}
        known = {"linear": True, "version": self.version or system.digest(), "fingerprint": None}
        return system.solver(**outputs | self.described(folder, size) | known)

    def _refuse_overlooked(self, variables: dict[str, object]) -> None:
        """A matrix under a near name, left out silently, would give another system."""
        used = {self.E, self.A, self.B, self.C, *self.terms.values()}
        for role, others in {"E": ("e", "M"), "B": ("b",), "C": ("c",)}.items():
            near = [
                n for n in variables if n not in used and n.rpartition(".")[2] in (role, *others)
            ]
            if near and role not in variables and getattr(self, role) is None:
                raise InvalidInput(
                    f"{self.file} has no {role}, but has {near[0]}. In a worker file, set {role} = "
                    f'"{near[0]}", or {role} = "" if the system has none.'
                )
