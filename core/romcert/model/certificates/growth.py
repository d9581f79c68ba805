"""A bound on the powers of the solver's step matrix, in a form that is cheap to convolve with."""

from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader


@dataclass(frozen=True, eq=False)
class GrowthBound:
    """`‖A^l‖ ≤ γ_l = Σ weights × rates^l` for l ≤ `horizon`.

    `lasting` are weights for which it holds at every l, if any are known.
    """

    rates: Vector
    weights: Vector
    horizon: int
    lasting: Vector | None = None
    probed_total: float | None = None
    """A bound on the sum of all ‖A^l‖, which the probes may give where `lasting` is not known."""

    @property
    def total(self) -> float:
        """The best bound on that sum. If it is finite, the solver settles."""
        found = [np.inf if self.probed_total is None else self.probed_total]
        if self.lasting is not None and (self.rates[used := self.lasting > 0] < 1).all():
            found.append(float((self.lasting[used] / (1 - self.rates[used])).sum()))
        return min(found)

    def __call__(self, powers: Vector) -> Vector:
        """γ at powers within the horizon."""
        return np.asarray(self.rates ** powers[:, None] @ self.weights)

    def to_tree(self) -> Tree:
        return dict(vars(self))

    @classmethod
    def read(cls, tree: Reader) -> "GrowthBound":
        rates = tree.array("rates", "terms", low=1e-300)
        lasting = tree.array("lasting", len(rates), low=0) if tree.has("lasting") else None
        horizon = tree.count("horizon", 1, limits.HORIZON)
        total = tree.number("probed_total", low=1) if tree.has("probed_total") else None
        return cls(rates, tree.array("weights", len(rates), low=0), horizon, lasting, total)
