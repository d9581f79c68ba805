"""All that a model needs to predict. A certificate is about one of these."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Indices, Matrix, Vector, read_only
from romcert.errors import InvalidInput
from romcert.files.reader import Reader
from romcert.model.dynamics import Dynamics, Operators
from romcert.model.frame import Frame
from romcert.model.outputs import Outputs
from romcert.system import System


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    name: str
    """As in reports and exports."""
    system: System
    """The names and units of its quantities, and its mesh, as a `System`."""
    frame: Frame
    dynamics: Dynamics
    initial_state: Vector
    """(N,): where a prediction starts, unless it is told otherwise. Copy it to change it."""
    outputs: Outputs | None = None
    past: Matrix | None = field(default=None, kw_only=True)
    """For a model with memory whose runs were under way: z and u before `initial_state`."""

    def __post_init__(self) -> None:
        # The bound is for this start. A change in place would move the prediction without it.
        object.__setattr__(self, "initial_state", read_only(self.initial_state))

    @property
    def dt(self) -> float:
        """The time that one step takes. Zero for a steady model."""
        return self.system.dt

    @property
    def basis(self) -> Matrix:
        """(N, n): the shapes whose weighted sum is the state's change from a fixed reference."""
        return self.frame.basis

    @property
    def rank(self) -> int:
        """n, the number of those shapes, and so of the model's coordinates."""
        return self.frame.rank

    @property
    def state_size(self) -> int:
        """N, the number of entries in a state."""
        return len(self.initial_state)

    @property
    def input_size(self) -> int:
        """p, the number of inputs."""
        return self.dynamics.input_size

    @property
    def operators(self) -> Operators:
        """The terms and coefficients of its step. A model that is no polynomial refuses."""
        if not isinstance(self.dynamics, Operators):
            raise InvalidInput(f"This model is no polynomial: it is {self.dynamics.description}.")
        return self.dynamics

    def start(self, states: Floats | None) -> Floats:
        """The coordinates of initial states, or of the model's own."""
        states = self.initial_state if states is None else states
        if states is self.frame.reference:
            return np.zeros(self.rank)
        start = self.frame.compress(states)
        if not np.isfinite(start).all():
            raise InvalidInput("The initial state is too large, or outside the lift's domain.")
        return start

    def entries(self, given: ArrayLike) -> Indices:
        """A user's indices into the state."""
        return Reader({"entries": given}).indices("entries", "count", high=self.state_size - 1)

    def observe(self, reduced: Floats) -> Floats | None:
        """The outputs at these coordinates."""
        return None if self.outputs is None else self.outputs(self.frame, reduced)
