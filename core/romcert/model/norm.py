"""The norm in which errors are measured: ‖x‖² = xᵀ M x."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from romcert.arrays import Floats, Indices, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader


@dataclass(frozen=True, eq=False)
class Norm:
    """M is the identity, or has `values` on its diagonal, or has them at `places`, (2, entries)."""

    values: Vector | None = None
    places: Indices | None = None

    @property
    def name(self) -> str:
        if self.values is None:
            return "Euclidean"
        return "weighted" if self.places is None else "mass-matrix"

    def apply(self, states: Floats) -> Floats:
        """M x, for a state or for rows of states."""
        if self.values is None:
            return states
        if self.places is None:
            return states * self.values
        return np.asarray(self._matrix @ states.T).T

    def __call__(self, states: Floats) -> Floats:
        """The norm of a state, or of each row."""
        return np.asarray(np.sqrt(np.abs(np.vecdot(states, self.apply(states)))))

    def entry_gains(self, size: int) -> Vector:
        """For each entry, a bound on its size in a state of unit norm."""
        if self.values is None:
            return np.broadcast_to(1.0, size)
        return self.values**-0.5 if self.places is None else self._mass_gains

    def to_tree(self) -> Tree:
        return {"values": self.values, "places": self.places}

    @classmethod
    def read(cls, tree: Reader, size: int) -> "Norm":
        if not tree.has("values"):
            return cls()
        if not tree.has("places"):
            return cls(tree.array("values", size, low=1e-300))
        values = tree.array("values", "entries")
        places = tree.indices("places", 2, len(values), high=size - 1)
        if len(np.unique(places[0, places[0] == places[1]])) < size:
            raise tree.fault("places", "must cover the diagonal")
        return cls(values, places)

    @cached_property
    def _matrix(self) -> Any:
        from scipy import sparse

        assert self.values is not None
        assert self.places is not None
        return sparse.csr_array((self.values, (self.places[0], self.places[1])))

    @cached_property
    def _mass_gains(self) -> Vector:
        from scipy.sparse.linalg import LinearOperator, eigsh, splu

        mass = self._matrix.tocsc()
        roots = np.sqrt(mass.diagonal())
        factors = splu(mass, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

        def scaled_inverse(vector: Vector) -> Floats:
            return np.asarray(roots * factors.solve(roots * vector.ravel()))

        # Scaled by its diagonal, a mass matrix is well conditioned, so this loses little.
        operator = LinearOperator(mass.shape, scaled_inverse, dtype=np.float64)
        start = np.random.default_rng(0).standard_normal(len(roots))
        # A rough eigenvalue is quick, and the 1% below more than covers its tolerance.
        largest = eigsh(operator, 1, v0=start, tol=1e-3, return_eigenvectors=False)[0]
        return np.asarray(1.01 * np.sqrt(largest) / roots)
