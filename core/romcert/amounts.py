"""Numbers and ranges with a unit, and whose they are, as people type them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.numerals import DECIMAL
from romcert.files.units import convert
from romcert.system import Quantity

T = TypeVar("T")
Amount = float | str
"""A text such as "125 °C", or a bare number."""
Span = Amount | tuple[Amount, Amount]
"""Two ends, a text such as "0..12 W", or one amount for both ends."""

# A unit starts with no digit or separator, or "1,5 K" and "1 000 K" would be read as 1.
_AMOUNT = re.compile(rf"([-+]?(?>{DECIMAL}))\s*((?:1/|[^\d\s,.'\u2019_]).*)?")
# Of three points, which belongs to a number?
_NO_RANGE = re.compile(r"\.\.\.|…| to |\d ?[-\u2013:] ?\.?\d")


def parsed(amount: Amount) -> tuple[float, str]:
    """Its number, and its unit if it has one."""
    if not isinstance(amount, str):
        return amount, ""
    found = _AMOUNT.fullmatch(amount.strip().replace("−", "-"))
    if not found or not math.isfinite(value := float(found[1])):
        raise InvalidInput(
            f'{amount.strip()[:80]!r} is no number. Write it as in 125.5 or "125 °C".'
        )
    return value, (found[2] or "").strip("[] ")


def amount_of(
    amount: Amount, quantity: Quantity, usual: str = "", *, difference: bool = False
) -> float:
    """In the quantity's unit. A bare number is in the `usual` one, or else in that already."""
    value, unit = parsed(amount)
    if (unit := unit or usual) in ("", quantity.unit):
        return value
    if not quantity.unit:
        raise InvalidInput(
            f"{value:g} is given in {unit}, but the model does not know the unit of "
            f"{quantity.name}. Give the bare number, in the solver's unit."
        )
    try:
        return float(convert(value, unit, quantity.unit, difference=difference))
    except InvalidInput as error:
        raise InvalidInput(f"{value:g} {unit} does not suit {quantity.label}: {error}") from None


def is_range(span: Span) -> bool:
    return isinstance(span, tuple) or ".." in str(span)


def ends_of(span: Span, quantity: Quantity, usual: str = "") -> tuple[float, float]:
    """In the quantity's unit. One unit in a text serves both of its ends."""
    if isinstance(span, str) and _NO_RANGE.search(span):
        raise InvalidInput(f"{span[:80]!r} is no range. Write it with two points, as in 0..0.5.")
    if isinstance(span, tuple):
        low, high = span
        for end, other in span, span[::-1]:
            if amount_of(end, quantity, parsed(other)[1] or usual) != amount_of(
                end, quantity, usual
            ):
                raise InvalidInput(f"Give both ends of {span} a unit, or neither.")
    elif isinstance(span, str) and is_range(span):
        low, high = span.split("..", 1)
        usual = parsed(low)[1] or parsed(high)[1] or usual
    else:
        low = high = span
    return amount_of(low, quantity, usual), amount_of(high, quantity, usual)


def by_name(
    quantities: Sequence[Quantity], given: Iterable[tuple[str, T]], noun: str
) -> dict[int, tuple[T, str]]:
    """For each one that is named: its place, its value, and any unit that its name came with."""
    places = {each.name.casefold(): index for index, each in enumerate(quantities)}
    found: dict[int, tuple[T, str]] = {}
    for label, value in given:
        stated = Quantity.parse(label)
        if (index := places.get(stated.name.casefold())) is None:
            known = ", ".join(each.name for each in quantities[:20]) or "none"
            raise InvalidInput(f"There is no {noun} {stated.name[:80]!r}. There are: {known}.")
        if index in found:
            raise InvalidInput(f"{quantities[index].name} is given twice.")
        found[index] = value, stated.unit
    return found


def assigned(texts: Sequence[str] | None, only: str = "") -> dict[str, str]:
    """From the arguments NAME=VALUE of a command. The `only` name may be left out."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not (name := name.strip() or only):
            raise InvalidInput(f"{text[:80]!r} is not NAME=VALUE.")
        if name in found:
            raise InvalidInput(f"{name} is given twice.")
        found[name] = value
    return found


def values_of(inputs: Sequence[Quantity], texts: Sequence[str]) -> Vector:
    """From a text such as "cpu=12 W" for each input."""
    given = _by_input(inputs, texts)
    if missing := [each.name for index, each in enumerate(inputs) if index not in given]:
        raise InvalidInput(f"Give each input a value, as in {missing[0]}=1.5.")
    return np.array([amount_of(given[i][0], each, given[i][1]) for i, each in enumerate(inputs)])


def ranges_of(inputs: Sequence[Quantity], texts: Sequence[str], default: Matrix) -> Matrix:
    """(p, 2), from texts such as "cpu=0..12 W" or "ambient=25 °C" for some of the inputs."""
    ranges = default.copy()
    for index, (text, unit) in _by_input(inputs, texts).items():
        ranges[index] = ends_of(text, inputs[index], unit)
    return ranges


def parameters_of(parameters: Sequence[Quantity], texts: Sequence[str] | None) -> dict[str, float]:
    """From texts such as "h=50 W/m2K" for some of the parameters."""
    given = assigned(texts).items()
    return {name: amount_of(text, parameter(parameters, name)) for name, text in given}


def parameter(parameters: Sequence[Quantity], name: str) -> Quantity:
    """Letter case matters: H and h may both be one."""
    for each in parameters:
        if each.name == name:
            return each
    known = ", ".join(each.name for each in parameters) or "none"
    raise InvalidInput(f"There is no parameter {name[:80]!r}. There are: {known}.")


def _by_input(inputs: Sequence[Quantity], texts: Sequence[str]) -> dict[int, tuple[str, str]]:
    only = inputs[0].name if len(inputs) == 1 else ""
    return by_name(inputs, assigned(texts, only).items(), "input")
