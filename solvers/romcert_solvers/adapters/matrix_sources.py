"""Where each matrix of a system comes from."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from scipy import sparse

from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.matrices import pick, read_matrix, read_variables
from romcert_solvers.linear import Sparse

Default = TypeVar("Default")
_KNOWN_BY_OTHER_LETTERS = ("damping", "feedthrough")
"""With `damping = "C"`, the variable C gives no outputs. With `C = "B"`, B is still the load."""


class MatrixSources:
    """`roles` gives each matrix a variable of `file` or a file of its own. "" gives it none.

    A role that is left at None takes the variable of its own name, if there is one.
    """

    def __init__(
        self,
        folder: Path,
        file: str | None,
        roles: Mapping[str, str | None],
        terms: Mapping[str, str],
    ) -> None:
        self._folder, self._file, self._roles, self._terms = folder, file, roles, terms
        self._variables = {} if file is None else read_variables(folder / file)

    def is_set(self, role: str) -> bool:
        """The worker file speaks of it."""
        return self._roles[role] is not None

    def has(self, role: str) -> bool:
        if self.is_set(role):
            return bool(self._roles[role])
        return role in self._variables and role not in map(self._roles.get, _KNOWN_BY_OTHER_LETTERS)

    def required(self, role: str) -> Sparse:
        if not (self._roles[role] or self._file):
            raise InvalidInput(f"The system needs {role}: name its file, or give a `file` with it.")
        return self._read(self._roles[role] or role)

    def optional(self, role: str, default: Default) -> "Sparse | Default":
        """An empty matrix counts as none, as in MATLAB."""
        found = self.required(role) if self.has(role) else None
        return found if found is not None and min(found.shape) else default

    def terms(self) -> dict[str, Sparse]:
        return {name: self._read(source) for name, source in self._terms.items()}

    def refuse_overlooked(self, **near_names: list[str]) -> None:
        """A matrix under a near name, left out silently, would give another system."""
        spare = [name for name in self._variables if not self._is_taken(name)]
        for role, others in near_names.items():
            near = [name for name in spare if name.rpartition(".")[2] in (role, *others)]
            if near and not (self.is_set(role) or self.has(role)):
                raise InvalidInput(
                    f"{self._file} has no {role}, but has {near[0]}. In a worker file, set {role} "
                    f'= "{near[0]}", or {role} = "" if the system has none.'
                )

    def _is_taken(self, variable: str) -> bool:
        return variable in (*self._roles.values(), *self._terms.values())

    def _read(self, source: str) -> Sparse:
        path = self._folder / source
        if self._file and (source in self._variables or not path.exists()):
            found = pick(self._variables, source, self._folder / self._file)
        else:
            found = read_array(path, sized=True) if is_table(path) else read_matrix(path)
        if found.ndim not in (1, 2):
            raise InvalidInput(f"{source} has shape {found.shape}; expected a matrix.")
        return sparse.csr_array(found.reshape((-1, 1)) if found.ndim == 1 else found)
