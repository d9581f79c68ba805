"""From the model that a job has chosen to the one that it delivers: bound, error and shortfall."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from romcert.files.documents import Tree
from romcert.learning.coverage import fewest_runs
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.calibration import calibrate
from romcert.learning.polynomial.cost import calibrating
from romcert.learning.polynomial.measured import Measured
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.ranks import error_goal
from romcert.model import Model
from romcert.model.certificates import Certificate, Uncertified
from romcert.model.certificates.shape import Shape
from romcert.model.certificates.statistical import Companion

FAR_OFF = 0.05
"""A share of the motion. An error above it is worth another rank, and else a warning."""


@dataclass(frozen=True, eq=False)
class Contender:
    model: Model
    trained: Measured | None
    """Its errors on runs that it was fitted to."""
    unseen: Measured | None
    """Those on other runs."""
    companion: Callable[[], tuple[Companion, Shape]]
    """Learns the richer model. The shape allows for its own error, where that is known."""
    remedy: str
    """What would make it better."""

    @property
    def measured(self) -> Measured | None:
        return self.unseen or self.trained


def delivered(
    problem: PolynomialProblem, oracle: Oracle, chosen: Contender, diagnosis: Diagnosis | None
) -> Model:
    """Without a `diagnosis`, the solver is asked for whole runs only."""
    certificate: Certificate = Uncertified(
        reason=f"For a statistical one, give {fewest_runs(problem.coverage)} or more "
        "`calibration` signals or a family, and a `max_steps` that leaves room for them."
    )
    if problem.calibration:
        oracle.begin("learning the companion")
        with oracle.keeping_to(oracle.steps_left - calibrating(problem).steps):
            richer, doubt = chosen.companion()
        oracle.begin("calibrating")
        report = None if diagnosis is None else diagnosis.report
        certificate, measured = calibrate(problem, oracle, chosen.model, richer, doubt, report)
        chosen = replace(chosen, unseen=measured or chosen.unseen)
    if diagnosis is not None and oracle.steps_left:
        diagnosis.recheck(oracle)
    record = chosen.model.provenance | _errors(chosen, problem.info.dt)
    # Unseen runs can be milder than the training, and must not hide its error.
    lacks = [_missing(problem, each) for each in (chosen.unseen, chosen.trained) if each]
    shortfall = next((f"{each} {chosen.remedy}" for each in lacks if each), None)
    return replace(chosen.model, certificate=certificate, provenance=record, shortfall=shortfall)


def _errors(chosen: Contender, dt: float) -> Tree:
    trained, unseen, measured = chosen.trained, chosen.unseen, chosen.measured
    return {
        "training_error": trained.share if trained else None,
        "validation_error": unseen.share if unseen else None,
        "unseen_runs": len(unseen.errors) if unseen else None,
        "training": measured.curve(dt) if measured else None,
    }


def _missing(problem: PolynomialProblem, measured: Measured) -> str | None:
    sizing, erring = problem.sizing, f"It errs by {measured.share:.2g} of the largest change"
    if sizing.tolerance and measured.share > sizing.tolerance:
        return f"{erring}, where the tolerance is {sizing.tolerance:g}."
    if sizing.output_tolerance is not None:
        errors = measured.peaks[:, 1:].max(axis=0)
        if (excess := errors / sizing.output_tolerance).max() <= 1:
            return None
        worst = int(excess.argmax())
        return (
            f"{problem.system.outputs[worst].label} errs by {errors[worst]:.2g}, which is "
            f"{excess[worst]:.2g} times its `output_tolerance`."
        )
    # The accuracy at a size that the job chose is the user's own choice.
    allowed = 1 if error_goal(sizing) is None else sizing.tolerance or FAR_OFF
    return f"{erring}." if measured.share > allowed else None
