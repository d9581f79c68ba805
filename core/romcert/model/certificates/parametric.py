"""The certificate for solvers that are linear at each value of their parameters.

A richer model has the delivered one's basis, and more columns. The error is at most the distance
between the two, plus a tail that covers the richer model's own error under every input:

    constant + noise × activity_k + gain × peak_k.
"""

import math
from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Matrix
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.spread import Spread
from romcert.model.certificates.summed import SummedCertificate
from romcert.model.dynamics.filters import Filters
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False, kw_only=True)
class ParametricCertificate(SummedCertificate):
    kind: str = "statistical"
    rich: Filters
    """On an orthonormal basis W."""
    coverage: float
    draws: int
    corners: int
    further_basis: Matrix | None = None
    """The columns of W beyond the model's. Without them, an entry has only the norm's bound."""

    @property
    def promise(self) -> str:
        varied = [each for each in self.rich.parameters if each.low < each.high]
        total = math.prod(2 for _ in varied)
        corners = "every corner" if self.corners == total else f"{self.corners} of the corners"
        logarithmic = ", ".join(each.name for each in varied if each.logarithmic)
        scale = f" (in the logarithm of {logarithmic})" * bool(logarithmic)
        return (
            "If the solver is linear and the same at every time in this range, as its tests found "
            "it, then for every input in scope the error is at most the bound at every step: at "
            f"{corners} of the parameter range, and at {100 * self.coverage:g}% of parameter "
            f"values drawn evenly{scale}. That share is an average over calibrations, here on "
            f"{self.draws} values. It is no promise for a value that you choose: `certify` "
            "gives one."
        )

    def spread(self, model: Surrogate) -> Spread:
        by_norm = super().spread(model)
        if self.further_basis is None:
            return by_norm
        return Spread((model.basis, self.further_basis), self.tails[:, :1] * by_norm.sizes)

    def _gap(self, model: Surrogate) -> tuple[Matrix, Matrix]:
        return np.eye(self.output_matrix.shape[1], model.rank), np.empty((0, 0))

    def to_tree(self) -> Tree:
        return super().to_tree() | {"form": "parametric"}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "ParametricCertificate":
        size = tree.table("rich").array("readout", "terms", "modes", "filters").shape[1]
        rich = Filters.read(tree.table("rich"), size)
        same = (rich.input_size, rich.parameters) == (model.input_size, model.dynamics.parameters)
        if not same or size < model.rank or model.frame.restarts:
            raise tree.fault("rich", "does not fit the model")
        return cls(
            rich=rich,
            coverage=tree.number("coverage", 0, 1),
            draws=tree.count("draws", 1, limits.BATCH),
            corners=tree.count("corners", 1, limits.BATCH),
            further_basis=tree.array("further_basis", model.state_size, size - model.rank)
            if tree.has("further_basis")
            else None,
            **cls.read_common(tree, model, size, 3),
        )
