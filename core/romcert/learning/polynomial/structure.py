"""Find which terms a step has, by finite differences along random lines that miss the origin."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from romcert.arrays import EPS, Vector
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.recordings import values_at
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion
from romcert.learning.polynomial.terms import Family
from romcert.learning.probing import BEND, HIGHEST_DEGREE, polynomial_degree

HIGHEST_IN_A_PARAMETER = 3
"""Beyond a cubic, interpolating between fits needs fewer queries than further terms do."""


@dataclass(frozen=True)
class Structure:
    families: set[Family]
    """In states and inputs: the true ones if `polynomial`, or else those to approximate with."""
    polynomial: bool
    with_parameters: set[Family] | None
    """The true families with the parameters as further variables, if it is polynomial in all."""
    noise: float
    """Of one answer, in reduced coordinates."""
    richer: set[Family] | None = None
    """The families to try next, if those of an approximation fall short."""


class _Plane:
    """The step on a grid spanned by a state direction, an input direction and the parameters."""

    def __init__(self, sampler: Sampler, region: TrainingRegion, highest: int) -> None:
        self._sampler, self._problem = sampler, sampler.problem
        rng, rank = self._problem.rng("structure"), sampler.frame.rank
        size = len(region.extent)
        # Uneven and off centre, so that no terms cancel by symmetry, yet wide against the noise.
        span = region.extent * rng.uniform(0.6, 1, size) * rng.choice([-1, 1], size)
        self._start = region.centre - span * rng.uniform(0.8, 1, size)
        self._steps = np.array([np.arange(size) < rank, np.arange(size) >= rank]) * span
        # The highest difference then ends inside the region, which is two spans wide.
        self._steps *= 1.8 / (highest + 1)
        self._answers: dict[Family, Vector] = {}
        self.axes = 2 + len(self._problem.varied)

    def difference(self, family: Family) -> float:
        """The mixed difference of these orders, scaled to the noise of one answer."""
        total: Vector = np.zeros(1)
        for index in product(*(range(order + 1) for order in family)):
            orders = zip(family, index, strict=True)
            weight = math.prod((-1) ** i * math.comb(d, i) for d, i in orders)
            total = total + weight * self._answer(index)
        return float(np.linalg.norm(total) / math.prod(math.comb(2 * d, d) for d in family) ** 0.5)

    def noise(self) -> float:
        """Measured so closely that a smooth step's fourth derivative is below round-off."""
        origin, frame = (0,) * self.axes, self._sampler.frame
        points = self._start + 1e-3 * np.arange(1, 5)[:, None] * self._steps.sum(axis=0)
        answers = [self._answer(origin), *self._sampler(points, self._values(origin), test=True)]
        state = frame.reference + frame.basis @ self._start[: frame.rank]
        rate = 1 if self._sampler.derivative is None else 1 / self._problem.info.dt
        # 70 is the sum of the squared weights of a fourth difference.
        scatter = np.linalg.norm(np.diff(answers, 4, axis=0)) / 70**0.5
        return max(float(scatter), EPS * rate * float(frame.metric(state)))

    def _answer(self, index: Family) -> Vector:
        if index not in self._answers:
            point = self._start + np.array(index[:2]) @ self._steps
            self._answers[index] = self._sampler(point[None], self._values(index), test=True)[0]
        return self._answers[index]

    def _values(self, index: Family) -> dict[str, float]:
        # Just inside the range, since a solver may treat its very ends apart.
        variables = -0.9375 + 1.875 / (HIGHEST_IN_A_PARAMETER + 1) * np.array(index[2:])
        return values_at(self._problem, self._problem.varied, variables)


def probe(sampler: Sampler, region: TrainingRegion) -> Structure:
    problem = sampler.problem
    highest = max(HIGHEST_DEGREE, problem.form.degree or 0)
    plane = _Plane(sampler, region, highest)
    level, unvaried = plane.noise(), (0,) * (plane.axes - 2)
    axes = [0, 1] if sampler.problem.input_size else [0]
    found = _present(plane, level, {(0, 0, *unvaried): np.inf}, axes, highest)
    families = {family[:2] for family in found}
    degree = max(map(sum, families))
    largest = [max(size for f, size in found.items() if sum(f) == d) for d in range(degree + 1)]
    if polynomial_degree(largest, level, highest) is None:
        quadratic, cubic = ({f for f in families if sum(f) <= most} for most in (2, 3))
        return Structure(quadratic, False, None, level, cubic)
    along = range(2, plane.axes)
    for axis in along:
        alone = _present(plane, level, {(0, 0, *unvaried): np.inf}, [axis], highest)
        if max(map(sum, alone)) > HIGHEST_IN_A_PARAMETER:
            return Structure(families, True, None, level)
    found = _present(plane, level, found, [*axes, *along], highest)
    bounded = all(sum(family[2:]) <= HIGHEST_IN_A_PARAMETER for family in found)
    return Structure(families, True, set(found) if bounded else None, level)


def _present(
    plane: _Plane, level: float, found: dict[Family, float], axes: list[int], highest: int
) -> dict[Family, float]:
    """Grow `found` by each family whose divisors are present and whose difference is not noise."""
    found, waiting = dict(found), sorted(found, key=sum)
    for family in waiting:
        if sum(family[:2]) > highest or sum(family[2:]) > HIGHEST_IN_A_PARAMETER:
            break
        for axis in axes:
            higher = tuple(d + (i == axis) for i, d in enumerate(family))
            lower = terms.closed([higher]) - {higher}
            if higher not in found and lower <= found.keys():
                size = plane.difference(higher)
                if size > BEND * level:
                    found[higher] = size
                    waiting.append(higher)
    return found
