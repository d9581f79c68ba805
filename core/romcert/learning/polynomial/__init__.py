"""Polynomial models of any solver: with parameters, memory, lifting or in continuous time."""

from romcert.learning.polynomial.route import PolynomialRoute

__all__ = ["PolynomialRoute"]
