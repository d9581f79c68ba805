"""Try a companion on new signals before the calibration, where one divergence can cost the bound.

The calibration's own signals may take no part in learning, but a declared family gives more.
"""

from romcert.errors import Diverged
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import drawn
from romcert.learning.polynomial.selection import RolloutScorer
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
    trials = problem.resolver.trials(more, "calibration", problem.training, rng)
    return not any(
        _diverges(problem, frame, operators, trial)
        and not _diverges(problem, model.frame, model.operators, trial)
        for trial in drawn(problem, trials, rng)
    )


def _diverges(
    problem: PolynomialProblem, frame: Frame, operators: Operators, trial: Experiment
) -> bool:
    stepper = RolloutScorer.discrete(operators, trial.parameters, problem.info.dt)
    try:
        stepper.simulate(frame.compress(trial.initial_state[problem.observed]), trial.inputs)
    except Diverged:
        return True
    return False
