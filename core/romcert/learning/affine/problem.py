"""What the linear route is asked."""

from dataclasses import dataclass

from romcert.learning.problem import Problem
from romcert.spec.groups import Promises


@dataclass(frozen=True, eq=False)
class LinearProblem(Problem):
    promises: Promises

    @property
    def certificate(self) -> str:
        """The kind that its model gets."""
        return "deterministic" if self.promises.growth else "probabilistic"

    @property
    def declared_linear(self) -> bool:
        """By the user or by the solver itself."""
        return self.promises.affine or self.info.linear
