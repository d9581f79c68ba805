"""Test what the Krylov space predicts against fresh queries, and find where it holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.errors import RomcertError, SolverError
from romcert.learning import noise
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.reach import Reach
from romcert.learning.probing import BEND, Line
from romcert.learning.working_range import TOLERANCE
from romcert.linalg import lengths

WIDEST = 10.0
INPUT_FACTORS = (WIDEST, 4.0, 2.0, 1.25, 1.0, 0.0)
"""Times the swing of the training inputs. Zero stands for the training range itself."""
RETREAT = 2.5
MARGIN = 2.5
"""How far beyond a scope its states are tested."""
APPROACH = (*(0.7**tries for tries in range(10)), 0.0)
"""Shares of the way from the training to states that the solver rejects."""
DOUBTFUL = 100
"""A defect within this factor of the allowed may be noise that was measured too low."""
LAST_BITS = 100 * EPS
"""A relative defect that always counts as noise."""


class NotAffine(RomcertError):
    """The solver bends within the range of the training runs."""


@dataclass(frozen=True, eq=False)
class TestedRange:
    inputs: Matrix
    radius: float
    whole: bool
    """The solver passed at the widest range that was tried."""


class Validator:
    """States are rows of coordinates in the queried span."""

    def __init__(self, krylov: Krylov) -> None:
        self._krylov, self._job, self._oracle = krylov, krylov.job, krylov.oracle
        self._rng = self._job.rng("tests of linearity")
        self.queries = 0
        self._failure = ""
        self._error: SolverError | None = None

    def find_range(self, reach: Reach) -> TestedRange:
        """Where the solver bends or fails, the states and the inputs retreat together."""
        widest, whole = self._input_range()
        sizes = lengths(reach.peaks)
        radii = list(_ladder(WIDEST * sizes.max(), 1.05 * sizes[0]))
        for index, radius in enumerate(radii):
            swings = max(1, WIDEST * radius / radii[0]) if radius else WIDEST
            box = np.clip(widest, *self._box(swings, swings))
            far, states, inputs = self._edge(reach, box, radius)
            # Directions that are not tried may meet a limit sooner than those that are.
            margin = 1 if radius == radii[-1] else MARGIN
            ends = [-margin * far, margin * far]
            if self._straight(ends, box) and self._holds(margin * states, inputs):
                return TestedRange(box, radius, whole and not index)
        if self._error and self._holds_where_it_answers(reach, radii[-1]):
            return TestedRange(self._job.box, radii[-1], False)
        raise self._refusal()

    def _edge(self, reach: Reach, box: Matrix, radius: float) -> tuple[Vector, Matrix, Matrix]:
        """Of this scope: each entry's extreme, and the farthest states with an input for each."""
        swings = np.abs((box - self._job.base_input) / self._job.input_swing).max(initial=0)
        factors = np.minimum(WIDEST, radius / np.maximum(lengths(reach.peaks), 1e-300))
        far = np.maximum(
            factors[0] * np.abs(reach.trained).max(axis=0), reach.extent(swings, radius)
        )
        # Two phases show at least 1/√2 of a vibration, in whatever direction a limit lies.
        louder = 2**0.5 * np.minimum(swings, radius / np.maximum(lengths(reach.resonances), 1e-300))
        states = np.vstack([reach.peaks * factors[:, None], reach.resonances * louder[:, None]])
        corners = self._corners(box, len(states))
        inputs = np.clip(np.vstack([corners, box[0] + box[1] - corners]), *box)
        return far, np.vstack([states, -states]), inputs

    def _holds_where_it_answers(self, reach: Reach, radius: float) -> bool:
        """For a solver that rejects states just beyond its training, such as those below 0 K.

        No run of it passes through them. But one may meet a bend on the way, so each side is
        tested as far out as the solver answers.
        """
        box = self._job.box
        far, states, inputs = self._edge(reach, box, radius)

        def holds_towards(side: int, beyond: Vector) -> bool:
            ends = list(reach.trained)
            for share in APPROACH:
                ends[side] = reach.trained[side] + share * (beyond - reach.trained[side])
                if self._straight(ends, box):
                    return True
                if not self._error:
                    break
            return False

        return (
            holds_towards(0, -far)
            and holds_towards(1, far)
            and all(
                self._holds(*query) or self._error
                for query in zip(states[:, None], inputs[:, None], strict=True)
            )
        )

    def test_superposition(self) -> None:
        """One query that mixes all the vectors queried so far."""
        mix = self._rng.standard_normal((1, self._krylov.queried))
        self.require(self._krylov.probe_lengths(mix)[:, None] * mix, 1.0)

    def require(self, states: Matrix, shares: Vector | float) -> None:
        """Test these states, each with this share of an input in the training range."""
        job = self._job
        drawn = self._rng.uniform(job.box[0], job.box[1], (len(states), job.box.shape[1]))
        inputs = job.base_input + np.reshape(shares, (-1, 1)) * (drawn - job.base_input)
        if not self._holds(states, inputs):
            raise self._refusal()

    def column_errors(self, columns: Matrix) -> Vector:
        """Query unit states directly. One query's noise is less than that of all that they mix."""
        krylov, job = self._krylov, self._job
        scales = krylov.probe_lengths(columns.T)
        changes = job.whitening.unwhiten(krylov.basis.combine(columns.T * scales[:, None]))
        states = self._oracle.pin_bits(job.reference + changes)
        inputs = np.tile(job.base_input, (len(states), 1))
        answers = self._oracle.step(states, inputs)
        stepped = job.whitening.whiten(answers - krylov.response.answers[0])
        defects = lengths(stepped - krylov.basis.combine((krylov.image @ columns * scales).T))
        own = krylov.noise(krylov.response.sizes(states, inputs, answers)) + krylov.base_noise
        return np.asarray((defects + own) / scales)

    def _input_range(self) -> tuple[Matrix, bool]:
        """Each sign on its own, since many solvers clip only one; then mixed signs."""
        job, rest = self._job, np.zeros((1, self._krylov.queried))
        if not job.box.size:
            return job.box, True

        def widest(side: int) -> float:
            for factor in INPUT_FACTORS:
                if self._holds(rest, self._box(factor, factor)[side, None]):
                    return factor
            raise self._refusal()

        low, high = widest(0), widest(1)
        for cap in (factor for factor in INPUT_FACTORS if factor <= max(low, high)):
            found = self._box(min(low, cap), min(high, cap))
            signs = opposed(found.shape[1])
            mixed = np.where(np.vstack([signs, -signs]) > 0, found[1], found[0])
            if min(low, high, cap) < WIDEST and len(mixed):  # near a bend, try harder
                mixed = np.unique(np.vstack([mixed, self._corners(found, 24)]), axis=0)
            if not len(mixed) or self._holds(np.repeat(rest, len(mixed), axis=0), mixed):
                return found, min(low, high, cap) == WIDEST
        raise self._refusal()

    def _box(self, low: float, high: float) -> Matrix:
        """So many swings below and above the base input, and at least the training range."""
        job = self._job
        ends = job.base_input + np.outer([-low, high], np.abs(job.input_swing))
        return np.array([np.minimum(ends[0], job.box[0]), np.maximum(ends[1], job.box[1])])

    def _corners(self, box: Matrix, count: int) -> Matrix:
        return np.asarray(np.where(self._rng.random((count, box.shape[1])) < 0.5, box[0], box[1]))

    def _straight(self, ends: list[Vector], box: Matrix) -> bool:
        """Take every entry to its extreme at once: one may saturate while the norm is small.

        Each end meets both ends of the inputs, since a cut-out acts only on an input that is on.
        """
        states = self._job.reference + self._oracle.pin_bits(np.array(ends))
        return self._is_line(states, box) and (not box.size or self._is_line(states, box[::-1]))

    def _is_line(self, states: Matrix, inputs: Matrix) -> bool:
        krylov = self._krylov
        line = Line(self._oracle, krylov.response, states, inputs)
        self.queries += 3
        try:
            bend, size, envelope = line.bend(), min(line.size(0), line.size(1)), krylov.noise
            # Rounding grows with the state, which smaller probes may not have shown.
            if BEND * envelope(size) < bend < TOLERANCE * size:
                envelope = envelope.covering(size, line.scatter(0, points=9) / noise.SAFETY)
        except SolverError as error:
            self._error = error
            return False
        if bend > BEND * envelope(size):
            self._note_failure(bend, size, float(envelope(size)))
            return False
        krylov.noise = envelope.covering(size, bend)
        return True

    def _holds(self, coordinates: Matrix, inputs: Matrix) -> bool:
        krylov, job = self._krylov, self._job
        changes = job.whitening.unwhiten(krylov.basis.combine(coordinates))
        # Only the last bits: an earlier attempt may have tested another range at this point.
        states = job.reference + self._oracle.pin_bits(changes)
        inputs = self._oracle.pin_bits(inputs)
        self.queries += len(states)
        try:
            answers = self._oracle.step(states, inputs, test=True)
            return all(map(self._agrees, states, inputs, answers))
        except SolverError as error:
            self._error = error
            return False

    def _agrees(self, state: Vector, given: Vector, answer: Vector) -> bool:
        krylov, job = self._krylov, self._job
        change, stepped = job.whitening.whiten(np.array([state, answer]) - job.reference)
        inside = krylov.basis.coordinates(change[None])[0, : krylov.queried]
        forcing = np.append(1, given - job.base_input)
        predicted = krylov.image @ inside + krylov.seeds["forcing"] @ forcing
        defect = float(np.linalg.norm(stepped - krylov.basis.combine(predicted[None])))
        size = float(krylov.response.sizes(state[None], given[None], answer[None])[0])

        def allowed() -> float:
            learned = krylov.column_noise @ np.abs(inside) + krylov.forcing_noise @ np.abs(forcing)
            return float(krylov.noise(size) + learned)

        before = krylov.noise
        if allowed() < defect < DOUBTFUL * allowed():
            ends = np.array([state, job.reference]), np.array([given, job.base_input])
            scatter = Line(self._oracle, krylov.response, *ends).scatter(0, points=9)
            krylov.noise = krylov.noise.covering(size, scatter)
        if defect > max(allowed(), LAST_BITS * size):
            krylov.noise = before
            self._note_failure(defect, size, allowed())
            return False
        while (lacking := noise.SAFETY * defect / (allowed() or 1)) > 1:
            krylov.noise = krylov.noise.times(1.01 * lacking)
        return True

    def _note_failure(self, defect: float, size: float, allowed: float) -> None:
        self._error, size = None, size or defect
        self._failure = (
            f"Within the range of the training runs, it departs from an affine map by "
            f"{defect / size:.1e} of its size, where its noise allows {allowed / size:.1e}."
        )

    def _refusal(self) -> RomcertError:
        return self._error or NotAffine(self._failure)


def opposed(inputs: int) -> Matrix:
    """Rows of ±1, among which any two inputs have opposite signs."""
    bits = np.arange(inputs) >> np.arange(max(inputs - 1, 0).bit_length())[:, None] & 1
    return np.asarray(2.0 * bits - 1)


def _ladder(top: float, least: float) -> Iterator[float]:
    for _ in range(12):
        if top <= least:
            break
        yield top
        top /= RETREAT
    yield least
