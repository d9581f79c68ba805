"""Find the largest probes at which a solver is still affine, and measure its noise there.

Probes of unit norm are useless: they drown in the rounding of one code and overflow another.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning import noise
from romcert.learning.job import Job
from romcert.learning.oracle import Oracle
from romcert.learning.probing import BEND, Line, Response

TOLERANCE = 1e-5
"""The largest share of a step that an iterative solver's own error is taken to be. It is the
loosest default among common libraries."""
RETREATS = 4
"""Tenfold reductions below the working range, for a solver that rejects every larger probe."""
VISIBLE_NOISE = 1e-9
"""The share of a probe from which fixed noise loosens the bound, so that larger probes pay."""


@dataclass(frozen=True, eq=False)
class Sounding:
    """A line across `centre` ± `amplitude`, which have one value for each state entry."""

    centre: Vector
    amplitude: Vector
    line: Line
    scatter: float
    jumps: bool = False
    """Close to the reference, it scatters far more than across the whole range."""

    @property
    def noise(self) -> float:
        return max(self.scatter, self.line.floor() / BEND)

    @property
    def size(self) -> float:
        return max(self.line.size(0), self.line.size(1))

    @property
    def straight(self) -> bool:
        smooth = self.scatter <= noise.ROUGHEST * self.size and not self.jumps
        return smooth and self.line.bend() <= BEND * self.noise


class Sounder:
    def __init__(self, oracle: Oracle, response: Response) -> None:
        self._oracle, self._response, self._job = oracle, response, oracle.job
        self._rng = oracle.job.rng("probes of the range")

    def sound(self) -> Sounding:
        """The widest straight line or, if none is, the narrowest that reaches as far as a step."""
        top, reach = self._oracle.pin(_amplitudes(self._job, self._response))
        rungs = int(np.clip(np.ceil(np.log10(top / reach).max() - 1e-6), 0, 3))
        reference, narrowest = self._job.reference, top / 10**rungs
        wide = [(reference, top / 10**rung) for rung in range(rungs + 1)]
        # A state may have to stay on one side of its start, as a concentration of zero does.
        one_sided = [(reference + side * narrowest, narrowest) for side in (1, -1)]
        one_sided += [_within_own_values(self._job, narrowest)]
        tiny = [(reference, narrowest / 10**rung) for rung in range(1, RETREATS + 1)]
        *attempts, last = wide + one_sided + tiny
        for index, (centre, amplitude) in enumerate(attempts):
            with suppress(SolverError):
                sounding = self._across(centre, amplitude)
                if sounding.straight or index >= rungs:
                    return sounding
        return self._across(*last)

    def measure_noise(self, sounding: Sounding) -> tuple[Sounding, noise.Envelope]:
        """The envelope, and a wider straight line if larger probes would suffer less from it."""
        near = self._line(sounding.centre, sounding.amplitude, noise.CLOSE / 5)
        absolute = near.misfit(Line.UNEVEN, 1)
        if absolute > noise.SAFETY * BEND * max(sounding.noise, sounding.line.bend(), near.floor()):
            return replace(sounding, jumps=True), noise.Envelope(noise.SAFETY * sounding.noise, 0)
        reach = _amplitudes(self._job, self._response)[1]
        for _ in range(2):
            fixed = absolute > max(sounding.scatter / noise.SAFETY, VISIBLE_NOISE * sounding.size)
            if not fixed or (10 * sounding.amplitude > self._job.horizon * reach).any():
                break
            try:
                wider = self._across(sounding.centre, 10 * sounding.amplitude)
            except SolverError:
                break
            if not wider.straight:
                break
            sounding = wider
        return sounding, self._envelope(sounding, near, absolute)

    def _envelope(self, sounding: Sounding, near: Line, absolute: float) -> noise.Envelope:
        line, job = sounding.line, self._job
        quantum = line.rounding()[0]
        at_rest = max(
            noise.SAFETY * absolute,
            quantum * float(job.norm(np.abs(job.reference))),
            near.fixed_rounding(),
        )
        beyond = (noise.SAFETY * sounding.scatter - at_rest) / (line.size(Line.INNER) or np.inf)
        printed = quantum * float(job.norm(line.answers([Line.INNER])[0]))
        if quantum > noise.ROUND_OFF and sounding.scatter < printed:
            # Rounding explains it all, and has a known limit. A size counts a state twice.
            return noise.Envelope(at_rest, quantum / 2)
        return noise.Envelope(at_rest, max(quantum, beyond))

    def _across(self, centre: Vector, amplitude: Vector) -> Sounding:
        line = self._line(centre, amplitude, 1.0)
        sounding, bend = Sounding(centre, amplitude, line, line.scatter(Line.INNER)), line.bend()
        # An iteration's error is smooth at close range. Unlike a weak nonlinearity, which a
        # polynomial follows, it is erratic across the line.
        if BEND * sounding.noise < bend < TOLERANCE * sounding.size:
            erratic = line.misfit(Line.SPREAD, 4)
            if bend < BEND * erratic:
                return replace(sounding, scatter=noise.SAFETY * max(bend, erratic))
        return sounding

    def _line(self, centre: Vector, amplitude: Vector, share: float) -> Line:
        """From below the centre to above it, and between opposite corners of the input box.

        The ends have a mean as well as scatter, since diffusion leaves only the mean.
        """
        job = self._job
        offsets = self._rng.uniform(0.5, 1, (2, job.size)) * [[-1], [1]]
        states = centre + offsets * (share * amplitude)
        corners = np.where(self._rng.random(len(job.base_input)) < 0.5, job.box, job.box[::-1])
        inputs = job.base_input + share * (corners - job.base_input)
        return Line(self._oracle, self._response, states, inputs)


def _within_own_values(job: Job, amplitude: Vector) -> tuple[Vector, Vector]:
    """A centre and an amplitude that keep each field within the values that it starts with."""
    centre, amplitude = job.reference.copy(), amplitude.copy()
    for entries in job.field_slices:
        low, high = centre[entries].min(), centre[entries].max()
        if room := min(amplitude[entries].min(), (high - low) / 4):
            centre[entries], amplitude[entries] = (
                centre[entries].clip(low + room, high - room),
                room,
            )
    return centre, amplitude


def _amplitudes(job: Job, response: Response) -> Matrix:
    """For each entry, the largest probe to try, and how far one step moves its field."""
    starts = [trial.initial_state[job.observed] - job.reference for trial in job.training]
    moves = np.maximum(np.abs(response.changes).max(axis=0), np.abs(starts).max(axis=0))
    reach = np.array([moves[entries].max() for entries in job.field_slices])
    level = np.array([np.abs(job.reference[entries]).max() for entries in job.field_slices])
    stated = np.array([each.scale or 0 for each in job.fields] or [0])
    top = np.max([10 * reach, level / 2, stated], axis=0)
    top = np.where(top > 0, top, top.max() or 1.0)
    sizes = [entries.stop - entries.start for entries in job.field_slices]
    return np.repeat([top, np.maximum(reach, 1e-3 * top)], sizes, axis=1)
