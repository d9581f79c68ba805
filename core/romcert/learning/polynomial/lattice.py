"""Interpolation on a lattice with one point for each monomial.

If a set of monomials holds all their divisors, the points whose j-th coordinate is node number
(exponent of variable j) determine the polynomial. Newton's divided differences find it one
variable at a time, in time linear in the number of monomials.
"""

from functools import cache

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.model.dynamics.monomials import Monomials


@cache
def leja(count: int) -> Vector:
    """Nodes in [−1, 1], from 0, 1, −1 on. Any first few of them interpolate well."""
    grid, nodes = np.arange(1000, -1001, -1) / 1000, [0.0]
    while len(nodes) < count:
        distances = np.abs(grid[:, None] - nodes).prod(axis=1)
        # Ties go to the first, so that round-off cannot pick other nodes on another machine.
        nodes.append(float(grid[(distances >= distances.max() * (1 - 1e-9)).argmax()]))
    return np.array(nodes)


class Lattice:
    """`nodes` is (variables, degree + 1). Values and coefficients have one row per monomial."""

    def __init__(self, monomials: Monomials, nodes: Matrix) -> None:
        self._nodes = nodes
        row = {term: index for index, term in enumerate(monomials.terms)}
        links: list[list[tuple[int, int, int]]] = [[] for _ in range(monomials.variables)]
        for term, index in row.items():
            for variable in set(term):
                place, exponent = term.index(variable), term.count(variable)
                links[variable].append((index, row[term[:place] + term[place + 1 :]], exponent))
        # For each variable: the terms that hold it, the same with one factor less, its exponent.
        self._links: list[Indices] = [np.array(each, np.int64).reshape(-1, 3).T for each in links]
        self._size = len(row)

    @classmethod
    def around(cls, monomials: Monomials, centre: Vector, extent: Vector) -> "Lattice":
        nodes = leja(monomials.table.shape[1] + 1)
        return cls(monomials, centre[:, None] + np.outer(extent, nodes))

    def points(self) -> Matrix:
        points = np.tile(self._nodes[:, 0], (self._size, 1))
        for variable, (rows, _, exponents) in enumerate(self._links):
            points[rows, variable] = self._nodes[variable, exponents]
        return points

    def interpolate(self, values: Matrix) -> Matrix:
        """The coefficients of the polynomial with these values at `points()`."""
        values = values.copy()
        for nodes, links in zip(self._nodes, self._links, strict=True):
            for order in range(1, links[2].max(initial=0) + 1):
                rows, below, exponents = links[:, links[2] >= order]
                spans = nodes[exponents] - nodes[exponents - order]
                values[rows] = (values[rows] - values[below]) / spans[:, None]
        return self.multiply_out(values)

    def multiply_out(self, newton: Matrix) -> Matrix:
        """From coefficients of products of (variable − node) to those of monomials, in place."""
        for nodes, links in zip(self._nodes, self._links, strict=True):
            for order in range(links[2].max(initial=0), 0, -1):
                rows, below, _ = links[:, links[2] >= order]
                newton[below] -= nodes[order - 1] * newton[rows]
        return newton
