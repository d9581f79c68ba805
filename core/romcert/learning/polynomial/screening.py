"""Try a companion on new signals before the calibration, where one divergence can cost the bound.

The calibration's own signals may take no part in learning, but a declared family gives more.
"""

from romcert.errors import Diverged
from romcert.learning.job import Job
from romcert.learning.polynomial.recordings import drawn
from romcert.learning.polynomial.selection import Judge
from romcert.learning.scenarios import Resolver, Trial
from romcert.model import Model
from romcert.model.frame import Frame
from romcert.model.operators import Operators
from romcert.signals import RandomFamily

RUNS = 100
"""They cost no solver steps, and are five times the fewest runs that calibrate a 95% bound."""


def is_as_stable(job: Job, model: Model, frame: Frame, operators: Operators) -> bool:
    """Whether `operators` get through every new run that the model gets through."""
    families = [each for each in job.spec.calibration if isinstance(each, RandomFamily)]
    more = [each.model_copy(update={"count": -(-RUNS // len(families))}) for each in families]
    rng = job.rng("screening")
    trials = Resolver(job.info, job.spec).trials(more, "calibration", job.training, rng)
    return not any(
        _diverges(job, frame, operators, trial)
        and not _diverges(job, model.frame, model.operators, trial)
        for trial in drawn(job, trials, rng)
    )


def _diverges(job: Job, frame: Frame, operators: Operators, trial: Trial) -> bool:
    stepper = Judge.discrete(operators, trial.parameters, job.info.dt)
    try:
        stepper.simulate(frame.compress(trial.initial_state[job.observed]), trial.inputs)
    except Diverged:
        return True
    return False
