"""From the model that a job has chosen to the one that it delivers: bound, error and shortfall."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from romcert.arrays import Vector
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
from romcert.model.certificates.statistical import Companion

FAR_OFF = 0.05
"""A share of the motion. An error above it is worth another rank, and else a warning."""


@dataclass(frozen=True, eq=False)
class Contender:
    model: Model
    measured: Measured | None
    unseen: bool
    """It was not fitted to the runs that were measured."""
    companion: Callable[[], tuple[Companion, Vector | float]]
    """Learns the richer model. The second value is its own mean error, or zero if unknown."""
    remedy: str
    """What would make it better."""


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
        chosen = replace(chosen, measured=measured, unseen=True) if measured else chosen
    if diagnosis is not None and oracle.steps_left:
        diagnosis.recheck(oracle)
    record = chosen.model.provenance
    if chosen.measured and chosen.unseen:
        runs = len(chosen.measured.errors)
        record = record | chosen.measured.record(problem.info.dt) | {"unseen_runs": runs}
    missing = chosen.measured and _missing(problem, chosen.measured)
    shortfall = f"{missing} {chosen.remedy}" if missing else None
    return replace(chosen.model, certificate=certificate, provenance=record, shortfall=shortfall)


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
