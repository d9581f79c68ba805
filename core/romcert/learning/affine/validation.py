"""Test what the Krylov space predicts against fresh queries, and find where it holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import RomcertError, SolverError
from romcert.learning import noise
from romcert.learning.affine.krylov import Krylov
from romcert.learning.probing import Line

WIDEST = 10.0
INPUT_FACTORS = (WIDEST, 4.0, 2.0, 1.25, 1.0, 0.0)
"""Times the swing of the training inputs. Zero stands for the training range itself."""
RETREAT = 2.5
DOUBTFUL = 100
"""A defect within this factor of the allowed may be noise that was measured too low."""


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

    def find_range(self, peaks: Matrix, training_reach: float) -> TestedRange:
        """`peaks` are the farthest states of the training runs, of a step and of white noise."""
        box, whole = self._input_range()
        lengths = np.linalg.norm(peaks, axis=1)
        least = 1.05 * training_reach
        radii = list(_ladder(WIDEST * lengths.max(), least))
        for index, radius in enumerate(radii):
            states = peaks * np.minimum(WIDEST, radius / np.maximum(lengths, 1e-300))[:, None]
            corners = self._corners(box, len(states))
            if self._holds(
                np.vstack([states, -states]), np.vstack([corners, box.sum(0) - corners])
            ):
                # A bend is near. Directions that were not tried may meet it sooner.
                margin = radii[min(index + 1, len(radii) - 1)] if index else radius
                return TestedRange(box, margin, whole and not index)
        raise self._refusal()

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

    def _input_range(self) -> tuple[Matrix, bool]:
        """Each sign on its own, since many solvers clip only one; then mixed signs."""
        job, rest = self._job, np.zeros((1, self._krylov.queried))
        if not job.box.size:
            return job.box, True

        def box(low: float, high: float) -> Matrix:
            ends = job.base_input + np.outer([-low, high], np.abs(job.input_swing))
            return np.array([np.minimum(ends[0], job.box[0]), np.maximum(ends[1], job.box[1])])

        def widest(side: int) -> float:
            for factor in INPUT_FACTORS:
                if self._holds(rest, box(factor, factor)[side, None]):
                    return factor
            raise self._refusal()

        low, high = widest(0), widest(1)
        for cap in (factor for factor in INPUT_FACTORS if factor <= max(low, high)):
            found = box(min(low, cap), min(high, cap))
            mixed = np.where(np.arange(found.shape[1]) % 2, found, found[::-1])
            if found.shape[1] == 1 or self._holds(np.vstack([rest, rest]), mixed):
                return found, min(low, high, cap) == WIDEST
        raise self._refusal()

    def _corners(self, box: Matrix, count: int) -> Matrix:
        return np.asarray(np.where(self._rng.random((count, box.shape[1])) < 0.5, box[0], box[1]))

    def _holds(self, coordinates: Matrix, inputs: Matrix) -> bool:
        krylov, job = self._krylov, self._job
        changes = job.whitening.unwhiten(krylov.basis.combine(coordinates))
        queries = self._oracle.pin(np.hstack([job.reference + changes, inputs]))
        states, inputs = queries[:, : job.size], queries[:, job.size :]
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
            scatter = Line(self._oracle, krylov.response, *ends).scatter(0, points=7)
            krylov.noise = krylov.noise.covering(size, scatter)
        if defect > allowed():
            krylov.noise, self._error = before, None
            self._failure = (
                f"Within the range of the training runs, it departs from an affine map by "
                f"{defect / size:.1e} of its size, {defect / allowed():.3g} times its noise."
            )
            return False
        if noise.SAFETY * defect > allowed():
            krylov.noise = krylov.noise.times(noise.SAFETY * defect / allowed())
        return True

    def _refusal(self) -> RomcertError:
        return self._error or NotAffine(self._failure)


def _ladder(top: float, least: float) -> Iterator[float]:
    for _ in range(12):
        if top <= least:
            break
        yield top
        top /= RETREAT
    yield least
