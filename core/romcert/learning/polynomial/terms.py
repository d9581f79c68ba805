"""Families of terms, such as "all products of two states and an input"."""

import math
from collections.abc import Iterable
from itertools import combinations_with_replacement, product

from romcert import limits
from romcert.errors import LimitExceeded
from romcert.model.dynamics.monomials import Monomials, Term, graded

Family = tuple[int, ...]
"""The degree in the states, in the inputs, and then in each varied parameter, if any."""


def up_to(degree: int) -> set[Family]:
    return {(a, b) for a in range(degree + 1) for b in range(degree + 1 - a)}


def named(names: Iterable[str]) -> set[Family]:
    return {(name.count("x"), name.count("u")) for name in names}


def closed(families: Iterable[Family]) -> set[Family]:
    """With all that divides them, which a shift of the origin brings in."""
    return {lower for family in families for lower in product(*(range(d + 1) for d in family))}


def survive_a_shift(families: set[Family]) -> bool:
    """Whether they span the same polynomials wherever the states are measured from."""
    return all((states - 1, *rest) in families for states, *rest in families if states)


def count(families: Iterable[Family], rank: int, inputs: int) -> int:
    def choices(size: int, degree: int) -> int:
        return math.comb(size + degree - 1, degree) if degree else 1

    return sum(choices(rank, a) * choices(inputs, b) for a, b, *_ in families)


def nodes(variables: int, degree: int) -> int:
    """The number of monomials up to a total degree, and so of the points that fix them."""
    return math.comb(variables + degree, degree)


def require_few(families: Iterable[Family], rank: int, inputs: int) -> None:
    families = list(families)
    if (unknowns := count(families, rank, inputs)) > limits.UNKNOWNS:
        degree = max(a + b for a, b, *_ in families)
        raise LimitExceeded(
            f"A model of degree {degree} and rank {rank} has {unknowns:,} unknowns in each "
            f"equation; the limit is {limits.UNKNOWNS:,}. Lower `rank` or `degree`."
        )


def monomials(families: set[Family], rank: int, inputs: int) -> Monomials:
    require_few(families, rank, inputs)
    first = rank + inputs

    def members(a: int, b: int, *powers: int) -> Iterable[Term]:
        tail = tuple(first + index for index, power in enumerate(powers) for _ in range(power))
        states = combinations_with_replacement(range(rank), a)
        pairs = product(states, combinations_with_replacement(range(rank, first), b))
        return (z + u + tail for z, u in pairs)

    terms = graded(term for family in families for term in members(*family))
    return Monomials(first + len(next(iter(families))) - 2, tuple(terms))


def complete(variables: int, degree: int) -> Monomials:
    """All monomials up to a total degree."""
    by_degree = (combinations_with_replacement(range(variables), d) for d in range(degree + 1))
    return Monomials(variables, tuple(term for terms in by_degree for term in terms))


def with_delays(base: Monomials, lag: int) -> Monomials:
    """`base`, in (z, u), and a linear term for each of their earlier values."""
    variables = base.variables * (lag + 1)
    return Monomials(variables, base.terms + tuple((i,) for i in range(base.variables, variables)))


def times(base: Monomials, factors: Monomials) -> Monomials:
    """All products, with the variables of `factors` last. The terms of `base` vary fastest."""
    limits.within(limits.STORED_TERMS, len(base) * len(factors), "The number of terms")
    shifted = (tuple(base.variables + index for index in factor) for factor in factors.terms)
    terms = tuple(term + factor for factor in shifted for term in base.terms)
    return Monomials(base.variables + factors.variables, terms)
