"""The map between a solver's states and a model's few coordinates."""

from dataclasses import dataclass, field

import numpy as np

from romcert import lifts, limits
from romcert.arrays import Floats, Matrix, Vector, read_only
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.norm import Norm


@dataclass(frozen=True, eq=False)
class Frame:
    """`lift(x) ≈ reference + basis z`. The columns of `basis` are orthonormal in `metric`."""

    reference: Vector
    basis: Matrix
    metric: Norm = field(default_factory=Norm)
    lift: lifts.Lift | None = None
    restarts: bool = True
    """A state gives its coordinates. Those of a model from whole runs also hold a history."""

    def __post_init__(self) -> None:
        for name in ("reference", "basis"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def state_size(self) -> int:
        return len(self.reference if self.lift is None else self.lift.unlift(self.reference))

    def compress(self, states: Floats) -> Floats:
        """(..., N) -> (..., n), for a state or for rows of states."""
        if not self.restarts:
            if (states != self.reference).any():
                raise InvalidInput(
                    "This model was learned from whole runs, and starts only where they did. Learn "
                    'one with route="reprojection" for other initial states.'
                )
            return np.zeros((*states.shape[:-1], self.rank))
        lifted = states if self.lift is None else self.lift.lift(states)
        return self.project(lifted - self.reference)

    def project(self, changes: Floats) -> Floats:
        """The coordinates of changes of the lifted state."""
        return np.asarray(self.metric.apply(changes) @ self.basis)

    def expand(self, reduced: Floats) -> Floats:
        """(..., n) -> (..., N)."""
        lifted = reduced @ self.basis.T
        lifted += self.reference
        return lifted if self.lift is None else self.lift.unlift(lifted)

    def to_tree(self) -> Tree:
        return {
            "state_size": self.state_size,
            "reference": self.reference,
            "basis": self.basis,
            "restarts": self.restarts,
            "metric": self.metric.to_tree(),
            "lift": None if self.lift is None else self.lift.to_tree(),
        }

    @classmethod
    def read(cls, tree: Reader) -> "Frame":
        size = tree.count("state_size", 1, limits.STATE_SIZE)
        lift = lifts.from_tree(tree.value("lift", dict)) if tree.has("lift") else None
        size = size if lift is None else lift.lifted_size(size)
        basis = tree.array("basis", size, "rank")
        if not 1 <= basis.shape[1] <= limits.RANK:
            raise tree.fault("basis", f"must have 1 to {limits.RANK} columns")
        reference = tree.array("reference", size)
        restarts = not tree.has("restarts") or tree.value("restarts", bool)
        return cls(reference, basis, Norm.read(tree.table("metric"), size), lift, restarts)
