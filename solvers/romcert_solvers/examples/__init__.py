"""Reference problems. Serve one with `romcert worker romcert_solvers.examples:heat`."""

from romcert_solvers.examples.burgers import (
    burgers,
    half_observed_burgers,
    implicit_burgers,
    semi_implicit_burgers,
    shock,
    shock_position,
)
from romcert_solvers.examples.diffusion import explicit_pipe, heat, implicit_pipe
from romcert_solvers.examples.gas import euler
from romcert_solvers.examples.problem import LinearProblem, Problem
from romcert_solvers.examples.reaction import chafee_infante, cubic_reaction

__all__ = [
    "LinearProblem",
    "Problem",
    "burgers",
    "chafee_infante",
    "cubic_reaction",
    "euler",
    "explicit_pipe",
    "half_observed_burgers",
    "heat",
    "implicit_burgers",
    "implicit_pipe",
    "semi_implicit_burgers",
    "shock",
    "shock_position",
]
