"""A linear system of first or second order, from matrix files."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from pydantic import PositiveFloat
from scipy import sparse

from romcert.arrays import Matrix, shaped
from romcert.errors import InvalidInput
from romcert.solver import Solver
from romcert.wire.info import StateField
from romcert_solvers.adapters.base import Adapter
from romcert_solvers.adapters.matrix_sources import MatrixSources
from romcert_solvers.linear import LinearSystem, Scheme, SecondOrderSystem, Sparse

ROLES = {"E", "A", "M", "K", "B", "C", "Cv", "D", "damping", "feedthrough"}
Parts: TypeAlias = "tuple[LinearSystem, dict[str, Any], Sparse | None]"
"""A system, its defaults for `SolverInfo`, and its feedthrough."""


class Matrices(Adapter):
    """Each matrix is a variable of `file`, by default of its own name, or a file of its own."""

    dt: PositiveFloat
    scheme: Scheme | None = None
    file: str | None = None
    E: str | None = None
    A: str | None = None
    M: str | None = None
    K: str | None = None
    B: str | None = None
    C: str | None = None
    Cv: str | None = None
    D: str | None = None
    """The damping or the feedthrough, as its shape tells."""
    damping: str | None = None
    feedthrough: str | None = None
    terms: dict[str, str] = {}

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        if self.terms.keys() != self.parameters.keys():
            raise InvalidInput("`terms` and `parameters` must name the same parameters.")
        sources = MatrixSources(folder, self.file, self.model_dump(include=ROLES), self.terms)
        second_order = self.K or (not sources.has("A") and sources.has("K"))
        read = self._second_order if second_order else self._first_order
        system, defaults, direct = read(sources)
        info = self.described(folder, system.A.shape[0])
        info |= {key: value for key, value in defaults.items() if not len(info.get(key, ()))}
        if direct is not None and direct.count_nonzero():
            info = _with_feedthrough(info, direct, system.B.shape[1])
            system = replace(system, holds_input=True)
        known = {"linear": True, "version": self.version or system.digest(), "fingerprint": None}
        return system.solver(**info | known)

    def _first_order(self, sources: MatrixSources) -> Parts:
        if given := [role for role in ("M", "Cv", "damping") if getattr(self, role)]:
            raise InvalidInput(f"{given[0]} belongs to a second-order system, which needs K too.")
        if self.D and self.feedthrough:
            raise InvalidInput("In a first-order system, D is the feedthrough. Give only one.")
        sources.refuse_overlooked(E=["e", "M"], B=["b"], C=["c"])
        size = (operator := sources.required("A")).shape[0]
        system = LinearSystem(
            sources.optional("E", sparse.eye_array(size, format="csr")),
            operator,
            sources.optional("B", sparse.csr_array((size, 0))),
            self.dt,
            self.scheme or "backward-euler",
            sources.terms(),
        )
        observed = _observed(sources, ["C"], size)
        direct = sources.optional("D" if self.feedthrough is None else "feedthrough", None)
        return system, {} if observed is None else {"outputs": observed}, direct

    def _second_order(self, sources: MatrixSources) -> Parts:
        if self.A or self.E:
            raise InvalidInput("Give E and A, or M and K. A damping matrix goes in `damping`.")
        size = (stiffness := sources.required("K")).shape[0]
        load = sources.optional("B", sparse.csr_array((size, 0)))
        observed = _observed(sources, ["C", "Cv"], size)
        outputs = 0 if observed is None else len(observed)
        found = _place_d(sources, size, outputs, load.shape[1])
        sources.refuse_overlooked(B=["b", "F", "f"], C=["c", "Cp"])
        if found["damping"] is None:
            sources.refuse_overlooked(damping=["E", "d"])
            if self.C is None and sources.has("C") and outputs == size and self.damping is None:
                raise InvalidInput(
                    'C is square, so it may be the damping. Set damping = "C", or damping = "" '
                    "if the system has none."
                )
        system = SecondOrderSystem.of(
            sources.required("M"),
            sparse.csr_array((size, size)) if found["damping"] is None else found["damping"],
            stiffness,
            load,
            self.dt,
            self.scheme or "crank-nicolson",
            sources.terms(),
        )
        fields = {"fields": [StateField(name=name, size=size) for name in ("position", "velocity")]}
        defaults = fields | ({} if observed is None else {"outputs": observed})
        return system, defaults, found["feedthrough"]


def _place_d(
    sources: MatrixSources, size: int, outputs: int, inputs: int
) -> "dict[str, Sparse | None]":
    """The damping and the feedthrough of a second-order system. Either goes by the letter D."""
    shapes = {"damping": (size, size), "feedthrough": (outputs, inputs)}
    found = {role: sources.optional(role, None) for role in shapes}
    if (matrix := sources.optional("D", None)) is None:
        return found
    fits = [role for role in shapes if matrix.shape == shapes[role] and not sources.is_set(role)]
    if len(fits) != 1:
        raise InvalidInput(
            f"D has shape {matrix.shape}, which does not tell whether it is the damping or the "
            'feedthrough. Name it as `damping` or as `feedthrough`, or set D = "" to leave it out.'
        )
    return found | {fits[0]: matrix}


def _observed(sources: MatrixSources, roles: list[str], size: int) -> Matrix | None:
    """The matrices of the outputs side by side, one for each part of the state of this size."""
    parts: dict[str, Matrix] = {}
    for role in roles:
        if (found := sources.optional(role, None)) is not None:
            rows = found.toarray().T if found.shape == (size, 1) and size > 1 else found.toarray()
            count = len(next(iter(parts.values()), rows))
            parts[role] = shaped(rows, role, count, size)
    return (
        np.hstack([parts.get(role, np.zeros((count, size))) for role in roles]) if parts else None
    )


def _with_feedthrough(info: dict[str, Any], direct: Sparse, inputs: int) -> dict[str, Any]:
    """For a state that ends with the input of the step before, so that outputs can read it."""
    if "outputs" not in info:
        raise InvalidInput('The system has a feedthrough, but no C. Give one, or set D = "".')
    size = info["state_size"]
    observed = shaped(info["outputs"], "outputs", "outputs", size)
    fields = info["fields"] or [StateField(name="state", size=size)]
    start = shaped(info.get("initial_state", np.zeros(size)), "initial_state", size)
    return info | {
        "outputs": np.hstack([observed, shaped(direct.toarray(), "D", len(observed), inputs)]),
        "fields": [*fields, StateField(name="input", size=inputs)],
        "initial_state": np.pad(start, (0, inputs)),
    }
