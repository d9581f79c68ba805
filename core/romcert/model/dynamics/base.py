"""The interface of every kind of reduced dynamics."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector, finite
from romcert.errors import Diverged
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.batches import share
from romcert.model.parameters import Parameter

NO_DESIGN = np.empty(0)


class Dynamics(ABC):
    """Moves n coordinates z under p inputs u. A run that leaves the numbers raises `Diverged`."""

    input_size: int
    parameters: tuple[Parameter, ...]
    continuous: bool
    """It has states between its steps too."""
    lag: int
    """The number of earlier steps whose z and u it remembers."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def at(self, values: Parameters = NO_PARAMETERS) -> Self:
        """The dynamics for these parameter values. Only those can run."""

    @abstractmethod
    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        """(n,), (K, p) -> (K + 1, n), or a batch of them.

        `past` holds z and u of up to `lag` steps before the start, the latest first.
        """

    def run(
        self,
        values: Mapping[str, Floats],
        start: Floats,
        inputs: Floats,
        dt: float,
        past: Matrix | None = None,
    ) -> Floats:
        """`advance`, where each parameter has one value, or one for each run."""
        if not any(each.ndim for each in values.values()):
            fixed = self.at({name: float(each) for name, each in values.items()})
            return fixed.advance(start, inputs, dt, past)

        def one(run: int) -> Floats:
            own = {name: each[run] if each.ndim else each for name, each in values.items()}
            return self.run(own, share(start, run), inputs[run], dt, past)

        return np.stack([one(run) for run in range(len(inputs))])

    @abstractmethod
    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> "Stepper": ...

    def remember(self, past: Matrix, steps: Matrix) -> Matrix:
        """The `past` that `advance` needs, after these further rows of z and u."""
        return np.vstack([steps[::-1], past])[: self.lag]

    def between_steps(
        self, start: Floats, inputs: Floats, dt: float, times: Vector, method: str
    ) -> Floats:
        """If it is `continuous`, z at any times, for one run or a batch."""
        raise NotImplementedError

    @abstractmethod
    def to_tree(self) -> Tree: ...

    @classmethod
    @abstractmethod
    def read(cls, tree: Reader, rank: int) -> Self: ...


def survived(reduced: Floats, cause: str = "overflows") -> Floats:
    """These runs, unless one has diverged."""
    # A NaN or an infinity stays, since each step adds to z.
    if not np.isfinite(reduced[..., -1, :]).all():
        *run, step = np.argwhere(~np.isfinite(reduced).all(axis=-1))[0]
        which = f" of run {run[0]}" if run else ""
        raise Diverged(
            f"The prediction{which} diverged: step {step} {cause}. "
            "The input or initial state is probably far from those of the training."
        )
    return reduced


class Stepper(ABC):
    """A run that goes on piece by piece. A piece that raises changes nothing."""

    rank: int

    def advance(self, inputs: Matrix) -> Matrix:
        """The state that it was in, and that after each input."""
        reduced = np.empty((len(inputs) + 1, self.rank))
        self.fill(loop_array(inputs)[None], reduced[None])
        return reduced

    @abstractmethod
    def fill(self, inputs: Floats, reduced: Floats) -> None:
        """The same in given arrays, for a batch of this one run."""

    @staticmethod
    def refuse(inputs: Floats) -> None:
        """If the last of them is not finite. Only a session leaves that to its stepper."""
        finite(inputs[0, -1:].ravel(), "inputs")


class PlainStepper(Stepper):
    """For dynamics that remember nothing but z."""

    def __init__(self, dynamics: Dynamics, start: Vector, dt: float) -> None:
        self.rank, self._dynamics, self._state, self._dt = len(start), dynamics, start, dt

    def fill(self, inputs: Floats, reduced: Floats) -> None:
        self.refuse(inputs)
        reduced[0] = states = self._dynamics.advance(self._state, inputs[0], self._dt)
        self._state = states[-1]


def loop_array(values: Floats) -> Floats:
    """Of the one type that the loops are compiled for."""
    values = np.ascontiguousarray(values, np.float64)
    return values if values.flags.writeable else values.copy()
