"""The lifts that come with romcert."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.lifts.base import Lift

HIGHEST_ORDER = 64
"""Far above real use. It keeps a request from multiplying the state's size at will."""


@dataclass(frozen=True)
class Polynomial(Lift):
    """q → (q, q², ..., q^order)."""

    order: int

    def __post_init__(self) -> None:
        if type(self.order) is not int or not 1 <= self.order <= HIGHEST_ORDER:
            raise InvalidInput(
                f"A polynomial lift needs an `order`: a whole number from 1 to {HIGHEST_ORDER}."
            )

    @property
    def name(self) -> str:
        return f"polynomial of order {self.order}"

    def variables(self, state_size: int) -> dict[str, int]:
        return {"q" if power == 1 else f"q^{power}": state_size for power in self._powers}

    @np.errstate(all="ignore")
    def lift(self, states: Floats) -> Floats:
        return np.concatenate([states**power for power in self._powers], axis=-1)

    def unlift(self, lifted: Floats) -> Floats:
        return lifted[..., : lifted.shape[-1] // self.order]

    @np.errstate(all="ignore")
    def lift_ddts(self, states: Floats, ddts: Floats) -> Floats:
        rates = [power * states ** (power - 1) * ddts for power in self._powers]
        return np.concatenate(rates, axis=-1)

    def to_tree(self) -> Tree:
        return {"kind": "polynomial", "order": self.order}

    @property
    def _powers(self) -> range:
        return range(1, self.order + 1)


class Quadratic(Polynomial):
    """q → (q, q²)."""

    def __init__(self) -> None:
        super().__init__(order=2)

    @property
    def name(self) -> str:
        return "quadratic"

    def to_tree(self) -> Tree:
        return {"kind": "quadratic"}


@dataclass(frozen=True)
class Euler(Lift):
    """(ρ, ρu, ρe) → (u, p, 1/ρ), in which the Euler equations of an ideal gas are quadratic."""

    gamma: float = 1.4

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, int | float) or not 1 < self.gamma < 100:
            raise InvalidInput("The Euler lift needs a heat capacity ratio `gamma` in (1, 100).")

    @property
    def name(self) -> str:
        return "euler"

    def variables(self, state_size: int) -> dict[str, int]:
        if state_size % 3:
            raise InvalidInput(
                "The Euler lift needs density, momentum and energy one after another, "
                f"but {state_size} entries do not split in three."
            )
        return dict.fromkeys(("u", "p", "1/rho"), state_size // 3)

    @property
    def weights(self) -> tuple[float, ...]:
        """Sound conserves an energy of u and p alone. A projection that is nearly orthogonal in
        it keeps the waves apart, and at half weight the entropy wave still gets its modes."""
        return 1.0, 1.0, 0.5

    @np.errstate(all="ignore")
    def lift(self, states: Floats) -> Floats:
        density, momentum, energy = np.split(states, 3, axis=-1)
        velocity = momentum / density
        pressure = (self.gamma - 1) * (energy - momentum * velocity / 2)
        return np.concatenate([velocity, pressure, 1 / density], axis=-1)

    @np.errstate(all="ignore")
    def unlift(self, lifted: Floats) -> Floats:
        velocity, pressure, volume = np.split(lifted, 3, axis=-1)
        momentum = velocity / volume
        energy = pressure / (self.gamma - 1) + momentum * velocity / 2
        return np.concatenate([1 / volume, momentum, energy], axis=-1)

    @np.errstate(all="ignore")
    def lift_ddts(self, states: Floats, ddts: Floats) -> Floats:
        density, momentum, _ = np.split(states, 3, axis=-1)
        d_density, d_momentum, d_energy = np.split(ddts, 3, axis=-1)
        velocity = momentum / density
        d_velocity = (d_momentum - velocity * d_density) / density
        d_kinetic = velocity * d_momentum - velocity**2 * d_density / 2
        d_pressure = (self.gamma - 1) * (d_energy - d_kinetic)
        return np.concatenate([d_velocity, d_pressure, -d_density / density**2], axis=-1)

    def to_tree(self) -> Tree:
        return {"kind": "euler", "gamma": self.gamma}
