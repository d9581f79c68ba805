"""A value with its bound, in as many digits as mean something."""

import math


def plus_minus(value: float, bound: float, unit: str = "") -> str:
    """The printed interval holds the true one."""
    text, unit = f"{value:.{_digits(value, bound)}g}", f" {unit}".rstrip()
    if not bound < math.inf:
        return f"{text}{unit} with no bound"
    return f"{text} ± {_upwards(bound + abs(float(text) - value))}{unit}"


def _digits(value: float, bound: float) -> int:
    """One more than the bound leaves certain, from four to ten."""
    if not (value and 0 < bound < math.inf):
        return 6
    return min(max(math.ceil(math.log10(abs(value)) - math.log10(bound)) + 2, 4), 10)


def _upwards(bound: float) -> str:
    """With two digits."""
    text = f"{bound:.2g}"
    if float(text) >= bound:
        return text
    return f"{float(text) + 10 ** (math.floor(math.log10(bound)) - 1):.2g}"
