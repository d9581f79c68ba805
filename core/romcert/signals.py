"""Input signals that a job declares instead of listing their values."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from romcert import limits
from romcert.arrays import Floats, Matrix
from romcert.errors import InvalidInput
from romcert.schema import Record

PerInput = float | tuple[float, ...]
"""One value for all inputs, or one for each."""


class _Declared(Record):
    steps: int | None = Field(None, ge=1, le=limits.HORIZON, description="Default: the horizon.")
    amplitude: PerInput = 1.0
    offset: PerInput = 0.0

    def sample(
        self, steps: int | None, input_size: int, dt: float, rng: np.random.Generator
    ) -> list[Matrix]:
        """The signals, each (K, p). Row k is the value at time k dt."""
        steps = self.steps or steps
        if steps is None:
            raise InvalidInput("A declared signal needs `steps`, or the job a `horizon`.")
        for name, value in self:
            if isinstance(value, tuple) and len(value) != input_size:
                raise InvalidInput(f"{name} has {len(value)} values for {input_size} inputs.")
        size = 8 * self.runs * steps * input_size
        limits.within(limits.ARRAY_BYTES, size, "The size of the signals in bytes")
        time = np.tile(dt * np.arange(steps)[:, None], input_size)
        shapes = (self._shape(time, steps * dt, rng) for _ in range(self.runs))
        return [np.add(self.offset, np.multiply(self.amplitude, shape)) for shape in shapes]

    @property
    def runs(self) -> int:
        return 1

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        raise NotImplementedError


class Step(_Declared):
    """`offset`, plus `amplitude` from the time `start` on."""

    kind: Literal["step"] = "step"
    start: PerInput = 0.0

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        # k dt can round to just below a start that lies on the grid.
        return (time >= np.subtract(self.start, 1e-12 * duration)).astype(np.float64)


class Sine(_Declared):
    """`offset + amplitude sin(2π frequency t + phase)`."""

    kind: Literal["sine"] = "sine"
    frequency: PerInput
    phase: PerInput = 0.0

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        return np.asarray(np.sin(2 * np.pi * np.multiply(self.frequency, time) + self.phase))


class Chirp(_Declared):
    """A sine whose frequency moves linearly from `start_frequency` to `end_frequency`."""

    kind: Literal["chirp"] = "chirp"
    start_frequency: PerInput = 0.0
    end_frequency: PerInput

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        sweep = np.subtract(self.end_frequency, self.start_frequency) / duration
        return np.asarray(np.sin(2 * np.pi * time * (self.start_frequency + sweep * time / 2)))


class RandomFamily(_Declared):
    """`count` independent signals within `offset ± amplitude`.

    Each is white noise or, with `max_frequency`, the mean of `waves` sines of random amplitude,
    frequency and phase. With `rise`, the deviation from `offset` starts as `1 − exp(−t / rise)`.
    """

    kind: Literal["random"] = "random"
    count: int = Field(1, ge=1, le=limits.SIGNALS)
    min_frequency: NonNegativeFloat = 0.0
    max_frequency: PositiveFloat | None = None
    waves: int = Field(3, ge=1, le=100)
    rise: PositiveFloat | None = None

    @property
    def runs(self) -> int:
        return self.count

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        onset = 1.0 if self.rise is None else -np.expm1(-time / self.rise)
        if self.max_frequency is None:
            return np.asarray(onset * rng.uniform(-1, 1, time.shape))
        total = np.zeros(time.shape)
        for strength, place, phase in rng.random((self.waves, 3, time.shape[1])):
            frequency = self.min_frequency + place * (self.max_frequency - self.min_frequency)
            total += strength * np.sin(2 * np.pi * (frequency * time + phase))
        return np.asarray(onset * total / self.waves)


Declared = Annotated[Step | Sine | Chirp | RandomFamily, Field(discriminator="kind")]
