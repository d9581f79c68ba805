"""The richer model that the linear certificate runs beside the delivered one."""

from dataclasses import dataclass, replace

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.linalg import lengths
from romcert.model.certificates.growth import GrowthBound
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators
from romcert.model.linear_form import LinearForm, Reach

CHUNK = 4096
"""Steps at a time, so that their coordinates stay in the cache."""


@dataclass(frozen=True, eq=False)
class Position:
    """Where a run of the richer model starts."""

    coordinates: Vector
    """y."""
    tail: float = 0.0
    """The distance from W y to the true state."""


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

    def trace(self, start: Vector, inputs: Matrix) -> tuple[Matrix, Vector]:
        """y and the tail of a run from W y₀ itself."""
        changes = inputs - self.base_input
        rich = self.operators.simulate(start, changes)
        return rich, self.tail_of(self.sources(rich, changes))

    @property
    def form(self) -> LinearForm:
        return replace(LinearForm.affine(self.operators), base_input=self.base_input)

    def tail_of(self, sources: Vector, first: float = 0.0) -> Vector:
        """Of a run that starts so far from W y₀. It is infinite where the growth is not known."""
        from romcert.model.certificates.linear_kernels import accumulate

        growth, tail = self.growth, np.append(first, np.full(len(sources), np.inf))
        sums, feedback = np.full(len(growth.rates), first), self.relative_noise
        within, past = np.split(sources, [growth.horizon])
        accumulate(within, growth.rates, growth.weights, feedback, sums, tail)
        if growth.lasting is not None:
            accumulate(past, growth.rates, growth.lasting, feedback, sums, tail[len(within) :])
        return tail

    def with_feedback(self, weights: Vector | None) -> Vector:
        """Weights of the growth bound, raised by the noise that a step's own tail adds to it."""
        if weights is None or (margin := 1 - self.relative_noise * weights.sum()) <= 0:
            return np.full(len(self.growth.rates), np.inf)
        return np.asarray(weights / margin)

    def worst_tail(self, reach: Reach, first: float) -> Vector:
        """Under any input. Sources are norms, so those of the middle run and all pulses add up."""
        changes = np.tile(reach.box.mean(axis=0) - self.base_input, (reach.steps, 1))
        sources = self.sources(reach.middle, changes)
        changes[:] = 0
        for index, _, response in reach.pulses():
            changes[0] = reach.halves * (np.arange(len(reach.halves)) == index)
            sources += self.sources(response, changes, constant=False).cumsum()
        return self.tail_of(sources, first)

    def sources(self, rich: Matrix, changes: Matrix, constant: bool = True) -> Vector:
        """The most that each step from W y can land away from the next W y."""
        sizes = lengths(rich)
        sources = self.relative_noise * (sizes[:-1] + sizes[1:])
        for begin in range(0, len(changes), CHUNK):
            rows = slice(begin, begin + CHUNK)
            held = changes[rows]
            v = np.column_stack([np.full(len(held), float(constant)), rich[:-1][rows], held])
            sources[rows] += lengths(v @ self.residual.T) + np.abs(v) @ self.noise
        return sources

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
