"""The richer model that the linear certificate runs beside the delivered one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.linalg import lengths
from romcert.model.certificates.growth import GrowthBound
from romcert.model.monomials import Monomials
from romcert.model.operators import Operators
from romcert.model.reader import Reader

CHUNK = 4096


@dataclass(frozen=True, eq=False)
class RichModel:
    """A model y of the solver on an orthonormal basis W, and what bounds ‖x − W y‖, its tail.

    With v = [1; y; u − base_input], step j adds to the tail at most
    `‖residual v‖ + noise · |v| + relative_noise (‖x_j‖ + ‖x_{j+1}‖)`.
    `operators` take `u − base_input` as their input.
    """

    operators: Operators
    base_input: Vector
    residual: Matrix
    noise: Vector
    relative_noise: float
    growth: GrowthBound

    def trace(
        self, start: Vector, missed: float, inputs: Matrix
    ) -> Iterator[tuple[slice, Matrix, Vector]]:
        """The steps, y and tail of a run whose x₀ is `missed` away from W y₀.

        They come in chunks, each starting on the last step of the one before. Past the horizon
        of a growth bound that does not last, the tail is infinite.
        """
        from romcert.model.kernels import accumulate

        growth, reached = self.growth, missed
        sums = np.full(len(growth.rates), missed)
        horizon = min(growth.horizon, len(inputs))
        cuts = [*range(0, max(horizon, 1), CHUNK), *range(horizon, len(inputs), CHUNK), len(inputs)]
        for begin, end in pairwise(cuts):
            changes = inputs[begin:end] - self.base_input
            rich = self.operators.simulate(start, changes)
            tail = np.full(len(rich), np.inf)
            tail[0] = reached
            weights = growth.weights if begin < growth.horizon else growth.lasting
            if weights is not None:
                sources = self.sources(rich, changes)
                accumulate(sources, growth.rates, weights, self.relative_noise, sums, tail)
            yield slice(begin, end + 1), rich, tail
            start, reached = rich[-1], tail[-1]

    def sources(self, rich: Matrix, changes: Matrix) -> Vector:
        """The most that each step from W y can land away from the next W y."""
        v = np.column_stack([np.ones(len(changes)), rich[:-1], changes])
        sizes = lengths(rich)
        sources = lengths(v @ self.residual.T) + self.relative_noise * (sizes[:-1] + sizes[1:])
        return np.asarray(sources + np.abs(v, out=v) @ self.noise)

    def to_tree(self) -> Tree:
        return {
            "coefficients": self.operators.coefficients,
            "base_input": self.base_input,
            "residual": self.residual,
            "noise": self.noise,
            "relative_noise": self.relative_noise,
            "growth": self.growth.to_tree(),
        }

    @classmethod
    def read(cls, tree: Reader, input_size: int) -> "RichModel":
        size = len(tree.array("coefficients", "size", "terms"))
        limits.within(limits.KRYLOV_VECTORS, size, "The size of the certificate's model")
        width = 1 + size + input_size
        coefficients = tree.array("coefficients", size, width)
        return cls(
            Operators(Monomials.affine(width - 1), coefficients, input_size),
            tree.array("base_input", input_size),
            tree.array("residual", "rows", width),
            tree.array("noise", width, low=0),
            tree.number("relative_noise", 0, 1),
            GrowthBound.read(tree.table("growth")),
        )
