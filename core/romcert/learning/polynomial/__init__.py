"""Polynomial models of any solver: with parameters, memory, lifting or in continuous time."""

from romcert.learning.polynomial.options import completed, plan, validate
from romcert.learning.polynomial.pipeline import learn, learn_from_snapshots

__all__ = ["completed", "learn", "learn_from_snapshots", "plan", "validate"]
