"""The interface of every kind of reduced dynamics."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.errors import Diverged
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.parameters import Parameter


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

        `past` holds z and u of up to `lag` steps before a single run, the latest first.
        """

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


class Stepper:
    """A run that goes on piece by piece."""

    def __init__(
        self, dynamics: Dynamics, start: Vector, dt: float, past: Matrix | None = None
    ) -> None:
        self._dynamics, self._state, self._dt = dynamics, start, dt
        self._past = np.empty((0, len(start) + dynamics.input_size)) if past is None else past

    def advance(self, inputs: Matrix) -> Matrix:
        """The state that it was in, and that after each input."""
        states = self._dynamics.advance(self._state, inputs, self._dt, self._past)
        self._state = states[-1].copy()
        if self._dynamics.lag:
            self._past = self._dynamics.remember(self._past, np.hstack([states[:-1], inputs]))
        return states
