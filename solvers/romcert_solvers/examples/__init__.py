"""Reference problems. Serve one with `romcert worker romcert_solvers.examples:heat`."""

from romcert_solvers.examples.burgers import burgers as burgers
from romcert_solvers.examples.burgers import half_observed_burgers as half_observed_burgers
from romcert_solvers.examples.burgers import implicit_burgers as implicit_burgers
from romcert_solvers.examples.burgers import semi_implicit_burgers as semi_implicit_burgers
from romcert_solvers.examples.burgers import shock as shock
from romcert_solvers.examples.burgers import shock_position as shock_position
from romcert_solvers.examples.diffusion import explicit_pipe as explicit_pipe
from romcert_solvers.examples.diffusion import heat as heat
from romcert_solvers.examples.diffusion import implicit_pipe as implicit_pipe
from romcert_solvers.examples.gas import euler as euler
from romcert_solvers.examples.problem import LinearProblem as LinearProblem
from romcert_solvers.examples.problem import Problem as Problem
from romcert_solvers.examples.reaction import chafee_infante as chafee_infante
from romcert_solvers.examples.reaction import cubic_reaction as cubic_reaction
