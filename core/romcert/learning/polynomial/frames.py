"""From recordings to a frame: lift, centre, scale, and find the modes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.learning.bases import StreamingPod, orthonormal_rows
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.whitening import Whitening
from romcert.linalg import orthonormal, signed
from romcert.model.frame import Frame
from romcert.model.norm import Norm

UNCHOSEN_RANK = 60
"""The largest rank that `tolerance` or `energy` may choose. A quadratic model then has 2,000
unknowns."""


@dataclass(frozen=True, eq=False)
class Modes:
    """Whitened orthonormal rows, best first. Separate bases take turns."""

    problem: PolynomialProblem
    reference: Vector
    whitening: Whitening
    rows: Matrix
    values: Vector
    rest: float
    """The squares of the snapshots that lie in no row."""
    recordings: list[Recording]

    def frame(self, rank: int) -> Frame:
        basis = self.whitening.unwhiten(self.rows[:rank]).T
        return Frame(self.reference, basis, self.whitening.norm, self.problem.lift)

    def changes(self, recording: Recording) -> Iterator[Matrix]:
        for states in recording.chunks():
            yield self.whitening.whiten(_lifted(self.problem, states) - self.reference)


@dataclass(frozen=True, eq=False)
class Projected:
    """A recording in the coordinates of all modes. `outside` is the squared norm of the rest."""

    coordinates: Matrix
    outside: Vector
    inputs: Matrix | None
    parameters: dict[str, float]
    recording: Recording

    @classmethod
    def of(cls, recording: Recording, modes: Modes) -> "Projected":
        inside, outside = [], []
        for changes in modes.changes(recording):
            inside.append(changes @ modes.rows.T)
            changes -= inside[-1] @ modes.rows
            outside.append(np.vecdot(changes, changes))
        driven = recording.inputs, recording.parameters
        return cls(np.vstack(inside), np.hstack(outside), *driven, recording)

    def first(self, steps: int) -> "Projected":
        inputs = None if self.inputs is None else self.inputs[:steps]
        inside, outside = self.coordinates[: steps + 1], self.outside[: steps + 1]
        return replace(self, coordinates=inside, outside=outside, inputs=inputs)

    def missed(self, rank: int) -> Vector:
        """The squared projection error at each step."""
        return np.asarray(self.outside + (self.coordinates[:, rank:] ** 2).sum(axis=1))


def projection_error(runs: list[Projected], rank: int) -> float:
    """The largest, as a share of how far the runs move."""
    distance = max(np.linalg.norm(r.coordinates - r.coordinates[0], axis=1).max() for r in runs)
    return float(np.sqrt(max(run.missed(rank).max() for run in runs)) / (distance or 1))


def projection_curve(runs: list[Projected], rank: int) -> Tree | None:
    """A dozen ranks, up to twice the model's, draw a smooth curve in the report."""
    if not runs:
        return None
    top = min(runs[0].coordinates.shape[1], 2 * rank)
    ranks = np.unique(np.linspace(1, top, 12).astype(int)).tolist()
    return {"rank": ranks, "projection": [projection_error(runs, each) for each in ranks]}


