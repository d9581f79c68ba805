"""Band Arnoldi on a black box. Each query is a step from inside the space: a re-projection.

All vectors are whitened, and measured from the reference state. The first `queried` rows of the
basis have been stepped; the rest, the frontier, hold what has leaked out of their span.
"""

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.learning.affine.subspace import Subspace
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.oracle import Oracle
from romcert.linalg import signed

ARITHMETIC = 16 * EPS
"""The relative error of expressing a vector in the basis."""


class Krylov:
    """`A basis[:queried] = basis @ image`, up to the noise of each column.

    `seeds` holds the coordinates of named vectors, one per column.
    """

    def __init__(self, oracle: Oracle, diagnosis: Diagnosis) -> None:
        self.oracle, self.job, self.response = oracle, oracle.job, diagnosis.response
        self.noise = diagnosis.noise
        self.basis = Subspace(self.job.size)
        self.image = np.empty((0, 0))
        self.seeds: dict[str, Matrix] = {}
        self._amplitude = diagnosis.amplitude
        self._lengths, self._sizes = np.empty(0), np.empty(0)
        self._newest = 0

        forcing = self.response.changes / np.append(1, self.job.input_swing)[:, None]
        self.seed("forcing", self.job.whitening.whiten(forcing))

    @property
    def queried(self) -> int:
        return int(self.image.shape[1])

    @property
    def frontier(self) -> int:
        return len(self.basis) - self.queried

    @property
    def column_noise(self) -> Vector:
        """A bound on the error of each column of `image`."""
        measured = (self.noise(self._sizes) + self.base_noise) / self._lengths
        return np.asarray(measured + ARITHMETIC * self._sizes / self._lengths)

    @property
    def forcing_noise(self) -> Vector:
        """The same for the drift and for each column of B."""
        changes, swing = self.job.norm(self.response.changes), np.abs(self.job.input_swing)
        of_inputs = (self.noise(changes[0] + 2 * changes[1:]) + self.base_noise) / swing
        return np.asarray(
            np.append(self.base_noise, of_inputs) + ARITHMETIC * changes / np.append(1, swing)
        )

    def seed(self, name: str, vectors: Matrix) -> None:
        """Add columns to `seeds[name]`, without querying them."""
        coordinates = self._absorb(vectors.copy())
        self.seeds[name] = np.hstack([self.seeds.get(name, coordinates[:, :0]), coordinates])

    def enclose(self, name: str) -> None:
        """Query until these seeds lie in the queried span."""
        seeds = self.seeds[name]
        lengths = np.linalg.norm(seeds, axis=0)
        self.expand(_range(seeds[self.queried :] / np.where(lengths > 0, lengths, 1), 4 * EPS))

    def expand_again(self) -> None:
        """Query what the latest queries led to."""
        self.expand(_range(self.image[self.queried :, -self._newest :], 0))

    def expand(self, directions: Matrix) -> None:
        """Query these orthonormal columns of frontier coordinates."""
        if not directions.size:
            return
        self._turn_frontier(directions)
        columns = self._absorb(self._query(*self._next_states(directions.shape[1])))
        self.image = np.hstack([self.image, columns])

    def _next_states(self, count: int) -> tuple[Matrix, Vector]:
        """The first rows of the frontier as probes, and their lengths."""
        wanted = self.job.whitening.unwhiten(self.basis.rows(self.queried, count))
        lengths = self._longest(wanted)
        wanted *= lengths[:, None]
        wanted += self.job.reference
        states = self.oracle.pin(wanted)
        return states, lengths if np.array_equal(states, wanted) else self._adopt(states)

    def _query(self, states: Matrix, lengths: Vector) -> Matrix:
        """A times the unit vectors of these probes."""
        inputs = np.tile(self.job.base_input, (len(states), 1))
        answers = self.oracle.step(states, inputs)
        self._sizes = np.append(self._sizes, self.response.sizes(states, inputs, answers))
        self._lengths, self._newest = np.append(self._lengths, lengths), len(states)
        answers -= self.response.answers[0]
        answers /= lengths[:, None]
        return self.job.whitening.whiten(answers)

    def probe_lengths(self, coordinates: Matrix) -> Vector:
        """The factor that makes each row a probe."""
        return self._longest(self.job.whitening.unwhiten(self.basis.combine(coordinates)))

    def _longest(self, changes: Matrix) -> Vector:
        # Half the amplitude: the ends of the tested line lie between that and the whole.
        return np.asarray([0.5 / np.abs(row / self._amplitude).max() for row in changes])

    def _adopt(self, states: Matrix) -> Vector:
        """Put an earlier attempt's queries first in the frontier, and return their lengths."""
        changes = self.job.whitening.whiten(states - self.job.reference)
        lengths = np.linalg.norm(changes, axis=1)
        self._turn_frontier(self._absorb(changes / lengths[:, None])[self.queried :])
        return np.asarray(lengths)

    @property
    def base_noise(self) -> float:
        return float(self.noise(float(np.linalg.norm(self.seeds["forcing"][:, 0]))))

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
