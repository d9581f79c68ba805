"""The coordinates of a steady model: a kernel interpolant over its parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, Self

import numpy as np

from romcert import limits
from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, loop_array
from romcert.model.parameters import Parameter

NO_TIME = "A steady model has no time. Call `predict(parameters=...)`."


@dataclass(frozen=True)
class Profile:
    """A correlation ρ of the distance r, and its derivative −r ρ'(r) by the log of the length."""

    name: str
    value: Callable[[Floats], Floats]
    stretch: Callable[[Floats], Floats]


GAUSSIAN = Profile("Gaussian", lambda r: np.exp(-r * r / 2), lambda r: r * r * np.exp(-r * r / 2))
CAUCHY = Profile("Cauchy", lambda r: 1 / (1 + r * r), lambda r: 2 * (r / (1 + r * r)) ** 2)
MATERN = Profile(
    "Matérn 5/2",
    lambda r: (1 + r + r * r / 3) * np.exp(-r),
    lambda r: r * r * (1 + r) / 3 * np.exp(-r),
)
PROFILES = {each.name: each for each in (GAUSSIAN, CAUCHY, MATERN)}
"""For solutions that are smooth everywhere, that have a pole nearby, and that have kinks."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(a, b) = offset + exp(tilts · (a + b)) Π_i factor_i, with one factor for each parameter:

    factor = constant + linear a b + curved ρ(|a − b| / length).

    So a load can enter linearly, and a parameter that hardly matters needs hardly any solves. In
    the logarithm of a parameter, a tilt is a power law, such as a temperature's 1 / h.
    """

    profile: Profile
    shares: Matrix
    """(d, 3): constant, linear and curved. Each row sums to 1."""
    lengths: Vector
    tilts: Vector
    offset: float
    noise: float
    """The variance of the scatter of a solve."""

    def __call__(self, a: Matrix, b: Matrix) -> Matrix:
        """(q, d), (m, d) -> (q, m)."""
        return self.towards(b)(a)

    def towards(self, centres: Matrix) -> Callable[[Matrix], Matrix]:
        """The same for any a, with these for b."""
        from romcert.model.dynamics.steady_kernels import TILE, covariances  # it loads Numba
        from romcert.model.dynamics.vectors import padded

        settings = np.array([*self.shares.T, self.lengths, self.tilts]).T.copy()
        columns = padded(centres.T, TILE), padded(np.exp(centres @ self.tilts), TILE)
        known = [*PROFILES].index(self.profile.name), settings, float(self.offset), *columns

        def between(points: Matrix) -> Matrix:
            found = np.empty((len(points), len(columns[1])))
            covariances(known, loop_array(points), found)
            return found[:, : len(centres)]

        return between

    def envelope(self, a: Matrix, b: Matrix) -> Matrix:
        return np.outer(np.exp(a @ self.tilts), np.exp(b @ self.tilts))

    def factors(self, a: Matrix, b: Matrix) -> Iterator[Matrix]:
        for x, y, length, shares in zip(a.T, b.T, self.lengths, self.shares, strict=True):
            constant, linear, curved = shares
            bend = self.profile.value(np.abs(x[:, None] - y) / length)
            yield constant + np.outer(linear * x, y) + curved * bend

    def variances(self, points: Matrix) -> Vector:
        """Of a solve at each point, before any is known."""
        factors = (1 - self.shares[:, 1] * (1 - points**2)).prod(axis=1)
        return np.asarray(self.offset + np.exp(2 * points @ self.tilts) * factors + self.noise)

    def to_tree(self) -> Tree:
        return vars(self) | {"profile": self.profile.name}

    @classmethod
    def read(cls, tree: Reader, size: int) -> Self:
        return cls(
            tree.choice("profile", PROFILES),
            tree.array("shares", size, 3, low=0, high=1),
            tree.array("lengths", size, low=1e-6),
            tree.array("tilts", size, low=-3, high=3),
            tree.number("offset", 0, 1e30),
            tree.number("noise", 1e-30, 1e30),
        )


@dataclass(frozen=True, eq=False)
class SteadyMap(Dynamics):
    """z = k(v, centres) weights, where v holds the variables of the parameters that vary."""

    parameters: tuple[Parameter, ...]
    kernel: Kernel
    centres: Matrix
    weights: Matrix
    input_size: int = 0
    continuous: bool = False
    lag: int = 0

    @property
    def description(self) -> str:
        return f"steady, by a {self.kernel.profile.name} kernel on {len(self.centres)} solves"

    @cached_property
    def covariances(self) -> Callable[[Matrix], Matrix]:
        """Between points and the centres."""
        return self.kernel.towards(self.centres)

    def at(self, values: Parameters = NO_PARAMETERS) -> NoReturn:
        raise InvalidInput(NO_TIME)

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> NoReturn:
        raise InvalidInput(NO_TIME)

    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> NoReturn:
        raise InvalidInput(NO_TIME)

    def to_tree(self) -> Tree:
        return {
            "kind": "steady",
            "parameters": [vars(each).copy() for each in self.parameters],
            "kernel": self.kernel.to_tree(),
            "centres": self.centres,
            "weights": self.weights,
        }

    @classmethod
    def read(cls, tree: Reader, rank: int) -> Self:
        parameters = tuple(map(Parameter.read, tree.tables("parameters")))
        if not 1 <= (size := sum(each.low < each.high for each in parameters)) <= limits.PARAMETERS:
            raise tree.fault("parameters", f"must hold 1 to {limits.PARAMETERS} ranges")
        centres = tree.array("centres", "solves", size, low=-1, high=1)
        kernel = Kernel.read(tree.table("kernel"), size)
        return cls(parameters, kernel, centres, tree.array("weights", len(centres), rank))
