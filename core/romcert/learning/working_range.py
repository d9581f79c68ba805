"""Find the largest probes at which a solver is still affine, and measure its noise there.

Probes of unit norm are useless: they drown in the rounding of one code and overflow another.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning import noise
from romcert.learning.oracle import Oracle
from romcert.learning.probing import BEND, Line, Response
from romcert.learning.problem import Problem

TOLERANCE = 1e-5
"""The largest share of a step that an iterative solver's own error is taken to be. It is the
loosest default among common libraries."""
RETREATS = 4
"""Tenfold reductions below the working range, for a solver that rejects every larger probe.
Smaller ones would drown in printed digits."""
VISIBLE_NOISE = 1e-9
"""The share of a probe from which fixed noise loosens the bound, so that larger probes pay."""


@dataclass(frozen=True, eq=False)
class LineTest:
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


class AmplitudeSearch:
    def __init__(self, oracle: Oracle, response: Response) -> None:
        self._oracle, self._response, self._problem = oracle, response, oracle.problem
        self._rng = oracle.problem.rng("probes of the range")

    def find(self) -> LineTest:
        """The widest straight line or, if none is, the narrowest that reaches as far as a step."""
        top, reach = self._oracle.pin(_amplitudes(self._problem, self._response))
        # Tenfold steps down to the reach of one step, which is at least a thousandth of the top.
        rungs = int(np.clip(np.ceil(np.log10(top / reach).max() - 1e-6), 0, 3))
        reference, narrowest = self._problem.reference, top / 10**rungs
        wide = [(reference, top / 10**rung) for rung in range(rungs + 1)]
        # A state may have to stay on one side of its start, as a concentration of zero does.
        one_sided = [(reference + side * narrowest, narrowest) for side in (1, -1)]
        one_sided += [_within_own_values(self._problem, narrowest)]
        tiny = [(reference, narrowest / 10**rung) for rung in range(1, RETREATS + 1)]
        *attempts, last = wide + one_sided + tiny
        for index, (centre, amplitude) in enumerate(attempts):
            with suppress(SolverError):
                tested = self._across(centre, amplitude)
                if tested.straight or index >= rungs:
                    return tested
        return self._across(*last)

    def measure_noise(self, tested: LineTest) -> tuple[LineTest, noise.Noise]:
        """The envelope, and a wider straight line if larger probes would suffer less from it."""
        # So close to the centre that relative noise vanishes, and the fixed part is left.
        near = self._line(tested.centre, tested.amplitude, noise.CLOSE / 5)
        absolute = near.misfit(Line.UNEVEN, 1)
        if absolute > noise.SAFETY * BEND * max(tested.noise, tested.line.bend(), near.floor()):
            return replace(tested, jumps=True), noise.Noise(noise.SAFETY * tested.noise, 0)
        reach = _amplitudes(self._problem, self._response)[1]
        # Each widening costs a line of queries, and a hundredfold is enough to hide fixed noise.
        for _ in range(2):
            fixed = absolute > max(tested.scatter / noise.SAFETY, VISIBLE_NOISE * tested.size)
            if not fixed or (10 * tested.amplitude > self._problem.horizon * reach).any():
                break
            try:
                wider = self._across(tested.centre, 10 * tested.amplitude)
            except SolverError:
                break
            if not wider.straight:
                break
            tested = wider
        return tested, self._envelope(tested, near, absolute)

    def _envelope(self, tested: LineTest, near: Line, absolute: float) -> noise.Noise:
        line, problem = tested.line, self._problem
        quantum = line.rounding()[0]
        at_rest = max(
            noise.SAFETY * absolute,
            quantum * float(problem.norm(np.abs(problem.reference))),
            near.fixed_rounding(),
        )
        beyond = (noise.SAFETY * tested.scatter - at_rest) / (line.size(Line.INNER) or np.inf)
        printed = quantum * float(problem.norm(line.answers([Line.INNER])[0]))
        if quantum > noise.ROUND_OFF and tested.scatter < printed:
            # Rounding explains it all, and has a known limit. A size counts a state twice.
            return noise.Noise(at_rest, quantum / 2)
        return noise.Noise(at_rest, max(quantum, beyond))

    def _across(self, centre: Vector, amplitude: Vector) -> LineTest:
        line = self._line(centre, amplitude, 1.0)
        tested, bend = LineTest(centre, amplitude, line, line.scatter(Line.INNER)), line.bend()
        # An iteration's error is smooth at close range. Unlike a weak nonlinearity, which a
        # polynomial follows, it is erratic across the line.
        if BEND * tested.noise < bend < TOLERANCE * tested.size:
            # The highest degree that leaves two of the seven places to show a misfit.
            erratic = line.misfit(Line.SPREAD, 4)
            if bend < BEND * erratic:
                return replace(tested, scatter=noise.SAFETY * max(bend, erratic))
        return tested

    def _line(self, centre: Vector, amplitude: Vector, share: float) -> Line:
        """From below the centre to above it, and between opposite corners of the input box.

        The ends have a mean as well as scatter, since diffusion leaves only the mean.
        """
        problem = self._problem
        offsets = self._rng.uniform(0.5, 1, (2, problem.size)) * [[-1], [1]]
        states = centre + offsets * (share * amplitude)
        flips = self._rng.random(problem.input_size) < 0.5
        corners = np.where(flips, problem.box, problem.box[::-1])
        inputs = problem.base_input + share * (corners - problem.base_input)
        return Line(self._oracle, self._response, states, inputs)


def _within_own_values(problem: Problem, amplitude: Vector) -> tuple[Vector, Vector]:
    """A centre and an amplitude that keep each field within the values that it starts with."""
    centre, amplitude = problem.reference.copy(), amplitude.copy()
    for entries in problem.field_slices:
        low, high = centre[entries].min(), centre[entries].max()
        # A quarter keeps both ends of the line among the values that the field has.
        if room := min(amplitude[entries].min(), (high - low) / 4):
            centre[entries] = centre[entries].clip(low + room, high - room)
            amplitude[entries] = room
    return centre, amplitude


def _amplitudes(problem: Problem, response: Response) -> Matrix:
    """For each entry, the largest probe to try, and how far one step moves its field."""
    starts = [run.initial_state[problem.observed] - problem.reference for run in problem.training]
    moves = np.maximum(np.abs(response.changes).max(axis=0), np.abs(starts).max(axis=0))
    reach = np.array([moves[entries].max() for entries in problem.field_slices])
    level = np.array([np.abs(problem.reference[entries]).max() for entries in problem.field_slices])
    seen = {each.name for each in problem.system.fields}
    stated = np.array([each.scale or 0 for each in problem.info.fields if each.name in seen] or [0])
    # Runs go about ten steps far at least. Half of a level keeps its sign, as of a temperature.
    top = np.max([10 * reach, level / 2, stated], axis=0)
    top = np.where(top > 0, top, top.max() or 1.0)
    sizes = [entries.stop - entries.start for entries in problem.field_slices]
    return np.repeat([top, np.maximum(reach, 1e-3 * top)], sizes, axis=1)
