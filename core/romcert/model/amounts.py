"""Numbers with a unit, as people type them."""

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.numerals import DECIMAL
from romcert.system import Quantity

# A unit starts with no digit or separator, or "1,5 K" and "1 000 K" would be read as 1.
_AMOUNT = re.compile(rf"([-+]?(?>{DECIMAL}))\s*((?:1/|[^\d\s,.'\u2019_]).*)?")


def amount_of(text: str, quantity: Quantity) -> float:
    """A text such as "125 °C", in the quantity's unit. A bare number is in that already."""
    value, unit = _parsed(text)
    return _converted(value, unit, quantity)


def values_of(inputs: Sequence[Quantity], texts: Sequence[str]) -> Vector:
    """From a text such as "cpu=12 W" for each input."""
    given = _by_input(inputs, texts)
    if missing := [each.name for index, each in enumerate(inputs) if index not in given]:
        raise InvalidInput(f"Give each input a value, as in {missing[0]}=1.5.")
    return np.array([amount_of(given[index], each) for index, each in enumerate(inputs)])


def parameters_of(parameters: Sequence[Quantity], texts: Sequence[str] | None) -> dict[str, float]:
    """From texts such as "h=50 W/m2K" for some of the parameters."""
    from romcert.files.options import named_values

    return named_values(
        texts, {each.name: partial(amount_of, quantity=each) for each in parameters}
    )


def ranges_of(inputs: Sequence[Quantity], texts: Sequence[str], default: Matrix) -> Matrix:
    """(p, 2), from texts such as "cpu=0..12 W" or "ambient=25 °C" for some of the inputs."""
    ranges = default.copy()
    for index, text in _by_input(inputs, texts).items():
        if "..." in text:  # which of its points belongs to a number?
            raise InvalidInput(f"{text!r} is no range. Write it as in 0..0.5.")
        first, spans, last = text.partition("..")
        (low, own), (high, unit) = _parsed(first), _parsed(last if spans else first)
        ends = (low, own or unit), (high, unit or own)
        ranges[index] = [_converted(*end, inputs[index]) for end in ends]
    return ranges


def _by_input(inputs: Sequence[Quantity], texts: Sequence[str]) -> dict[int, str]:
    """The only input needs no name."""
    names, given = [each.name.casefold() for each in inputs], dict[int, str]()
    for text in texts:
        name, named, amount = text.rpartition("=")
        name = name.strip().casefold() if named or len(names) != 1 else names[0]
        if name not in names:
            known = ", ".join(each.name for each in inputs[:20]) or "none"
            raise InvalidInput(f"{text!r} is not NAME=VALUE for an input. The model has: {known}.")
        if (index := names.index(name)) in given:
            raise InvalidInput(f"{inputs[index].name} is given twice.")
        given[index] = amount
    return given


def _parsed(text: str) -> tuple[float, str]:
    found = _AMOUNT.fullmatch(text.strip().replace("−", "-"))
    if not found or not math.isfinite(value := float(found[1])):
        raise InvalidInput(f'{text.strip()!r} is no number. Write it as in 125.5 or "125 °C".')
    return value, (found[2] or "").strip("[] ")


def _converted(value: float, unit: str, quantity: Quantity) -> float:
    if unit in ("", quantity.unit):
        return value
    if not quantity.unit:
        raise InvalidInput(
            f"{value:g} is given in {unit}, but the model does not know the unit of "
            f"{quantity.name}. Give the bare number, in the solver's unit."
        )
    from romcert.files.units import convert

    try:
        return float(convert(value, unit, quantity.unit))
    except InvalidInput as error:
        raise InvalidInput(f"{value:g} {unit} does not suit {quantity.label}: {error}") from None
