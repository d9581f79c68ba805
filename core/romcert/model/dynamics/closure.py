"""Dynamics that cannot diverge: a stable affine step, and a bounded term for all that it misses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, Stepper
from romcert.model.dynamics.polynomial import Operators
from romcert.model.parameters import Parameter, designs_of, variables_of

if TYPE_CHECKING:
    from romcert.model.dynamics.stepping import Loops


@dataclass(frozen=True, eq=False)
class Closure(Dynamics):
    """`z' = z + P(v) + Σ_j weights_j k(‖embedding v − centres_j‖)`.

    P is `affine`, and v its variables. k is the Matérn kernel `(1 + r + r² / 3) exp(−r)`.
    Before the start, z stands still and the inputs are at `base_input`.
    """

    affine: Operators
    embedding: Matrix
    """(d, variables)."""
    centres: Matrix
    """(m, d)."""
    weights: Matrix
    """(n, m)."""
    base_input: Vector
    input_size: int
    lag: int
    parameters: tuple[Parameter, ...]
    continuous: bool = False

    @classmethod
    def of(
        cls, affine: Operators, embedding: Matrix, centres: Matrix, weights: Matrix, base: Vector
    ) -> Self:
        sizes = affine.input_size, affine.lag, affine.parameters
        return cls(affine, embedding, centres, weights, base, *sizes)

    @property
    def description(self) -> str:
        return f"{self.affine.description}, with a bounded closure on {len(self.centres)} centres"

    def at(self, values: Parameters = NO_PARAMETERS) -> Self:
        variables = variables_of(self.parameters, values)
        if not self.parameters:
            return self
        moving, fixed = np.split(self.embedding, [-len(variables)], axis=1)
        affine, centres = self.affine.at(values), self.centres - fixed @ variables
        return replace(self, affine=affine, embedding=moving, centres=centres, parameters=())

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        return self.run({}, start, inputs, dt, past)

    def run(
        self,
        values: Mapping[str, Floats],
        start: Floats,
        inputs: Floats,
        dt: float,
        past: Matrix | None = None,
    ) -> Floats:
        return self._loops.simulate(start, inputs, past, designs_of(self.parameters, values))

    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> Stepper:
        return self._loops.stepper(start, past, variables_of(self.parameters, values))

    def remember(self, past: Matrix, steps: Matrix) -> Matrix:
        if len(steps) and not len(past):
            before = np.append(steps[0, : self.affine.rank], self.base_input)
            past = np.tile(before, (self.lag, 1))
        return super().remember(past, steps)

    def to_tree(self) -> Tree:
        names = "embedding", "centres", "weights", "base_input"
        return self.affine.to_tree() | {"kind": "closure"} | {n: getattr(self, n) for n in names}

    @classmethod
    def read(cls, tree: Reader, rank: int) -> Self:
        affine = Operators.read(tree, rank)
        if affine.monomials.table.shape[1] > 1 or affine.theta or affine.continuous:
            raise tree.fault("terms", "of a closure must be affine, explicit and discrete")
        embedding = tree.array("embedding", "rows", affine.monomials.variables)
        centres = tree.array("centres", "centres", len(embedding))
        if not centres.size:
            raise tree.fault("centres", "is empty")
        weights = tree.array("weights", rank, len(centres))
        base = tree.array("base_input", affine.input_size)
        return cls.of(affine, embedding, centres, weights, base)

    @cached_property
    def _loops(self) -> "Loops":
        from romcert.model.dynamics.stepping import ClosureLoops  # it loads Numba

        closure = self.embedding, self.centres, self.weights
        return ClosureLoops(self.affine.dense, self.lag, *closure, self.base_input)
