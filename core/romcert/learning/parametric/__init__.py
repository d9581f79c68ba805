"""Learning a solver that is linear at each value of its parameters, over a range of them."""

from romcert.learning.parametric.one_design import job_at
from romcert.learning.parametric.route import ParametricRoute

__all__ = ["ParametricRoute", "job_at"]
