"""Numbers to read. Rounding never makes a bound smaller, or a range wider."""

import math


def with_bound(value: float, bound: float, unit: str = "") -> str:
    """The printed interval holds the true one."""
    if not bound < math.inf:
        return f"{value:.6g} {unit}".rstrip() + " with no bound"
    # One digit more than the bound leaves certain.
    certain = math.log10(abs(value)) - math.log10(bound) if value and bound else 4
    shown = f"{value:.{min(max(math.ceil(certain) + 2, 4), 10)}g}"
    return f"{shown} ± {upwards(bound + abs(float(shown) - value))} {unit}".rstrip()


def upwards(bound: float) -> str:
    """With two digits."""
    if (shown := float(f"{bound:.2g}")) < bound:
        shown += 10 ** (math.floor(math.log10(bound)) - 1)
    return f"{shown:.2g}"


def interval(low: float, high: float) -> str:
    """An end that is typed back lies inside the range."""
    return f"[{towards(low, high)}, {towards(high, low)}]"


def towards(end: float, other: float) -> str:
    """With four digits, or as many more as keep it near `end` and on the side of `other`."""
    if float(as_typed := f"{end:.6g}") == end:  # such as 273.15
        return as_typed
    low, high = sorted([end, end + (other - end) / 1000])
    nudged = (f"{at:.{digits}g}" for digits in range(4, 18) for at in (end, (low + high) / 2))
    return next(text for text in nudged if low <= float(text) <= high)
