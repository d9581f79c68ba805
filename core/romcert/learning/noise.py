"""How far a solver's answers scatter around a smooth map."""

from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import EPS, Floats, Matrix

SAFETY = 3.0
SPACING = 1e-2
"""Between the points of a close-range test, relative to the probes' amplitude."""
ROUGHEST = 1e-3
"""Scatter above this share of the state is a rough nonlinearity, not noise."""
ROUND_OFF = 2 * EPS


@dataclass(frozen=True)
class Envelope:
    """One step errs by at most `absolute + relative × size`.

    The size is ‖x‖ + ‖x'‖ + Σ ‖B_i‖ |u_i|, from the reference state and the base input.
    """

    absolute: float
    relative: float

    def __call__(self, size: Floats | float) -> Floats:
        return np.asarray(self.absolute + self.relative * size)

    def covering(self, size: float, scatter: float) -> "Envelope":
        """Raised to hold this scatter, with the safety factor, by the term that matters there."""
        lacking = max(0.0, SAFETY * scatter - float(self(size)))
        if self.absolute > self.relative * size or not size:
            return replace(self, absolute=self.absolute + lacking)
        return replace(self, relative=self.relative + lacking / size)

    def times(self, factor: float) -> "Envelope":
        return Envelope(factor * self.absolute, factor * self.relative)


def scatter(answers: Matrix) -> float:
    """The noise in whitened answers at five or more close, evenly spaced points.

    Fourth differences remove a cubic, and multiply independent noise by √70.
    """
    return float(np.linalg.norm(np.diff(answers, 4, axis=0), axis=1).max() / np.sqrt(70))


def quantum(answers: Matrix) -> tuple[float, str]:
    """The largest relative rounding error of the format that the answers passed through."""
    values = np.unique(np.abs(answers[:, :: max(1, answers.shape[1] // 200)]))
    values = values[values > 0]
    if len(values) >= 4:
        for digits in range(3, 15):
            if all(float(f"{value:.{digits - 1}e}") == value for value in values):
                return 0.5 * 10.0 ** (1 - digits), f"{digits} digits"
        with np.errstate(over="ignore"):
            if (values.astype(np.float32) == values).all():
                return 2.0**-24, "single precision"
    return ROUND_OFF, "double precision"
