"""Compare the solver's steps with the linear map that the Krylov space holds.

One rule separates noise from nonlinearity. Whatever a step departs from the map is charged to the
bound as noise. If departures could add up to a visible share of the motion, the solver is not
affine.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import RomcertError
from romcert.learning.affine.krylov import Krylov
from romcert.learning.noise import SAFETY, TOLERATED, Noise
from romcert.learning.probing import BEND
from romcert.linalg import lengths, spectral_radius

CONFIRMED = 4
"""Steps of a run, the most doubtful, whose defect is measured exactly. Each costs a query."""

Steps = tuple[Matrix, Matrix]
"""States and inputs."""


class NotAffine(RomcertError):
    """The solver departs from its linear map. `steps` holds the worst states and their inputs."""

    def __init__(self, evidence: str, steps: Steps | None = None) -> None:
        super().__init__(evidence)
        self.steps = steps


@dataclass(frozen=True, eq=False)
class Defects:
    """Of some steps: how far each is from the map, what the noise explains, and its size."""

    found: Vector
    explained: Vector
    sizes: Vector

    @classmethod
    def joined(cls, parts: "list[Defects]") -> "Defects":
        return cls(*np.hstack([[each.found, each.explained, each.sizes] for each in parts]))

    @property
    def uncovered(self) -> Vector:
        """What the noise lacks to hold each defect with the safety factor."""
        return np.asarray(np.maximum(SAFETY * self.found - self.explained, 0))

    @property
    def doubtful(self) -> Indices:
        return most_doubtful(self.uncovered)

    @property
    def departs(self) -> bool:
        return bool((self.found > BEND * self.explained).any())


@dataclass(frozen=True, eq=False)
class Yardstick:
    """`motion` is the norm of the largest change that runs in scope can make."""

    krylov: Krylov
    motion: float

    def measure(self, states: Matrix, inputs: Matrix, answers: Matrix) -> Defects:
        """For states in the queried span. Of others, the defect holds A times the leftover."""
        size, parts = self.krylov.oracle.batch_rows, []
        for rows in (slice(start, start + size) for start in range(0, max(len(states), 1), size)):
            missed, _, *rest = self._against_map(states[rows], inputs[rows], answers[rows])
            parts.append(Defects(lengths(missed), *rest))
        return Defects.joined(parts)

    def measure_anywhere(self, states: Matrix, inputs: Matrix, answers: Matrix) -> Defects:
        """For states that leave the span."""
        worst = (rough := self.measure(states, inputs, answers)).doubtful
        return self.confirmed(rough, states[worst], inputs[worst], answers[worst])

    def confirmed(self, rough: Defects, states: Matrix, inputs: Matrix, answers: Matrix) -> Defects:
        """Given its `doubtful` steps, this asks what A does to the leftover of their states."""
        krylov = self.krylov
        missed, inside, explained, _ = self._against_map(states, inputs, answers)
        leftover = krylov.problem.whitened(states) - krylov.basis.combine(inside)
        if krylov.queried < krylov.problem.size and (moved := leftover.any(axis=1)).any():
            images, errors = krylov.apply(leftover[moved])
            missed[moved] -= images
            explained[moved] += errors
        found, allowed = np.zeros(len(rough.found)), rough.explained.copy()
        found[rough.doubtful], allowed[rough.doubtful] = lengths(missed), explained
        return Defects(found, allowed, rough.sizes)

    def require_affine(self, defects: Defects, where: str, steps: Steps | None = None) -> None:
        """`where` may name the worst `{step}`. The error holds the worst of the `steps`."""
        if (departs := self.departing(defects)).any():
            worst = np.argsort(defects.explained - defects.found)[: min(CONFIRMED, departs.sum())]
            found, explained = defects.found[worst[0]], defects.explained[worst[0]]
            raise NotAffine(
                f"{where.format(step=worst[0] + 1)}, it departs from its linear map by {found:.2g} "
                f"in one step, where its noise explains {explained:.2g}.",
                steps and (steps[0][worst], steps[1][worst]),
            )

    def departing(self, defects: Defects) -> np.typing.NDArray[np.bool]:
        excess = defects.found - defects.explained
        if (excess <= 0).all():
            return excess > 0
        return ~(excess * memory(self.krylov) <= TOLERATED * self.motion)

    def _against_map(
        self, states: Matrix, inputs: Matrix, answers: Matrix
    ) -> tuple[Matrix, Matrix, Vector, Vector]:
        """The answers minus the map's; the states' coordinates; the noise; the sizes."""
        krylov, problem = self.krylov, self.krylov.problem
        changes, missed = problem.whitened(states), problem.whitened(answers)
        sizes = lengths(changes) + lengths(missed) + krylov.response.driven(inputs)
        inside = krylov.basis.coordinates(changes)[:, : krylov.queried]
        forcing = np.column_stack([np.ones(len(inputs)), inputs - problem.base_input])
        expected = inside @ krylov.image.T + forcing @ krylov.seeds["forcing"].T
        missed -= krylov.basis.combine(expected)
        learned = np.abs(inside) @ krylov.column_noise + np.abs(forcing) @ krylov.forcing_noise
        return missed, inside, krylov.noise(sizes) + learned, sizes


def most_doubtful(uncovered: Vector) -> Indices:
    """The steps to confirm, the worst first. Of equal ones, the earliest."""
    return np.argsort(-uncovered, kind="stable")[: min(CONFIRMED, np.count_nonzero(uncovered))]


def memory(krylov: Krylov) -> float:
    """The number of steps over which a lasting defect adds up."""
    radius = spectral_radius(krylov.image[: krylov.queried])
    return 1 / max(1 - radius, 1 / krylov.problem.horizon)


def noise_of_probes(krylov: Krylov, rng: Generator) -> Noise:
    """The noise so far, raised to hold one probe that mixes all the vectors queried."""
    mix = rng.standard_normal(krylov.queried)
    mix /= np.linalg.norm(mix)
    (image,), (error,) = krylov.apply(krylov.basis.combine(mix[None]))
    defect = float(np.linalg.norm(image - krylov.basis.combine((krylov.image @ mix)[None])))
    explained = error + krylov.column_noise @ np.abs(mix)
    size = max(1, float(np.linalg.norm(image)))
    if defect > explained and (defect - explained) * memory(krylov) > TOLERATED * size:
        raise NotAffine(
            f"Near the initial state, the step from a sum of states differs from the sum of their "
            f"steps by {defect / size:.1e} of its size. Its noise explains {explained / size:.1e}."
        )
    return krylov.noise.times(max(1, SAFETY * defect / explained))
