"""Inputs that were sampled at the times of the states, and went on changing within each step.

A step follows the input in its middle, to second order. A session does not know the next sample,
so that value is extrapolated from the last two.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from romcert.arrays import Matrix
from romcert.model.dynamics.monomials import Monomials, graded
from romcert.model.dynamics.polynomial import Operators

NOW, BEFORE = 1.5, -0.5
"""The weights of the two samples."""


def at_middles(inputs: Matrix) -> Matrix:
    return np.asarray(NOW * inputs + BEFORE * np.vstack([inputs[:1], inputs[:-1]]))


class Substitution:
    """Turns a polynomial of the inputs `at_middles` into one of the samples, with a lag of 1."""

    def __init__(self, monomials: Monomials, rank: int, inputs: int) -> None:
        width = rank + inputs

        def parts(variable: int) -> list[tuple[int, float]]:
            if rank <= variable < width:
                return [(variable, NOW), (variable + width, BEFORE)]
            return [(variable + width * (variable >= width), 1.0)]

        products = [
            (source, tuple(sorted(each for each, _ in factors)), math.prod(w for _, w in factors))
            for source, term in enumerate(monomials.terms)
            for factors in product(*map(parts, term))
        ]
        places = {term: place for place, term in enumerate(graded(term for _, term, _ in products))}
        self._monomials = Monomials(monomials.variables + width, tuple(places))
        # Each new term comes from just one of the old.
        self._sources, self._weights = np.zeros(len(places), np.intp), np.zeros(len(places))
        for source, term, weight in products:
            self._sources[places[term]] = source
            self._weights[places[term]] += weight

    def of(self, operators: Operators) -> Operators:
        found = operators.coefficients[:, self._sources] * self._weights
        return replace(
            operators, monomials=self._monomials, coefficients=found, lag=1, sampled=True
        )
