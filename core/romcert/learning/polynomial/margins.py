"""Ask the solver about the states that the envelope admits but no calibration run visited.

A cut-out just beyond the calibration would lie in that margin. Rays lead from the mean state
through the runs' extremes to the limits. Where the defect of the model's step leaps on one, the
limits move in. One that grows smoothly is no surprise: the bound grows with it.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.extents import Extents
from romcert.learning.spot_checks import answered_defects
from romcert.model.case import Case
from romcert.model.certificates.statistical import DEFECT_ALLOWANCE
from romcert.model.surrogate import Surrogate

HALVINGS = 7
"""They place a failure within 1% of its ray, which tells apart the entries of a smooth field."""
RAY_START, LONGEST_RAY = 0.95, 4.0
"""Times the extreme's distance from the mean. A run may have just touched a cut-out at its extreme.
Only entries that hardly move have limits beyond the longest ray."""
TRACING_RUNS = 10
"""Runs whose extremes trace a failure. On one ray alone, any entry could be to blame."""
TYPICAL_QUERIES = 100
"""Two or more for each ray. Many entries have their extreme at the same state, and share one."""
MOST_QUERIES = 5000
"""Enough to trace a leap on every ray of a state with many entries."""


@dataclass(frozen=True, eq=False)
class Ray:
    """The states `centre + stretch (z − centre)`, for the z at one step of a calibration run."""

    case: Case
    step: int
    centre: Vector
    length: float
    """The stretch that reaches the limits."""

    def at(self, stretch: float) -> Vector:
        return np.asarray(self.centre + stretch * (self.case.reduced[self.step] - self.centre))

    @property
    def input(self) -> Vector:
        return np.asarray(self.case.inputs[min(self.step, len(self.case.inputs) - 1)])

    def models_step(self, stretch: float) -> Vector:
        case = self.case
        try:
            fixed = case.model.dynamics.at(case.parameters)
            return np.asarray(fixed.advance(self.at(stretch), self.input[None], case.model.dt)[1])
        except Diverged:
            return np.full(case.model.rank, np.nan)


def tested_limits(
    oracle: Oracle, cases: list[Case], extents: Extents, errors: Vector, largest_defect: float
) -> Matrix:
    """The limits on the trait `states`, without those beyond a leap of the defect.

    The bound held on `cases`, and `errors` are their largest for each gauge.
    """
    model, gauges, limits = cases[0].model, extents.gauges, extents.limits("states")
    directions = gauges.directions(model)
    # With both signs of each direction, every limit is an upper one.
    signed, tops = np.vstack([-directions, directions]), np.append(-limits[0], limits[1])
    peaks = np.array([(case.reduced @ signed.T).max(axis=0) for case in cases])
    centre = np.mean([case.reduced.mean(axis=0) for case in cases], axis=0)
    reach, leaders = peaks.max(axis=0), np.argsort(-peaks, axis=0)
    floors = RAY_START * reach + (1 - RAY_START) * signed @ centre
    # An extreme that every run visits, such as a cold start, is no cut-out that one just touched.
    shared = peaks.min(axis=0) > floors
    floors = np.where(shared, np.minimum(reach + 2 * np.tile(errors, 2), tops), floors)

    def probe(watched: Indices, places: slice) -> tuple[Matrix, Matrix]:
        rays = _rays(cases, centre, leaders[places, watched], signed[watched], tops[watched])
        passed, failed = _bisect(oracle, model, rays, largest_defect)
        return passed @ signed.T, failed @ signed.T

    # A minor coordinate reaches its limit only where the entries are far beyond theirs.
    of_entries = np.tile(np.arange(len(directions)) < len(gauges.entries), 2)
    passed, failed = probe(np.flatnonzero(of_entries), slice(1))
    suspects = np.flatnonzero(_cut(tops, floors, passed, failed) < tops)
    more_passed, more_failed = probe(suspects, slice(1, TRACING_RUNS))
    cuts = _cut(tops, floors, np.vstack([passed, more_passed]), np.vstack([failed, more_failed]))
    # The solver's state can pass a limit while the model's is still short of it.
    safe = np.minimum(cuts, np.maximum(cuts - np.tile(errors, 2), reach))
    tops = np.where(cuts < tops, safe, tops)
    return np.asarray(tops.reshape(2, -1) * [[-1], [1]])


def _rays(
    cases: list[Case], centre: Vector, runs: Indices, directions: Matrix, tops: Vector
) -> list[Ray]:
    """For each direction, a ray through the farthest state of each run in its column of `runs`."""
    lengths = dict[tuple[int, int], float]()
    for column, direction, top in zip(runs.T, directions, tops, strict=True):
        for run in column:
            heights = (cases[run].reduced - centre) @ direction
            if heights.max() > 0:
                needed = min((top - centre @ direction) / heights.max(), LONGEST_RAY)
                place = int(run), int(heights.argmax())
                lengths[place] = max(lengths.get(place, 1.0), needed)
    return [Ray(cases[run], step, centre, end) for (run, step), end in lengths.items()]


def _bisect(
    oracle: Oracle, model: Surrogate, rays: list[Ray], largest_defect: float
) -> tuple[Matrix, Matrix]:
    """States of the rays at which the step is right, and the first state beyond each leap."""
    ends = np.array([[RAY_START] * len(rays), [ray.length for ray in rays]])
    defects = np.array([_defects(oracle, rays, stretches) for stretches in ends])
    allowed = DEFECT_ALLOWANCE * largest_defect
    starts_right = defects[0] <= allowed

    def leaping() -> Indices:
        """Never towards a state that the solver rejects (NaN): no run passes through it."""
        return np.flatnonzero(defects[1] > defects[0] + largest_defect)

    # Halving soon makes a smooth rise too small to follow, but leaves a leap as it is.
    for _ in range(HALVINGS):
        going = leaping()
        middle = ends[:, going].mean(axis=0)
        found = _defects(oracle, [rays[index] for index in going], middle)
        # Inwards if a fifth of the rise lies there, so as to find where an end stop begins.
        inwards = 5 * found > 4 * defects[0, going] + defects[1, going]
        ends[1 * inwards, going], defects[1 * inwards, going] = middle, found
    right = np.nonzero(defects <= allowed)
    failed = {index: rays[index].at(ends[1, index]) for index in leaping()}
    passed = [
        rays[index].at(ends[side, index])
        for side, index in zip(*right, strict=True)
        if not (side and index in failed)
    ]
    # On a steep and smooth rise, the halving has run far past the last state that is right.
    overrun = [index for index in failed if starts_right[index] and defects[0, index] > allowed]
    passed += _last_right(oracle, [rays[index] for index in overrun], ends[0, overrun], allowed)
    return np.reshape(passed, (-1, model.rank)), np.reshape([*failed.values()], (-1, model.rank))


def _last_right(oracle: Oracle, rays: list[Ray], wrong: Vector, allowed: float) -> list[Vector]:
    """On each ray, between its start and the `wrong` stretch."""
    right = np.full(len(rays), RAY_START)
    for _ in range(HALVINGS - 2):  # nothing is traced by these, so 3% of the way will do
        middle = (right + wrong) / 2
        passes = _defects(oracle, rays, middle) <= allowed
        right, wrong = np.where(passes, middle, right), np.where(passes, wrong, middle)
    return [ray.at(stretch) for ray, stretch in zip(rays, right, strict=True)]


def _defects(oracle: Oracle, rays: list[Ray], stretches: Vector) -> Vector:
    """Rays with the same parameter values share a call."""
    groups, defects = defaultdict(list), np.empty(len(rays))
    for index, ray in enumerate(rays):
        groups[tuple(ray.case.parameters.items())].append(index)
    for group in groups.values():
        before = np.array([rays[index].at(stretches[index]) for index in group])
        after = np.array([rays[index].models_step(stretches[index]) for index in group])
        inputs, case = np.array([rays[index].input for index in group]), rays[group[0]].case
        defects[group] = answered_defects(oracle, case, before, inputs, after, oracle.problem.norm)
    return defects


def _cut(tops: Vector, floors: Vector, passed: Matrix, failed: Matrix) -> Vector:
    """Lower few of the `tops`, none below its floor, until they shut out every failed state.

    Each time, take the direction that best tells failed states from passed ones. For a cut-out
    that is the entry which it watches, so the others keep their margins.
    """
    tops = tops.copy()
    while len(failed := failed[(failed <= tops).all(axis=1) & (failed > floors).any(axis=1)]):
        nearest = np.where(failed > floors, failed, np.inf).min(axis=0)
        gain = (failed >= nearest).sum(axis=0) / (1 + (passed >= nearest).sum(axis=0))
        best = gain.argmax()
        before = passed[:, best] < nearest[best]
        tops[best] = passed[before, best].max(initial=floors[best])
    return tops
