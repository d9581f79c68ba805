"""Sets of monomials, and the order in which the kernel multiplies them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romcert.arrays import Floats, Indices

Term = tuple[int, ...]
"""The variables that a monomial multiplies, ascending: (0, 0, 2) is v₀² v₂, and () is 1."""


def graded(terms: Iterable[Term]) -> list[Term]:
    """By degree, then by last variable, so that neighbouring terms have neighbouring parents."""
    return sorted(set(terms), key=lambda term: (len(term), term[::-1]))


@dataclass(frozen=True, eq=False)
class Schedule:
    """How to fill `size` features, which start with 1 and the variables.

    A row (target, source, length, factor) of `runs` says:
    `features[target:][:length] = features[source:][:length] * features[factor]`.
    """

    size: int
    runs: Indices
    slots: Indices
    """The place of each term among the features."""


@dataclass(frozen=True)
class Monomials:
    variables: int
    terms: tuple[Term, ...]

    @classmethod
    def affine(cls, variables: int) -> "Monomials":
        return cls(variables, ((), *((index,) for index in range(variables))))

    @classmethod
    def from_table(cls, variables: int, table: Indices) -> "Monomials":
        rows = np.sort(table).tolist()
        return cls(variables, tuple(tuple(index for index in row if index >= 0) for row in rows))

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def table(self) -> Indices:
        """One row per term, padded with −1."""
        width = max(1, *map(len, self.terms))
        return np.array([term + (-1,) * (width - len(term)) for term in self.terms], np.int64)

    def __call__(self, values: Floats) -> Floats:
        """(..., variables) -> (..., terms)."""
        padded = np.empty((*values.shape[:-1], values.shape[-1] + 1))
        padded[..., :-1], padded[..., -1] = values, 1
        product = padded[..., self.table[:, 0]]
        for factors in self.table.T[1:]:
            product *= padded[..., factors]
        return product

    @cached_property
    def schedule(self) -> Schedule:
        needed = {term[:length] for term in self.terms for length in range(2, len(term) + 1)}
        order = [*Monomials.affine(self.variables).terms, *graded(needed)]
        slot = {term: index for index, term in enumerate(order)}
        runs: list[list[int]] = []
        for term in order[1 + self.variables :]:
            source, factor = slot[term[:-1]], 1 + term[-1]
            if runs and runs[-1][3] == factor and runs[-1][1] + runs[-1][2] == source < runs[-1][0]:
                runs[-1][2] += 1
            else:
                runs.append([slot[term], source, 1, factor])
        slots = np.array([slot[term] for term in self.terms], np.int64)
        return Schedule(len(order), np.array(runs, np.int64).reshape(-1, 4), slots)
