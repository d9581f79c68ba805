"""A model's parameters, and their place among the polynomial's variables."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from romcert.arrays import Floats, Parameters, Vector, shaped
from romcert.digits import interval
from romcert.errors import InvalidInput
from romcert.files.reader import Reader

Value = TypeVar("Value")
Amount = TypeVar("Amount", float, Vector)


@dataclass(frozen=True)
class Parameter:
    """Its variable runs from −1 at `low` to 1 at `high`, linearly in it or in its logarithm."""

    name: str
    low: float
    high: float
    logarithmic: bool = False

    def variable(self, value: float) -> float:
        if not (self.low <= value <= self.high or self._is_an_end(value)):
            raise InvalidInput(
                f"{self.name} = {value:.12g} is outside "
                f"{interval(self.low, self.high)}, the range that the model was learned for."
            )
        return self._scaled(math.log(value) if self.logarithmic else float(value))

    def variables(self, values: Vector) -> Vector:
        for end in (values.min(), values.max()) if len(values) else ():
            self.variable(end)
        return self._scaled(self._warp(values))

    def value(self, variable: float) -> float:
        low, high = self._warp(np.array([self.low, self.high]))
        at = low + (high - low) * (variable + 1) / 2
        return float(np.clip(np.exp(at) if self.logarithmic else at, self.low, self.high))

    @classmethod
    def read(cls, tree: Reader) -> "Parameter":
        logarithmic = tree.value("logarithmic", bool)
        low = tree.number("low", low=1e-300 if logarithmic else -1e300)
        return cls(tree.value("name", str), low, tree.number("high", low, 1e300), logarithmic)

    def _is_an_end(self, value: float) -> bool:
        """A recomputed end may round outwards: on a logarithmic scale, by a share of itself."""
        scale = value if self.logarithmic else max(abs(self.low), abs(self.high))
        return abs(value - min(max(value, self.low), self.high)) <= 1e-12 * scale < math.inf

    def _scaled(self, at: Amount) -> Amount:
        low, high = self.low, self.high
        if self.logarithmic:
            low, high = math.log(low), math.log(high)
        return (2 * at - low - high) / (high - low) if high > low else at - at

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


def one_design(values: Parameters | None) -> Parameters:
    return {name: float(shaped(value, name)) for name, value in named(values).items()}


def variables_of(parameters: Sequence[Parameter], values: Parameters) -> Vector:
    """The variable of each parameter."""
    return designs_of(parameters, values)


def designs_of(parameters: Sequence[Parameter], values: Mapping[str, Floats | float]) -> Floats:
    """The same or, if any parameter has a value for each run, a row of them for each."""
    require_named(parameters, values)
    found: list[Vector | float] = []
    runs = False
    for each in parameters:
        value = values.get(each.name, each.low)
        if isinstance(value, np.ndarray) and value.ndim:
            found.append(each.variables(value))
            runs = True
        else:
            found.append(each.variable(float(value)))
    return np.stack(np.broadcast_arrays(*found), axis=-1) if runs else np.array(found)


def require_named(parameters: Sequence[Parameter], given: Collection[str]) -> None:
    """Only one whose range is a single value may be left out."""
    names = [parameter.name for parameter in parameters]
    if given and (unknown := set(given).difference(names)):
        known = ", ".join(names) or "none"
        raise InvalidInput(f"The model has no parameter {min(unknown)!r}. It has: {known}.")
    for each in parameters:
        if each.name not in given and each.low < each.high:
            raise InvalidInput(
                f"The model needs a value for {each.name!r} in {interval(each.low, each.high)}."
            )
