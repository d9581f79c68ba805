"""Try a companion on new signals before the calibration, where one divergence can cost the bound.

The calibration's own signals may take no part in learning, but a declared family gives more.
"""

import numpy as np

from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import drawn
from romcert.learning.polynomial.selection import rollout
from romcert.learning.scenarios import Experiment
from romcert.model import Model
from romcert.model.dynamics import Operators
from romcert.model.frame import Frame

RUNS = 100
"""They cost no solver steps, and are five times the fewest runs that calibrate a 95% bound."""


def is_as_stable(
    problem: PolynomialProblem, model: Model, frame: Frame, operators: Operators
) -> bool:
    """Whether `operators` get through every new run that the model gets through."""
    families = problem.families
    more = [each.model_copy(update={"count": -(-RUNS // len(families))}) for each in families]
    rng = problem.rng("screening")
    runs = drawn(problem, problem.resolver.runs(more, "calibration", problem.training, rng), rng)

    def diverges(frame: Frame, operators: Operators, run: Experiment) -> bool:
        start = frame.compress(run.initial_state[problem.observed])
        return bool(np.isinf(rollout(operators, start, run.inputs, run.parameters, model.dt)).any())

    failed = (run for run in runs if diverges(frame, operators, run))
    return all(diverges(model.frame, model.operators, run) for run in failed)
