"""Band Arnoldi on a black box. Each query is a step from inside the space: a re-projection.

All vectors are whitened, and measured from the reference state. The first `queried` rows of the
basis have been stepped; the rest, the frontier, hold what has leaked out of their span.
"""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.subspace import Subspace
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.noise import SILENT, Noise
from romcert.learning.oracle import Oracle
from romcert.linalg import signed

ARITHMETIC = 16 * EPS
"""The relative error of expressing a vector in the basis."""


class Krylov:
    """`A basis[:queried] = basis @ image`, up to the noise of each column.

    `seeds` holds the coordinates of named vectors, one per column.
    """

    def __init__(self, problem: LinearProblem, oracle: Oracle, diagnosis: Diagnosis) -> None:
        self.oracle, self.problem, self.response = oracle, problem, diagnosis.response
        self.noise = diagnosis.noise
        self.basis = Subspace(self.problem.size)
        self.image = np.empty((0, 0))
        self.seeds: dict[str, Matrix] = {}
        self.amplitude, self.centre = diagnosis.amplitude, diagnosis.centre
        """Probes reach this far in each entry, from this state."""
        self._centre_answer = self.response.answers[0]
        if self.centre is not self.problem.reference:
            self._centre_answer = oracle.step(self.centre[None], self.problem.base_input[None])[0]
        query = self.centre[None], self.problem.base_input[None], self._centre_answer[None]
        self._centre_size = float(self.response.sizes(*query)[0])
        self._lengths, self._sizes = np.empty(0), np.empty(0)
        self._newest = 0

        forcing = self.response.changes / np.append(1, self.problem.input_swing)[:, None]
        self.seed("forcing", self.problem.whitening.whiten(forcing))

    @property
    def queried(self) -> int:
        return int(self.image.shape[1])

    @property
    def frontier(self) -> int:
        return len(self.basis) - self.queried

    @property
    def column_noise(self) -> Vector:
        """A bound on the error of each column of `image`."""
        measured = self._probe_noise(self._sizes) / self._lengths
        return np.asarray(measured + ARITHMETIC * self._sizes / self._lengths)

    @property
    def forcing_noise(self) -> Vector:
        """The same for the drift and for each column of B."""
        changes, swing = self.problem.norm(self.response.changes), np.abs(self.problem.input_swing)
        of_drift = self.noise(float(np.linalg.norm(self.seeds["forcing"][:, 0])))
        of_inputs = (self.noise(changes[0] + 2 * changes[1:]) + of_drift) / swing
        arithmetic = ARITHMETIC * changes / np.append(1, swing)
        return np.asarray(np.append(of_drift, of_inputs) + arithmetic)

    def evidence(self, surplus: Noise = SILENT) -> Evidence:
        """What is known now. `surplus` is the noise of runs beyond that of the probes."""
        return Evidence(
            self.image.copy(),
            self.column_noise,
            self.seeds["forcing"].copy(),
            self.forcing_noise,
            self.seeds["probes"].copy(),
            self.seeds["starts"].copy(),
            self.noise + surplus,
            self.response.input_gains,
            self.problem.base_input,
            self.problem.horizon,
        )

    def changes(self, coordinates: Matrix) -> Matrix:
        """Rows of coordinates in the solver's own entries, from the reference."""
        return self.problem.whitening.unwhiten(self.basis.combine(coordinates))

    def seed(self, name: str, vectors: Matrix) -> None:
        """Add columns to `seeds[name]`, without querying them."""
        coordinates = self._absorb(vectors.copy())
        self.seeds[name] = np.hstack([self.seeds.get(name, coordinates[:, :0]), coordinates])

    def enclose(self, name: str) -> None:
        """Query until these seeds lie in the queried span."""
        seeds = self.seeds[name]
        lengths = np.linalg.norm(seeds, axis=0)
        self.expand(_range(seeds[self.queried :] / np.where(lengths > 0, lengths, 1), 4 * EPS))

    def enclose_vectors(self, vectors: Matrix) -> None:
        """The same for rows whose coordinates need not be kept."""
        self.seed("passing", vectors)
        self.enclose("passing")
        del self.seeds["passing"]

    def apply(self, vectors: Matrix) -> tuple[Matrix, Vector]:
        """A test: A times each row, by one probe each, and a bound on the error of each."""
        states, lengths = self._probes(vectors)
        images, sizes = self._ask(self.oracle.pin_bits(states), lengths, test=True)
        return images, self._probe_noise(sizes) / lengths

    def column_errors(self, columns: Matrix) -> Vector:
        """Query unit states directly. One query's noise is less than that of all that they mix."""
        images, errors = self.apply(self.basis.combine(columns.T))
        expected = self.basis.combine((self.image @ columns).T)
        return np.asarray(np.linalg.norm(images - expected, axis=1) + errors)

    def expand_again(self) -> None:
        """Query what the latest queries led to."""
        self.expand(_range(self.image[self.queried :, -self._newest :], 0))

    def expand(self, directions: Matrix) -> None:
        """Query these orthonormal columns of frontier coordinates."""
        if not directions.size:
            return
        self._turn_frontier(directions)
        states, lengths = self._next_states(directions.shape[1])
        images, sizes = self._ask(states, lengths)
        self._sizes = np.append(self._sizes, sizes)
        self._lengths = np.append(self._lengths, lengths)
        self._newest, columns = len(states), self._absorb(images)
        self.image = np.hstack([self.image, columns])

    def _next_states(self, count: int) -> tuple[Matrix, Vector]:
        """The first rows of the frontier as probes, and their lengths."""
        wanted, lengths = self._probes(self.basis.rows(self.queried, count))
        states = self.oracle.pin(wanted)
        return states, lengths if np.array_equal(states, wanted) else self._adopt(states)

    def _probes(self, vectors: Matrix) -> tuple[Matrix, Vector]:
        """States in the direction of each row, and how many times the row they are."""
        changes = self.problem.whitening.unwhiten(vectors)
        # Half the amplitude: the ends of the tested line lie between that and the whole.
        lengths = np.array([0.5 / np.abs(row / self.amplitude).max() for row in changes])
        states = changes * lengths[:, None]
        states += self.centre
        return states, lengths

    def _ask(self, states: Matrix, lengths: Vector, test: bool = False) -> tuple[Matrix, Vector]:
        """A times the vectors of these probes, and the sizes of the queries."""
        inputs = np.tile(self.problem.base_input, (len(states), 1))
        answers = self.oracle.step(states, inputs, test=test)
        sizes = self.response.sizes(states, inputs, answers)
        answers -= self._centre_answer
        answers /= lengths[:, None]
        return self.problem.whitening.whiten(answers), sizes

    def _probe_noise(self, sizes: Vector) -> Vector:
        """Of the difference between a probe's answer and the centre's."""
        return self.noise(sizes) + self.noise(self._centre_size)

    def _adopt(self, states: Matrix) -> Vector:
        """Put an earlier attempt's queries first in the frontier, and return their lengths."""
        changes = self.problem.whitening.whiten(states - self.centre)
        lengths = np.linalg.norm(changes, axis=1)
        self._turn_frontier(self._absorb(changes / lengths[:, None])[self.queried :])
        return np.asarray(lengths)

    def _absorb(self, vectors: Matrix) -> Matrix:
        coordinates = self.basis.absorb(vectors).T
        grown = [(0, len(self.basis) - len(self.image)), (0, 0)]
        self.image = np.pad(self.image, grown)
        self.seeds = {name: np.pad(seeds, grown) for name, seeds in self.seeds.items()}
        return coordinates

    def _turn_frontier(self, directions: Matrix) -> None:
        rotation, factor = np.linalg.qr(directions, mode="complete")
        rotation[:, : directions.shape[1]] *= np.sign(np.diag(factor))
        self.basis.rotate(self.queried, rotation.T)
        for coordinates in (self.image, *self.seeds.values()):
            coordinates[self.queried :] = rotation.T @ coordinates[self.queried :]


def _range(matrix: Matrix, smallest: float) -> Matrix:
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return signed(left[:, values > smallest])
