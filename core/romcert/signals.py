"""Input signals that a job declares instead of listing their values."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from romcert import limits, waveforms
from romcert.arrays import Floats, Matrix
from romcert.errors import InvalidInput
from romcert.schema import Record

PerInput = float | tuple[float, ...]
"""One value for all inputs, or one for each."""
ROUNDING = 1e-12
"""Of the duration. k dt can round to just below a time that lies on the grid."""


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
        return (time >= np.subtract(self.start, ROUNDING * duration)).astype(np.float64)


class Pulse(_Declared):
    """`offset`, plus `amplitude` for the time `width` from `start` on, and again each `period`."""

    kind: Literal["pulse"] = "pulse"
    start: PerInput = 0.0
    width: PositiveFloat | tuple[PositiveFloat, ...]
    period: PositiveFloat | tuple[PositiveFloat, ...] | None = None

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        since = time - self.start + ROUNDING * duration
        within = since if self.period is None else since % self.period
        return np.asarray((since >= 0) & (within < self.width), np.float64)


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


class _Family(_Declared):
    """`count` independent random signals that fill `offset ± amplitude`."""

    count: int = Field(1, ge=1, le=limits.SIGNALS)

    @property
    def runs(self) -> int:
        return self.count


class RandomFamily(_Family):
    """White noise or, with `max_frequency`, sums of `waves` random sines.

    With `rise`, the deviation from `offset` starts as `1 − exp(−t / rise)`.
    """

    kind: Literal["random"] = "random"
    min_frequency: NonNegativeFloat = 0.0
    max_frequency: PositiveFloat | None = None
    waves: int = Field(3, ge=1, le=100)
    rise: PositiveFloat | None = None

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        onset = 1.0 if self.rise is None else -np.expm1(-time / self.rise)
        if self.max_frequency is None:
            return np.asarray(onset * rng.uniform(-1, 1, time.shape))
        total = np.zeros(time.shape)
        for strength, place, phase in rng.random((self.waves, 3, time.shape[1])):
            frequency = self.min_frequency + place * (self.max_frequency - self.min_frequency)
            total += strength * np.sin(2 * np.pi * (frequency * time + phase))
        # Every other signal reaches an end of the range. The rest show the solver at lower loads.
        peaks = np.minimum(rng.uniform(0.3, 1.7, time.shape[1]), 1)
        return np.asarray(onset * peaks * (total / np.abs(total).max(axis=0)))


class MixedFamily(_Family):
    """Each input of each signal has one of the `shapes`, at a random pace and load."""

    kind: Literal["mixed"] = "mixed"
    shapes: list[waveforms.Name] = Field(list(waveforms.SHAPES), min_length=1)

    @classmethod
    def filling(cls, box: Matrix, count: int) -> Self:
        """For the (2, p) lowest and highest inputs."""
        middle, half = box.mean(axis=0), np.ptp(box, axis=0) / 2
        # A solver may reject an input that round-off has put just outside.
        outside = (middle - half < box[0]) | (middle + half > box[1])
        half -= 2 * outside * np.spacing(np.abs(box).max(axis=0))
        return cls(count=count, offset=tuple(middle.tolist()), amplitude=tuple(half.tolist()))

    def _shape(self, time: Matrix, duration: float, rng: np.random.Generator) -> Floats:
        shares = np.empty(time.shape)
        for column, progress in zip(shares.T, time.T / duration, strict=True):
            shape = waveforms.SHAPES[self.shapes[rng.integers(len(self.shapes))]]
            column[:] = waveforms.loaded(shape(progress, rng), rng)
        return 2 * shares - 1


Family = RandomFamily | MixedFamily
Declared = Annotated[Step | Pulse | Sine | Chirp | Family, Field(discriminator="kind")]
