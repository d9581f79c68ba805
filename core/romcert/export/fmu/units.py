"""Units in the terms of FMI, by which an importer checks and converts what it connects."""

from romcert.files.units import convert, convertible, unit

BASES = {
    "kilogram": "kg",
    "meter": "m",
    "second": "s",
    "ampere": "A",
    "kelvin": "K",
    "mole": "mol",
    "candela": "cd",
    "radian": "rad",
}
AMBIGUOUS = ("C", "F")
"""Degrees to most who write them, and coulomb and farad in SI."""


def base_unit(text: str) -> dict[str, float] | None:
    """The powers of the base units, in which a value is `factor × value + offset`, if known."""
    if text in AMBIGUOUS or (known := unit(text)) is None:
        return None
    powers = dict((1.0 * known).to_base_units().unit_items())
    if not powers.keys() <= BASES.keys() or any(power % 1 for power in powers.values()):
        return None
    found: dict[str, float] = {BASES[name]: int(power) for name, power in powers.items()}
    base = " ".join(f"{name}^{power}" for name, power in found.items()) or "1"
    if not convertible(text, base):  # as a decibel is not
        return None
    factor, offset = convert(1, text, base, difference=True), convert(0, text, base)
    return found | {"factor": float(factor), "offset": float(offset)}


def seconds_in(text: str) -> float | None:
    return float(convert(1, text, "s")) if text and convertible(text, "s") else None
