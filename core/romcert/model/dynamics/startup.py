"""Linear dynamics whose first steps are special, as those of a multistep scheme are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, Stepper
from romcert.model.dynamics.polynomial import Operators
from romcert.model.parameters import Parameter

if TYPE_CHECKING:
    from romcert.model.dynamics.stepping import Loops


@dataclass(frozen=True, eq=False)
class Startup(Dynamics):
    """Each of the first `lag` changes of the inputs has a response of its own.

    `operators` take `lag + 1` blocks of inputs. Block j holds the change in step j from then on,
    and the last block holds all later changes. Before the start, the inputs are at `base_input`.
    """

    operators: Operators
    base_input: Vector
    input_size: int
    lag: int
    parameters: tuple[Parameter, ...] = ()
    continuous: bool = False

    @classmethod
    def of(cls, operators: Operators, base_input: Vector) -> Self:
        size = len(base_input)
        lag = operators.input_size // size - 1
        return cls(operators, base_input, size, lag, operators.parameters)

    @property
    def description(self) -> str:
        return f"{self.operators.description}, with {self.lag} start-up step(s)"

    def at(self, values: Parameters = NO_PARAMETERS) -> Self:
        fixed = self.operators.at(values)
        return replace(self, operators=fixed, parameters=()) if self.parameters else self

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        return (self.at() if self.parameters else self)._loops.predict(start, inputs, past)

    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> Stepper:
        return self.at(values)._loops.stepper(start, past)

    def remember(self, past: Matrix, steps: Matrix) -> Matrix:
        """The first steps, not the latest."""
        return np.vstack([past, steps[: self.lag - len(past)]])

    def to_tree(self) -> Tree:
        return self.operators.to_tree() | {"kind": "start-up", "base_input": self.base_input}

    @classmethod
    def read(cls, tree: Reader, rank: int) -> Self:
        operators, base = Operators.read(tree, rank), tree.array("base_input", "inputs")
        plain = not (
            operators.continuous or operators.lag or operators.theta or operators.degree > 1
        )
        if not (plain and 0 < len(base) < operators.input_size) or operators.input_size % len(base):
            raise tree.fault("base_input", "does not fit the operators")
        return cls.of(operators, base)

    @cached_property
    def _loops(self) -> "Loops":
        from romcert.model.dynamics.affine_loops import AffineLoops  # it loads Numba

        return AffineLoops(self.operators.dense, self.base_input, self.lag)


def in_blocks(changes: Floats, lag: int) -> Floats:
    """(..., K, p) -> (..., K, (lag + 1) p), for inputs that are measured from the base input."""
    steps = np.arange(changes.shape[-2])
    frozen = [changes[..., np.minimum(steps, last), :] for last in range(lag)]
    return np.concatenate(np.diff([0 * changes, *frozen, changes], axis=0), axis=-1)


def in_own_inputs(step: Operators, base: Vector, swings: Vector, lag: int) -> Operators | Startup:
    """From a step that takes `in_blocks` of the inputs, each from `base` and in its swing."""
    gains = step.input / np.tile(swings, 1 + lag)
    if lag:
        return Startup.of(Operators.affine(step.linear, gains, step.constant), base)
    return Operators.affine(step.linear, gains, step.constant - gains @ base)
