"""Units as engineers write them. Pint knows their sizes, but is slow to load: only when needed."""

import functools
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats
from romcert.errors import InvalidInput

_LONGEST = 60
"""Characters of a unit. "kilogram * meter ** 2 / second ** 3 / kelvin" has 44."""
_TYPESET = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−º˚·⋅×", "0123456789--°°***")
_DEGREES = re.compile(r"(?:°|\b(?i:deg(?:rees?)?)[._]?) ?([CFKR])\b")
_FACTOR = r"([^\W\d]+|[%‰°])(?:(?:\^|\*\*)?([-+]?[0-9]))?"
_PRODUCT = re.compile(rf"1|{_FACTOR}(?:(?:[ *.-]+|(?<=[0-9])){_FACTOR})*")
# Pint does not know these, or takes them for others, as Nm for a count of yarn.
_SPELLINGS = {
    "℃": "degC",
    "℉": "degF",
    "Celsius": "degC",
    "Fahrenheit": "degF",
    "Kelvin": "K",
    "degK": "K",
    "Nm": "N m",
    "kNm": "kN m",
    "Nmm": "N mm",
}
_BARE_DEGREES = {"C": "degC", "F": "degF"}
COMMON = (
    {"K": (1.0, 0.0), "degC": (1.0, 273.15), "degF": (5 / 9, 459.67 * 5 / 9)},
    {"s": (1.0, 0.0), "ms": (1e-3, 0.0), "min": (60.0, 0.0), "h": (3600.0, 0.0)},
    {"W": (1.0, 0.0), "mW": (1e-3, 0.0), "kW": (1e3, 0.0), "MW": (1e6, 0.0)},
)
"""The size and the zero of those that most commands meet. Pint would double a command's time."""


def convert(values: ArrayLike, from_unit: str, to_unit: str, *, difference: bool = False) -> Floats:
    """`values` in `to_unit`. A `difference`, such as a tolerance, takes no offset: 1 °C is 1 K.

    A value with no unit is in the other one already, and so is returned as it is.
    """
    given = np.asarray(values, np.float64)
    if from_unit == to_unit or not (from_unit and to_unit):
        return given
    if (found := _scales(from_unit, to_unit)) is None:
        unknown = [text for text in (from_unit, to_unit) if unit(text) is None]
        why = f"the unit {unknown[0][:_LONGEST]!r} is unknown" if unknown else "they differ in kind"
        raise InvalidInput(
            f"{from_unit[:_LONGEST]} cannot be converted to {to_unit[:_LONGEST]}: {why}."
        )
    factor, offset = found
    with np.errstate(all="ignore"):
        converted = _sum(given * factor, 0.0 if difference else offset)
    if (np.isinf(converted) & np.isfinite(given)).any():
        raise InvalidInput(f"a value in {from_unit} is too large in {to_unit}.")
    return converted


def convertible(from_unit: str, to_unit: str) -> bool:
    return from_unit == to_unit or _scales(from_unit, to_unit) is not None


def unit(text: str) -> Any:
    """Pint's unit, or None. All after a slash is the denominator, as in W/m2K.

    Pint would evaluate the text as arithmetic, so it is only ever shown single names.
    """
    if len(text) > _LONGEST:
        return None
    text, powers = _respelled(text), list[tuple[str, int]]()
    for index, part in enumerate(("1" if text == "-" else text).split("/")):
        part = re.sub(r"^\((.*)\)$", r"\1", part.strip()).strip()
        if not _PRODUCT.fullmatch(part):
            return None
        sign = -1 if index else 1
        powers += [(name, sign * int(power or 1)) for name, power in re.findall(_FACTOR, part)]
    return _product(powers)


def _respelled(text: str) -> str:
    text = _DEGREES.sub(r" deg\1", text.translate(_TYPESET))
    return re.sub(r"[^\W\d]+|[℃℉]", lambda word: _SPELLINGS.get(word[0], word[0]), text).strip()


def _sum(scaled: Floats, offset: float) -> Floats:
    """To 14 digits, so that -40 °C is the 233.15 K at which a model's range ends, and no less."""
    decimals = 13 - np.floor(np.log10(np.abs(scaled) + abs(offset)))
    shift, exact = 10.0**decimals, scaled + offset
    # Only these powers of ten are floats.
    return np.where((decimals >= 0) & (decimals <= 22), np.rint(exact * shift) / shift, exact)


def _product(powers: list[tuple[str, int]]) -> Any:
    import pint

    registry = _registry()
    product = registry.dimensionless
    for name, power in powers:
        try:
            name = registry.get_name({"%": "percent", "‰": "permille", "°": "deg"}.get(name, name))
        except pint.PintError:
            return None
        # Only a temperature that stands alone has an offset.
        if powers[1:] or power != 1:
            name = f"delta_{name}" if name in ("degree_Celsius", "degree_Fahrenheit") else name
        product *= registry.Unit(registry.UnitsContainer({name: power} if name and power else {}))
    return product


def _scales(from_unit: str, to_unit: str) -> tuple[float, float] | None:
    """The factor and offset. A bare C or F is a temperature if it cannot be electrical."""
    if max(len(from_unit), len(to_unit)) > _LONGEST:
        return None
    source, target = _respelled(from_unit), _respelled(to_unit)
    for kind in (each for each in COMMON if source in each and target in each):
        (size, zero), (new_size, new_zero) = kind[source], kind[target]
        return _rounded(size / new_size, (zero - new_zero) / new_size)
    as_degrees = (unit(_BARE_DEGREES.get(text, text)) for text in (from_unit, to_unit))
    return _between(unit(from_unit), unit(to_unit)) or _between(*as_degrees)


def _between(source: Any, target: Any) -> tuple[float, float] | None:
    import pint

    if source is None or target is None:
        return None
    registry = _registry()
    try:
        # Root units keep angles apart from numbers. Pint would make 60 rpm 6.28 Hz.
        if registry.get_root_units(source)[1] != registry.get_root_units(target)[1]:
            return None
        with np.errstate(all="ignore"):
            zero, one, far = registry.convert(np.array([0.0, 1.0, 2.0**40]), source, target)
            factor = (far - zero) / 2**40
            linear = 0 < factor < np.inf and np.isclose(one, zero + factor, 1e-9, 0)  # dB is not
    except (pint.PintError, OverflowError):
        return None
    return _rounded(factor, zero) if linear else None


def _rounded(factor: float, offset: float) -> tuple[float, float]:
    """Without the rounding of a chain of factors, 1000 ms is 1 s, and 0 °C is 32 °F."""
    return float(f"{factor:.15g}"), float(f"{offset:.14g}")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
