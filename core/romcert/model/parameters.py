"""A model's parameters, and their place among the polynomial's variables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from romcert.arrays import Parameters, Vector
from romcert.digits import interval
from romcert.errors import InvalidInput
from romcert.files.reader import Reader

Value = TypeVar("Value")


@dataclass(frozen=True)
class Parameter:
    """Its variable runs from −1 at `low` to 1 at `high`, linearly in it or in its logarithm."""

    name: str
    low: float
    high: float
    logarithmic: bool = False

    def variable(self, value: float) -> float:
        return float(self.variables(np.array([value]))[0])

    def variables(self, values: Vector) -> Vector:
        slack = 1e-12 * max(abs(self.low), abs(self.high))  # a recomputed end may round outwards
        if not (inside := (self.low - slack <= values) & (values <= self.high + slack)).all():
            raise InvalidInput(
                f"{self.name} = {values[inside.argmin()]:.12g} is outside "
                f"{interval(self.low, self.high)}, the range that the model was learned for."
            )
        (low, high), at = self._warp(np.array([self.low, self.high])), self._warp(values)
        return (2 * at - low - high) / (high - low) if high > low else np.zeros(len(at))

    def value(self, variable: float) -> float:
        low, high = self._warp(np.array([self.low, self.high]))
        at = low + (high - low) * (variable + 1) / 2
        return float(np.clip(np.exp(at) if self.logarithmic else at, self.low, self.high))

    @classmethod
    def read(cls, tree: Reader) -> "Parameter":
        logarithmic = tree.value("logarithmic", bool)
        low = tree.number("low", low=1e-300 if logarithmic else -1e300)
        return cls(tree.value("name", str), low, tree.number("high", low, 1e300), logarithmic)

    def _warp(self, values: Vector) -> Vector:
        return np.log(values) if self.logarithmic else values


def natural(parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
    """On a logarithmic scale where the range is positive and wide."""
    # Over less than a factor of four, the two scales hardly differ.
    return tuple(replace(each, logarithmic=0 < 4 * each.low <= each.high) for each in parameters)


def named(values: Mapping[str, Value] | None) -> Mapping[str, Value]:
    if values is not None and not isinstance(values, Mapping):
        raise InvalidInput('Give each parameter by its name, as in parameters={"mu": 0.3}.')
    return values or {}


def variables_of(parameters: Sequence[Parameter], values: Parameters) -> Vector:
    """The variable of each parameter."""
    require_named(parameters, values)
    return np.array([each.variable(values.get(each.name, each.low)) for each in parameters])


def require_named(parameters: Sequence[Parameter], given: Collection[str]) -> None:
    """Only one whose range is a single value may be left out."""
    names = [parameter.name for parameter in parameters]
    if unknown := set(given) - set(names):
        known = ", ".join(names) or "none"
        raise InvalidInput(f"The model has no parameter {min(unknown)!r}. It has: {known}.")
    for each in parameters:
        if each.name not in given and each.low < each.high:
            raise InvalidInput(
                f"The model needs a value for {each.name!r} in {interval(each.low, each.high)}."
            )
