"""What every route is asked: a spec, checked against a solver and resolved into arrays."""

import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from romcert.arrays import Indices, Matrix, Vector
from romcert.learning.scenarios import Experiment
from romcert.learning.whitening import Whitening
from romcert.model import Model
from romcert.model.dynamics import Dynamics
from romcert.model.frame import Frame
from romcert.model.norm import Norm
from romcert.model.outputs import Outputs
from romcert.model.parameters import Parameter
from romcert.spec.groups import Sizing
from romcert.system import System
from romcert.wire.info import SolverInfo


@dataclass(frozen=True, eq=False)
class Problem:
    """Experiments hold whole states, for the solver. All else covers the observed entries only."""

    name: str
    seed: int
    max_steps: int | None
    sizing: Sizing
    info: SolverInfo
    system: System
    training: list[Experiment]
    reference: Vector
    """The first initial state."""
    horizon: int
    box: Matrix
    """(2, p): the range of the training inputs."""
    stated_range: bool
    """The user gave an `input_range`."""
    any_input: bool
    """The training signals only stand for all signals in the box."""
    parameters: tuple[Parameter, ...]
    observed: Indices | slice
    fill: str
    whitening: Whitening
    outputs: Matrix | None

    @property
    def norm(self) -> Norm:
        return self.whitening.norm

    @property
    def partial(self) -> bool:
        """Some entries of the state are hidden."""
        return not isinstance(self.observed, slice)

    @property
    def size(self) -> int:
        return len(self.reference)

    @property
    def input_size(self) -> int:
        return self.info.input_size

    @property
    def output_rows(self) -> Matrix:
        """`outputs`, with no rows if there are none."""
        return np.empty((0, self.size)) if self.outputs is None else self.outputs

    @property
    def base_input(self) -> Vector:
        """The input in the box that is nearest to zero."""
        return np.asarray(np.clip(0.0, self.box[0], self.box[1]))

    @cached_property
    def input_swing(self) -> Vector:
        """From the base input to the far end of the box. A constant input borrows a swing."""
        low, high = self.box - self.base_input
        swing = np.where(high >= -low, high, low)
        borrowed = np.abs(swing).max(initial=0) or 1.0
        return np.where(swing != 0, swing, np.where(self.base_input, -self.base_input, borrowed))

    @property
    def widened_box(self) -> Matrix:
        """The inputs to certify if the solver allows: half as wide again, unless stated."""
        if self.stated_range:
            return self.box
        low, high = self.box
        # An input that is held throughout is a step from zero.
        low, high = np.where(low == high, [np.minimum(low, 0), np.maximum(high, 0)], self.box)
        return np.array([low - (high - low) / 4, high + (high - low) / 4])

    @property
    def middle_parameters(self) -> dict[str, float]:
        return {each.name: each.value(0.0) for each in self.parameters}

    @property
    def varied(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.low < each.high)

    @property
    def field_slices(self) -> list[slice]:
        sizes = [each.size for each in self.system.fields] or [self.size]
        return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]

    def whitened(self, states: Matrix) -> Matrix:
        """Changes from the reference, in coordinates in which the norm is Euclidean."""
        return self.whitening.whiten(states - self.reference)

    def rng(self, purpose: str) -> Generator:
        return random_stream(self.seed, purpose)

    def common(self) -> dict[str, Any]:
        """Its fields, for a route's own kind of problem."""
        return {each.name: getattr(self, each.name) for each in fields(Problem)}

    @property
    def wider_boxes(self) -> list[Matrix]:
        """The ranges to try before `box`: the widened one, if it differs."""
        return [] if np.array_equal(wide := self.widened_box, self.box) else [wide]

    def model(self, frame: Frame, dynamics: Dynamics) -> Model:
        """With no certificate yet."""
        at_reference = frame.lift is None and np.array_equal(frame.reference, self.reference)
        start = frame.reference if at_reference else self.reference
        outputs = None if self.outputs is None else Outputs.of(self.outputs, frame)
        return Model(self.name, self.system, frame, dynamics, start, outputs)


def random_stream(seed: int, purpose: str) -> Generator:
    """Each purpose has its own stream, so that one stage's draws never shift another's."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
