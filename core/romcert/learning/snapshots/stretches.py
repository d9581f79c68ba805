"""Stored runs in the coordinates of their modes, and how a model follows stretches of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.polynomial.frames import Modes, Projected
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.selection import fixed_at
from romcert.learning.snapshots.resampling import Resampled
from romcert.linalg import lengths
from romcert.model.dynamics.polynomial import Operators
from romcert.spec.values import Trajectory

WINDOW_LAPS = 5
"""A window's path, in diameters of its run: about two orbits, which chaos leaves predictable."""
SHORTEST_WINDOW = 20
"""Steps. Over fewer, noise that lengthens the path would decide between models."""


@dataclass(frozen=True, eq=False)
class Slopes:
    """Time derivatives that the user gave, with the coordinates and inputs at their times."""

    steps: Vector
    coordinates: Matrix
    inputs: Matrix
    rates: Matrix

    @classmethod
    def of(cls, run: Trajectory, recording: Recording, modes: Modes) -> "Slopes | None":
        given, problem = run.original if isinstance(run, Resampled) else run, modes.problem
        if given.derivatives is None or not problem.continuous:
            return None
        states = replace(recording, states=given.states)
        chunks = zip(
            states.chunks(), replace(states, states=given.derivatives).chunks(), strict=True
        )
        lifted = (
            ddts if problem.lift is None else problem.lift.lift_ddts(x, ddts) for x, ddts in chunks
        )
        rates = np.vstack([modes.whitening.whiten(each) @ modes.rows.T for each in lifted])
        steps = np.arange(len(rates), dtype=np.float64)
        if given.times is not None:
            steps = (given.times - given.times[0]) / problem.info.dt
        inputs = recording.inputs if given is run or given.inputs is None else given.inputs
        assert inputs is not None
        # The last state has no input of its own, unless there are no inputs at all.
        count = len(inputs) if problem.input_size else len(rates)
        coordinates = Projected.of(states, modes).coordinates
        inputs = inputs.reshape(count, -1) if problem.input_size else np.empty((count, 0))
        return cls(steps[:count], coordinates[:count], inputs, rates[:count])


@dataclass(frozen=True, eq=False)
class Series:
    recording: Recording
    coordinates: Matrix
    outside: Vector
    """The squared norm of what lies in no mode."""
    inputs: Matrix
    slopes: Slopes | None

    @classmethod
    def of(cls, run: Trajectory, recording: Recording, modes: Modes) -> "Series":
        assert recording.inputs is not None
        projected, slopes = Projected.of(recording, modes), Slopes.of(run, recording, modes)
        return cls(recording, projected.coordinates, projected.outside, recording.inputs, slopes)

    def turned(self, turn: Matrix) -> "Series":
        """In other modes, which are the columns of `turn`."""
        if slopes := self.slopes:
            slopes = replace(
                slopes, coordinates=slopes.coordinates @ turn, rates=slopes.rates @ turn
            )
        return replace(self, coordinates=self.coordinates @ turn, slopes=slopes)

    @property
    def steps(self) -> int:
        return len(self.inputs)

    @cached_property
    def missed(self) -> Matrix:
        """The squared projection error at each step, for each rank from 0."""
        squares = np.column_stack([self.coordinates**2, self.outside])
        return np.asarray(squares[:, ::-1].cumsum(axis=1)[:, ::-1])

    @cached_property
    def motion(self) -> float:
        return float(lengths(self.coordinates - self.coordinates[0]).max())

    @cached_property
    def path(self) -> Vector:
        """The distance covered up to each step."""
        return np.append(0, lengths(np.diff(self.coordinates, axis=0)).cumsum())

    @cached_property
    def window(self) -> int:
        """The steps in which it goes round `WINDOW_LAPS` times."""
        laps = self.path[-1] / self.motion if self.motion else 1
        return max(SHORTEST_WINDOW, int(self.steps * WINDOW_LAPS / laps))


@dataclass(frozen=True, eq=False)
class Stretch:
    """The states of a run from step `first` to step `last`."""

    run: Series
    first: int
    last: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.last + 1)

    @cached_property
    def windows(self) -> list["Stretch"]:
        count = max(1, round((self.last - self.first) / self.run.window))
        ends = np.linspace(self.first, self.last, count + 1).astype(int).tolist()
        return [Stretch(self.run, first, last) for first, last in pairwise(ends)]


@dataclass(frozen=True, eq=False)
class Follower:
    """Predicts a stretch from its first state, and from the steps before that."""

    operators: Operators
    dt: float
    warm_up: int
    """The steps at the start of a run that it needs as its history."""
    substeps: int = 4
    """Of the midpoint rule, which stands in for an integrator. Four err 16 times less than one."""

    def stepping(self, run: Series) -> Operators:
        fixed = fixed_at(self.operators, run.recording.parameters)
        if not fixed.continuous:
            return fixed
        coefficients = self.dt / self.substeps * fixed.coefficients
        return replace(fixed, coefficients=coefficients, theta=0.5, continuous=False)

    def follow(self, stretch: Stretch, stepping: Operators) -> Matrix:
        """Infinite if it diverges. Inputs beyond the run's own are those, backwards."""
        run, rank = stretch.run, stepping.rank
        first = min(max(stretch.first, self.warm_up), stretch.last)
        before = slice(max(0, first - stepping.lag), first)
        past = np.hstack([run.coordinates[before, :rank], run.inputs[before]])[::-1].copy()
        inputs = (
            run.inputs if stretch.last <= run.steps else np.vstack([run.inputs, run.inputs[::-1]])
        )
        repeats = self.substeps if self.operators.continuous else 1
        inputs = np.repeat(inputs[first : stretch.last], repeats, axis=0)
        try:
            found = stepping.simulate(run.coordinates[first, :rank], inputs, past)
        except Diverged:
            return np.full((stretch.last + 1 - stretch.first, rank), np.inf)
        return np.vstack([run.coordinates[stretch.first : first, :rank], found[::repeats]])

    @np.errstate(over="ignore")
    def squares(self, stretch: Stretch) -> tuple[Vector, Vector]:
        """The squared errors of one prediction, and of one that starts again in each window."""
        run, stepping = stretch.run, self.stepping(stretch.run)

        def along(part: Stretch) -> Vector:
            apart = self.follow(part, stepping) - run.coordinates[part.rows, : stepping.rank]
            return np.asarray(np.vecdot(apart, apart) + run.missed[part.rows, stepping.rank])

        whole = along(stretch)
        if len(stretch.windows) == 1 or np.isinf(whole[-1]):
            return whole, whole
        return whole, np.hstack([along(each) for each in stretch.windows])