def find_modes(
    problem: PolynomialProblem, recordings: list[Recording], earlier: Modes | None = None
) -> Modes:
    """Enough modes for the model, and for a companion of twice its rank.

    `earlier` modes, neither centred nor scaled, stand for their recordings if all are among these.
    """
    if earlier and not set(earlier.recordings) <= set(recordings):
        earlier = None
    if earlier and len(earlier.recordings) == len(recordings):
        return replace(earlier, problem=problem)
    blocks = _blocks(problem)
    if problem.lift is not None:
        for recording in recordings:
            sample = next(recording.chunks())
            # A wrong lift is wrong nearly everywhere, so 20 states show it.
            problem.lift.verify(sample[:: -(-len(sample) // 20)])
    reference, whitening = _centred_and_scaled(problem, recordings, blocks)
    size, basis = len(reference), problem.sizing.basis
    given = orthonormal_rows(whitening.whiten(np.empty((0, size)) if basis is None else basis.T))
    empty = Modes(problem, reference, whitening, given, np.empty(0), 0.0, [])
    wanted = min(size, 2 * (problem.sizing.rank or len(given) or UNCHOSEN_RANK))

    parts = blocks if separate_bases(problem) else [slice(0, size)]
    # The last modes of a streamed POD are the least accurate, so ten more are kept.
    pods = [StreamingPod(part.stop - part.start, wanted + 10) for part in parts]
    along = np.zeros(len(given))
    known = earlier or empty
    new = (empty.changes(each) for each in recordings if each not in known.recordings)
    for changes in chain([earlier.values[:, None] * earlier.rows] if earlier else [], *new):
        if len(given):
            inside = changes @ given.T
            along += (inside**2).sum(axis=0)
            changes -= inside @ given
        for pod, part in zip(pods, parts, strict=True):
            pod.add(changes[:, part])

    found, values = _in_turns(pods, parts, size, wanted - len(given))
    rows = _filled(np.vstack([given, found]), problem.sizing.rank or 1, problem)
    rest = known.rest + max(0.0, sum(pod.total for pod in pods) - float(values @ values))
    values = np.concatenate([np.sqrt(along), values, np.zeros(len(rows))])[: len(rows)]
    return Modes(problem, reference, whitening, rows, values, rest, recordings)


def separate_bases(problem: PolynomialProblem) -> bool:
    """A lift that adds variables confines them to a manifold, which a joint basis jumps off."""
    bases = problem.coordinates.bases
    if bases != "auto" or problem.sizing.basis is not None or problem.lift is None:
        return bases == "separate"
    return problem.lift.lifted_size(problem.size) > problem.size


def _blocks(problem: PolynomialProblem) -> list[slice]:
    if problem.lift is None:
        return problem.field_slices
    ends = np.cumsum([0, *problem.lift.variables(problem.size).values()]).tolist()
    return [slice(start, end) for start, end in pairwise(ends)]


def _lifted(problem: PolynomialProblem, states: Matrix) -> Matrix:
    return states if problem.lift is None else problem.lift.checked_lift(states)


def _centred_and_scaled(
    problem: PolynomialProblem, recordings: list[Recording], blocks: list[slice]
) -> tuple[Vector, Whitening]:
    lifted = problem.lift is not None
    by_default = lifted and problem.sizing.basis is None
    stated = problem.coordinates.centre, problem.coordinates.scale
    # A shift of the origin would turn the stated terms into others.
    unshifted = not terms.survive_a_shift(problem.stated_terms or set())
    centre = by_default and not unshifted if stated[0] is None else stated[0]
    scale = by_default if stated[1] is None else stated[1]
    reference = _lifted(problem, problem.reference[None])[0]
    if not centre and (unshifted or (lifted and not by_default)):
        reference = 0 * reference
    whitening = Whitening(Norm()) if lifted else problem.whitening
    if not centre and not scale:
        return reference, whitening

    sums, count = np.zeros((2, len(reference))), 0
    for states in (chunk for recording in recordings for chunk in recording.chunks()):
        changes = _lifted(problem, states) - reference
        sums, count = sums + np.array([changes.sum(0), (changes**2).sum(0)]), count + len(changes)
    shift = sums[0] / max(count, 1) * centre
    if scale:
        variances = sums[1] / max(count, 1) - shift**2
        spreads = [max(variances[block].mean(), 0) or 1.0 for block in blocks]
        sizes = [block.stop - block.start for block in blocks]
        weights = np.square(1.0 if problem.lift is None else problem.lift.weights)
        whitening = Whitening(Norm(np.repeat(weights / spreads, sizes)))
    return reference + shift, whitening


def _in_turns(
    pods: list[StreamingPod], parts: list[slice], size: int, most: int
) -> tuple[Matrix, Vector]:
    turns = sorted((i, j) for j, pod in enumerate(pods) for i in range(len(pod.values)))[:most]
    rows = np.zeros((len(turns), size))
    for row, (i, j) in zip(rows, turns, strict=True):
        row[parts[j]] = pods[j].modes[i]
    return signed(rows.T).T, np.array([pods[j].values[i] for i, j in turns])


def _filled(rows: Floats, least: int, problem: PolynomialProblem) -> Matrix:
    """Orthonormal, and with random rows where the snapshots span fewer than the rank."""
    more = problem.rng("filling").standard_normal((max(0, least - len(rows)), rows.shape[1]))
    if len(more) and separate_bases(problem):
        raise InvalidInput(f"The snapshots span only {len(rows)} modes. Lower the rank.")
    return orthonormal(np.vstack([rows, more]).T).T
