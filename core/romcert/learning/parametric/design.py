"""Where in the range of the parameters to measure. A point holds their variables, in [−1, 1]."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.problem import Problem
from romcert.model.dynamics.monomials import Monomials
from romcert.model.parameters import variables_of

MOST_CORNERS = 32
"""All those of five parameters."""
CANDIDATES = 2000
"""Several for each term of the largest polynomial, so that a good one is always among them."""
LEVERAGE = 2.0
"""A fit may nowhere magnify the variance of what it leaves out by more. With 1, it would need
about twice as many sites as terms. Along one parameter, twice as much leaves one site for each."""


@dataclass(frozen=True, eq=False)
class Design:
    problem: Problem

    @cached_property
    def corners(self) -> Matrix:
        """All or, beyond five parameters, the lowest, the highest and a sample."""
        count, rng = len(self.problem.varied), self.problem.rng("corners")
        if 2**count <= MOST_CORNERS:
            return np.array(list(product([-1.0, 1.0], repeat=count)))
        chosen = {(-1.0,) * count, (1.0,) * count}
        while len(chosen) < MOST_CORNERS:
            chosen.add(tuple(rng.choice([-1.0, 1.0], count)))
        return np.array(sorted(chosen))

    @property
    def middle(self) -> Vector:
        return np.zeros(len(self.problem.varied))

    def draws(self, count: int) -> list[dict[str, float]]:
        """Independent and even, as the promise says."""
        points = self.problem.rng("calibration values").uniform(-1, 1, (count, len(self.middle)))
        return [self.values(point) for point in points]

    def values(self, point: Vector) -> dict[str, float]:
        ends = zip(self.problem.varied, point, strict=True)
        # An end exactly, which the exponential of its logarithm is not.
        own = {of.name: {-1: of.low, 1: of.high}.get(at, of.value(at)) for of, at in ends}
        return self.problem.middle_parameters | own

    def powers(self, degree: int) -> Monomials:
        """All terms up to a total degree, among the variables of all parameters."""
        every = self.problem.parameters
        varied = [every.index(each) for each in self.problem.varied]
        terms = (combinations_with_replacement(varied, each) for each in range(degree + 1))
        return Monomials(len(every), tuple(term for some in terms for term in some))

    def terms_at(self, degree: int, values: list[dict[str, float]]) -> Matrix:
        variables = [variables_of(self.problem.parameters, each) for each in values]
        return self.powers(degree)(np.array(variables))

    def further(self, degree: int, known: list[dict[str, float]]) -> list[dict[str, float]]:
        """What a fit of this degree needs beside `known`: each where it is least certain."""
        candidates = np.zeros((CANDIDATES, len(every := self.problem.parameters)))
        candidates[:, [each.low < each.high for each in every]] = self._candidates
        terms = np.vstack([self.terms_at(degree, known), self.powers(degree)(candidates)])
        terms = np.linalg.qr(terms)[0] * len(terms) ** 0.5
        given, free = terms[: len(known)], terms[len(known) :]
        # The ridge stands for no knowledge at all, and leaves eight digits for the updates.
        doubt = np.linalg.inv(given.T @ given + 1e-8 * np.eye(terms.shape[1]))
        spread, chosen = free @ doubt, []
        most = LEVERAGE * (2 if len(self.middle) == 1 else 1)
        while (leverages := np.vecdot(spread, free)).max() > most:
            chosen.append(self.values(self._candidates[best := int(leverages.argmax())]))
            spread -= np.outer(spread @ free[best], spread[best]) / (1 + leverages[best])
        return chosen

    @cached_property
    def _candidates(self) -> Matrix:
        """Denser towards the faces, where a polynomial errs most."""
        angles = self.problem.rng("sites").uniform(0, np.pi, (CANDIDATES, len(self.middle)))
        return np.cos(angles)
