"""Operators that are not polynomial in the parameters: fit them at nodes, and interpolate."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Parameters
from romcert.learning.ledger import OutOfSteps
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.lattice import Lattice, leja
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import values_at
from romcert.learning.polynomial.selection import Candidate, RolloutScorer, Unstable
from romcert.model.parameters import Parameter, natural

MOST_NODES = 250
"""Each costs the queries of a whole model."""
HIGHEST_DEGREE = 14
"""Beyond it, the coefficients of monomials lose the digits that the degree gains."""


class Interpolator:
    """`fit` gives the same kinds of candidate, in the same order, at any parameter values.

    Nodes are nested, so a higher degree reuses all earlier fits.
    """

    def __init__(
        self, problem: PolynomialProblem, fit: Callable[[Parameters], list[Candidate]]
    ) -> None:
        self._problem, self._fit = problem, fit
        self._fitted: dict[tuple[float, ...], list[Candidate]] = {}

    def candidates(
        self, degree: int, scales: tuple[Parameter, ...] | None = None
    ) -> Iterator[Candidate]:
        """Polynomials of this total degree, in the variables of `scales`."""
        problem, placed = self._problem, natural(self._problem.varied)
        if not problem.varied:
            yield from self._fit(problem.middle_parameters)
            return
        scales = scales or problem.varied
        powers = terms.complete(len(placed), degree)
        spots = np.tile(leja(degree + 1), (len(placed), 1))
        values = [values_at(problem, placed, column) for column in spots.T]
        nodes = np.array([[each.variable(at[each.name]) for at in values] for each in scales])
        fitted = [self._at(tuple(point)) for point in Lattice(powers, spots).points()]
        lattice = Lattice(powers, nodes)
        for same in zip(*fitted, strict=True):
            first = same[0].operators
            flat = lattice.interpolate(np.array([c.operators.coefficients.ravel() for c in same]))
            coefficients = np.hstack(list(flat.reshape(len(same), first.rank, -1)))
            operators = replace(
                first,
                monomials=terms.times(first.monomials, powers),
                coefficients=coefficients,
                parameters=scales,
            )
            method = f"{same[0].method}, interpolated between {len(same)} parameter values"
            yield replace(same[0], method=method, operators=operators)

    def refined(self, scorer: RolloutScorer) -> Candidate:
        """Raise the degree until the error nears the projection error, or stops falling."""
        problem = self._problem
        options = list(dict.fromkeys([problem.varied, natural(problem.varied)]))
        found: list[Candidate] = []
        for degree in _degrees(problem):
            try:
                tried = [each for scales in options for each in self.candidates(degree, scales)]
            except OutOfSteps:
                if not found:
                    raise
                break
            with suppress(Unstable):
                found.append(scorer.best(tried))
            if not found:
                continue
            errors = [each.error or 0 for each in found]
            # Two degrees, since a symmetric dependence gains only from every other. Within half
            # again of the projection error, little is left to gain.
            stalled = len(errors) > 2 and min(errors[-2:]) > 0.8 * min(errors[:-2])
            if stalled or errors[-1] <= 1.5 * scorer.projection_error:
                break
        return scorer.best(found)

    def _at(self, variables: tuple[float, ...]) -> list[Candidate]:
        if variables not in self._fitted:
            values = values_at(self._problem, natural(self._problem.varied), np.array(variables))
            self._fitted[variables] = self._fit(values)
        return self._fitted[variables]


def _degrees(problem: PolynomialProblem) -> list[int]:
    if not problem.varied:
        return [0]
    if samples := problem.form.parameter_samples:
        return [samples - 1]
    degrees = range(2, HIGHEST_DEGREE + 1)
    return [d for d in degrees if terms.nodes(len(problem.varied), d) <= MOST_NODES] or [1]
