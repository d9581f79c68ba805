"""How far a solver's answers scatter around a smooth map."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import EPS, Floats, Matrix

SAFETY = 3.0
"""Noise is taken as this many times the largest that was measured, since samples miss its peak."""
TOLERATED = 0.01
"""The share of the motion that departures from linearity may add up to. The bound pays for them,
so beyond this share a nonlinear model serves the user better."""
CLOSE = 0.02
"""The length of a close-range test, as a share of the line across the working range. A cubic
leaves its fourth power, about 1e-7, of a smooth bend."""
ROUGHEST = 1e-3
"""Scatter above this share of the state is a rough nonlinearity, not noise: even four printed
digits scatter less."""
ROUND_OFF = 2 * EPS
"""Of a step in double precision, which takes a few operations for each entry."""
SAMPLED = 200
"""Entries. So many tell the format of the numbers, and printing each is slow."""


@dataclass(frozen=True)
class Noise:
    """One step errs by at most `absolute + relative × size`.

    The size is ‖x‖ + ‖x'‖ + Σ ‖B_i‖ |u_i|, from the reference state and the base input.
    """

    absolute: float
    relative: float

    def __call__(self, size: Floats | float) -> Floats:
        return np.asarray(self.absolute + self.relative * size)

    def __add__(self, other: "Noise") -> "Noise":
        return Noise(self.absolute + other.absolute, self.relative + other.relative)

    def times(self, factor: float) -> "Noise":
        return Noise(factor * self.absolute, factor * self.relative)


SILENT = Noise(0, 0)


def quantum(answers: Matrix) -> tuple[float, str]:
    """The largest relative rounding error of the format that the answers passed through."""
    # Fewer values may be round by chance, and any double prints in 15 to 17 digits.
    if len(values := _sample(answers)) >= 4:
        for digits in range(3, 14):
            if all(_is_near(float(f"{value:.{digits - 1}e}"), value) for value in values):
                return 0.5 * 10.0 ** (1 - digits), f"{digits} digits"
        if is_single(values):
            return 2.0**-24, "single precision"
    return ROUND_OFF, "double precision"


@np.errstate(over="ignore")
def is_single(values: Floats) -> bool:
    """They have passed through single precision."""
    return bool((values.astype(np.float32) == values).all())


def last_decimal(answers: Matrix) -> float:
    """The unit of the last decimal, if all answers have few of them; otherwise zero."""
    values = _sample(answers)
    if len(values) >= 4 and values.max() > 3 * values.min():  # or digits cannot be told apart
        # With more than 11 significant digits, rounding to them could succeed by chance.
        for decimals in range(int(np.clip(11 - np.log10(values.max()), 0, 15))):
            if all(_is_near(round(value, decimals), value) for value in values.tolist()):
                return 10.0**-decimals
    return 0.0


def _is_near(rounded: float, value: float) -> bool:
    """Rounding by arithmetic, not by printing, misses the nearest double by a bit."""
    return abs(rounded - value) <= 2 * EPS * value


def _sample(answers: Matrix) -> Floats:
    values = np.unique(np.abs(answers[:, :: max(1, answers.shape[1] // SAMPLED)]))
    return np.asarray(values[values > 0])
