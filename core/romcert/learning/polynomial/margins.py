"""Ask the solver about the states that the envelope admits but no calibration run visited.

A cut-out just beyond the calibration would lie in that margin. Rays lead from the mean state
through the runs' extremes to the limits. Where the model's step fails on one, the limits move in.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.oracle import Oracle
from romcert.learning.spot_checks import answered_defects
from romcert.model import Model
from romcert.model.case import Case
from romcert.model.certificates.envelope import Gauges
from romcert.model.certificates.statistical import DEFECT_ALLOWANCE

HALVINGS = 7
"""They place a failure within 1% of its ray, which tells apart the entries of a smooth field."""
LONGEST_RAY = 4.0
"""Times the extreme's distance from the mean. Only entries that hardly move have wider limits."""
WITNESSES = 10
"""Runs whose extremes trace a failure. On one ray alone, any entry could be to blame."""
TYPICAL_QUERIES = 60
"""One for each ray. Many entries have their extreme at the same state, and share one."""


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
        one = Case(case.model, self.input[None], None, case.parameters, case.times[:2])
        try:
            return np.asarray(one.solve(case.model.operators, self.at(stretch))[1])
        except Diverged:
            return np.full(case.model.rank, np.inf)


def tested_limits(
    oracle: Oracle,
    cases: list[Case],
    gauges: Gauges,
    limits: Matrix,
    errors: Vector,
    largest_defect: float,
) -> Matrix:
    """`limits` on the trait `states`, without those at which the model's step fails.

    The bound held on `cases`, and `errors` are their largest for each gauge.
    """
    model = cases[0].model
    directions = gauges.directions(model)
    # With both signs of each direction, every limit is an upper one.
    signed, tops = np.vstack([-directions, directions]), np.append(-limits[0], limits[1])
    peaks = np.array([(case.reduced @ signed.T).max(axis=0) for case in cases])
    reach, leaders = peaks.max(axis=0), np.argsort(-peaks, axis=0)

    def probe(watched: Indices, places: slice) -> tuple[Matrix, Matrix]:
        rays = _rays(cases, leaders[places, watched], signed[watched], tops[watched])
        passed, failed = _bisect(oracle, model, rays, largest_defect)
        return passed @ signed.T, failed @ signed.T

    # A minor coordinate reaches its limit only where the entries are far beyond theirs.
    of_entries = np.tile(np.arange(len(directions)) < len(gauges.entries), 2)
    passed, failed = probe(np.flatnonzero(of_entries), slice(1))
    suspects = np.flatnonzero(_cut(tops, reach, passed, failed) < tops)
    more_passed, more_failed = probe(suspects, slice(1, WITNESSES))
    cuts = _cut(tops, reach, np.vstack([passed, more_passed]), np.vstack([failed, more_failed]))
    # The solver's state can pass a limit while the model's is still short of it.
    tops = np.where(cuts < tops, np.maximum(cuts - np.tile(errors, 2), reach), tops)
    return np.asarray(tops.reshape(2, -1) * [[-1], [1]])


def _rays(cases: list[Case], runs: Indices, directions: Matrix, tops: Vector) -> list[Ray]:
    """For each direction, a ray through the farthest state of each run in its column of `runs`."""
    centre = np.mean([case.reduced.mean(axis=0) for case in cases], axis=0)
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
    oracle: Oracle, model: Model, rays: list[Ray], largest_defect: float
) -> tuple[Matrix, Matrix]:
    """The last state of each ray at which the step is right, and the first at which it fails."""
    inner, outer = np.ones(len(rays)), np.array([ray.length for ray in rays])
    if model.operators.lag:
        # A ray has no past, so its steps lack the memory. That alone is no failure.
        usual = _defects(oracle, rays, inner)
        largest_defect = usual.max(initial=largest_defect, where=np.isfinite(usual))
    allowed, at_ends = DEFECT_ALLOWANCE * largest_defect, _defects(oracle, rays, outer)
    # A state that the solver rejects does neither: no run passes through it.
    failing = np.flatnonzero(at_ends > allowed)
    inner = np.where(at_ends <= allowed, outer, inner)
    for _ in range(HALVINGS):
        middle = (inner[failing] + outer[failing]) / 2
        right = _defects(oracle, [rays[index] for index in failing], middle) <= allowed
        inner[failing[right]], outer[failing[~right]] = middle[right], middle[~right]
    passed = [ray.at(stretch) for ray, stretch in zip(rays, inner, strict=True)]
    failed = [rays[index].at(outer[index]) for index in failing]
    return np.reshape(passed, (-1, model.rank)), np.reshape(failed, (-1, model.rank))


def _defects(oracle: Oracle, rays: list[Ray], stretches: Vector) -> Vector:
    """Rays with the same parameter values share a call."""
    groups, defects = defaultdict(list), np.empty(len(rays))
    for index, ray in enumerate(rays):
        groups[tuple(ray.case.parameters.items())].append(index)
    for values, group in groups.items():
        before = np.array([rays[index].at(stretches[index]) for index in group])
        after = np.array([rays[index].models_step(stretches[index]) for index in group])
        inputs, model = np.array([rays[index].input for index in group]), rays[0].case.model
        defects[group] = answered_defects(oracle, model, before, inputs, after, dict(values))
    return defects


def _cut(tops: Vector, reach: Vector, passed: Matrix, failed: Matrix) -> Vector:
    """Lower few of the `tops`, none below `reach`, until they shut out every failed state.

    Each time, take the direction that best tells failed states from passed ones. For a cut-out
    that is the entry which it watches, so the others keep their margins.
    """
    tops = tops.copy()
    while len(failed := failed[(failed <= tops).all(axis=1) & (failed > reach).any(axis=1)]):
        nearest = np.where(failed > reach, failed, np.inf).min(axis=0)
        gain = (failed >= nearest).sum(axis=0) / (1 + (passed >= nearest).sum(axis=0))
        best = gain.argmax()
        tops[best] = passed[:, best].max(initial=reach[best], where=passed[:, best] < nearest[best])
    return tops
