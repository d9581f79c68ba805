"""What every lifting map offers, and the check that its three maps agree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import EPS, Floats, Matrix, shaped
from romcert.errors import InvalidInput
from romcert.files.documents import Tree

ROUND_TRIP_TOLERANCE = 1e-8
"""Half of the digits, which a root or a difference in a right lift may cost."""
DERIVATIVE_TOLERANCE = 1e-4
"""Far above the error of the differences, and far below that of a wrong term."""


@dataclass(frozen=True)
class Verification:
    """The relative defects that `Lift.verify` found."""

    round_trip: float
    derivative: float


class Lift(ABC):
    """A change of variables with a left inverse: `unlift(lift(x)) = x`.

    The state is the last axis of every array. Outside its domain a map gives NaN or infinity.
    """

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def variables(self, state_size: int) -> dict[str, int]:
        """The name and size of each lifted variable, in order. Refuses an unsuitable size."""

    @abstractmethod
    def lift(self, states: Floats) -> Floats:
        """(..., N) -> (..., M)."""

    @abstractmethod
    def unlift(self, lifted: Floats) -> Floats:
        """(..., M) -> (..., N)."""

    @abstractmethod
    def lift_ddts(self, states: Floats, ddts: Floats) -> Floats:
        """The time derivatives of the lifted states: (..., N), (..., N) -> (..., M)."""

    @abstractmethod
    def to_tree(self) -> Tree:
        """What `romcert.lifts.from_tree` reads."""

    @property
    def weights(self) -> tuple[float, ...]:
        """What each variable counts for in a joint basis, once all have the same spread."""
        return (1.0,)

    def lifted_size(self, state_size: int) -> int:
        return sum(self.variables(state_size).values())

    def verify(self, states: ArrayLike, ddts: ArrayLike | None = None) -> Verification:
        """Check the round trip, and `lift_ddts` against differences of `lift`, at (q, N) states.

        Without `ddts`, each entry moves at a random fraction of its own size.
        """
        states = shaped(states, "states", "samples", "state size")
        if not len(states):
            raise InvalidInput("A lift cannot be verified on no states.")
        if ddts is None:
            ddts = states * np.random.default_rng(0).uniform(-1, 1, states.shape)
        ddts = shaped(ddts, "ddts", *states.shape)
        lifted = self.checked_lift(states)
        return Verification(self._round_trip(states, lifted), self._derivative(states, ddts))

    def checked_lift(self, states: Matrix) -> Matrix:
        """`lift`, or an error that names the variable that has no value at these states."""
        lifted = self.lift(states)
        if (broken := ~np.isfinite(lifted).all(axis=0)).any():
            raise InvalidInput(
                f"The lift {self.name!r} is not defined at these states: its variable "
                f"{self._variable_at(int(broken.argmax()), states.shape[1])!r} is NaN or infinite."
            )
        return lifted

    def _round_trip(self, states: Matrix, lifted: Matrix) -> float:
        back = self.unlift(lifted)
        if back.shape != states.shape:
            raise InvalidInput(
                f"The lift {self.name!r} unlifts to {back.shape[-1]} entries, "
                f"but the state has {states.shape[-1]}."
            )
        # Round-off in a large field may spill into a small one.
        defects = _relative(back, states, slack=1e3 * EPS * np.abs(states).max())
        if defects.max() > ROUND_TRIP_TOLERANCE:
            raise InvalidInput(
                f"The lift {self.name!r} fails its round trip: unlift(lift(x)) differs from x by "
                f"{defects.max():.1e} of the size of entry {defects.argmax()}."
            )
        return float(defects.max())

    def _derivative(self, states: Matrix, ddts: Matrix) -> float:
        claimed, differenced = self.lift_ddts(states, ddts), difference(self, states, ddts)
        if claimed.shape != differenced.shape:
            raise InvalidInput(
                f"The lift {self.name!r} has {differenced.shape[-1]} lifted entries, "
                f"but its lift_ddts gives {claimed.shape[-1]}."
            )
        # At the edge of the domain, as for sqrt at 0, there is no difference to compare with.
        inside = np.isfinite(differenced)
        noise = 1e2 * EPS * np.abs(self.lift(states)) / _time_step(states, ddts)
        defects = _relative(np.where(inside, claimed, 0), np.where(inside, differenced, 0), noise)
        if defects.max() > DERIVATIVE_TOLERANCE:
            variable = self._variable_at(int(defects.argmax()), states.shape[1])
            raise InvalidInput(
                f"The lift {self.name!r} has a lift_ddts that is not the derivative of its lift: "
                f"for the variable {variable!r} they differ by {defects.max():.1e} of its size."
            )
        return float(defects.max())

    def _variable_at(self, entry: int, state_size: int) -> str:
        variables = self.variables(state_size)
        return list(variables)[np.searchsorted(np.cumsum([*variables.values()]), entry, "right")]


def difference(lift: Lift, states: Floats, ddts: Floats) -> Floats:
    """The derivative of `lift.lift` along `ddts`, by a central difference of fourth order."""
    step = _time_step(states, ddts)
    near, far = (
        [lift.lift(states + sign * reach * step * ddts) for sign in (1, -1)] for reach in (1, 2)
    )
    with np.errstate(all="ignore"):
        return (8 * (near[0] - near[1]) - (far[0] - far[1])) / (12 * step)


def _time_step(states: Floats, ddts: Floats) -> Floats:
    """For each state, a time in which its entries change by a small part of their own size.

    Entries near zero count as a thousandth of the largest, or the step would drown in round-off.
    """
    sizes = np.abs(states)
    largest = sizes.max(axis=-1, keepdims=True)
    sizes = sizes + 1e-3 * np.where(largest > 0, largest, 1)
    rate = (np.abs(ddts) / sizes).max(axis=-1, keepdims=True)
    return np.asarray(1e-4 / np.where(rate > 0, rate, 1))


def _relative(found: Matrix, wanted: Matrix, slack: Floats | float) -> Floats:
    """Each column's largest difference beyond `slack`, over its size. NaN counts as infinite."""
    excess = np.maximum(np.abs(found - wanted) - slack, 0).max(axis=0)
    size = np.maximum(np.abs(found), np.abs(wanted)).max(axis=0)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(excess), excess / np.where(size > 0, size, 1), np.inf)
