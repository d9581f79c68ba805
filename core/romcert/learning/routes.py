"""Send a job down the route that its solver and its options call for."""

from dataclasses import replace

import numpy as np

from romcert.errors import InvalidInput
from romcert.journal import Journal, OnProgress
from romcert.learning import affine, polynomial, provenance
from romcert.learning.diagnosis import Diagnosis, diagnose, not_affine
from romcert.learning.findings import Report
from romcert.learning.job import Job, resolve
from romcert.learning.oracle import Oracle
from romcert.learning.planning import Plan, Stage
from romcert.model import Model
from romcert.model.certificates import Assumption
from romcert.solver import Solver, info_of
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo


def validate_job(
    info: SolverInfo | None,
    spec: JobSpec,
    *,
    checking: bool = False,
    journal: Journal | None = None,
) -> Job:
    """Refuse, without a query, a job that cannot work. A check needs no signals."""
    if info is None and checking:
        raise InvalidInput("A check needs a solver.")
    info, spec = polynomial.completed(info, spec)
    job = resolve(info, _for_checking(info, spec) if checking else spec, journal)
    if not checking:
        polynomial.validate(job)
        if (obstacle := _obstacle(job)) and (spec.growth or spec.affine):
            raise InvalidInput(f"`growth` and `affine` do not combine with {obstacle}.")
    return job


def run_check(
    solver: Solver,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Report:
    job = validate_job(info_of(solver), spec, checking=True, journal=journal)
    return diagnose(Oracle(solver, job, progress, journal)).report


def run_plan(
    solver: Solver | None,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Plan:
    job = validate_job(None if solver is None else info_of(solver), spec, journal=journal)
    if solver is None or job.spec.method == "snapshots":
        return Plan("operator inference from stored snapshots", "none", ())
    return _plan(job, _diagnose(Oracle(solver, job, progress, journal)))


def run_job(
    solver: Solver | None,
    spec: JobSpec,
    *,
    progress: OnProgress | None = None,
    journal: Journal | None = None,
) -> Model:
    job = validate_job(None if solver is None else info_of(solver), spec, journal=journal)
    if solver is None or job.spec.method == "snapshots":
        return _signed(polynomial.learn_from_snapshots(job), job, None, {})
    oracle = Oracle(solver, job, progress, journal)
    diagnosis = _diagnose(oracle)
    if _is_affine(job, diagnosis):
        oracle.planned = _plan(job, diagnosis).steps
        try:
            return _signed(affine.learn(oracle, diagnosis), job, diagnosis.report, oracle.spent)
        except affine.NotAffine as bend:
            diagnosis.recheck(oracle)
            finding = not_affine(str(bend))
            report = diagnosis.report.replacing(finding)
            diagnosis = replace(diagnosis, report=report, degree=None, not_affine=finding.detail)
            _require_promises(job, diagnosis)
    oracle.planned = oracle.steps + _plan(job, diagnosis).steps - diagnosis.report.steps
    model = polynomial.learn(oracle, diagnosis)
    if diagnosis.not_affine and model.certificate.kind == "none":
        refuted = Assumption("A bound for every input needs a linear solver.", diagnosis.not_affine)
        model = replace(model, certificate=replace(model.certificate, assumptions=(refuted,)))
    return _signed(model, job, diagnosis.report, oracle.spent)


def _diagnose(oracle: Oracle) -> Diagnosis:
    diagnosis = diagnose(oracle)
    diagnosis.report.require_fit()
    _require_promises(oracle.job, diagnosis)
    _require_motion(oracle.job, diagnosis)
    return diagnosis


def _require_motion(job: Job, diagnosis: Diagnosis) -> None:
    """Without it, nothing tells which rank is enough."""
    spec, start = job.spec, job.training[0].initial_state
    if spec.rank or spec.snapshots or spec.basis is not None or diagnosis.response.changes[0].any():
        return
    if not any(each.inputs.any() or (each.initial_state != start).any() for each in job.training):
        raise InvalidInput(
            "The training inputs are all zero, and the solver stays at its initial state. Give "
            "signals that move it. The `start` of a declared step is a time, not a step number."
        )


def _require_promises(job: Job, diagnosis: Diagnosis) -> None:
    if diagnosis.not_affine and (job.spec.affine or job.spec.growth):
        option = "affine" if job.spec.affine else "growth"
        raise InvalidInput(f"`{option}` is only for affine solvers. {diagnosis.not_affine}")


def _plan(job: Job, diagnosis: Diagnosis) -> Plan:
    checks = Stage("checking the solver", diagnosis.report.steps)
    if not _is_affine(job, diagnosis):
        plan = polynomial.plan(job, diagnosis)
        return replace(plan, stages=(checks, *plan.stages), report=diagnosis.report)
    kind = "deterministic" if job.spec.growth else "probabilistic"
    return Plan(
        "re-projection in a Krylov space", kind, (checks, *affine.stages(job)), diagnosis.report
    )


def _is_affine(job: Job, diagnosis: Diagnosis) -> bool:
    return not diagnosis.not_affine and not _obstacle(job)


def _obstacle(job: Job) -> str | None:
    """An option that rules out the certificate for affine solvers."""
    spec = job.spec
    obstacles = {
        "a parameter range": job.varied,
        "`observed`": spec.observed is not None,
        "`lag`": spec.lag,
        "`lift`": spec.lift,
        "`continuous`": spec.continuous,
        "`method`": spec.method != "auto",
        "`theta` or `ridge`": spec.theta or spec.ridge,
        "`centre` or `scale`": spec.centre or spec.scale or spec.bases == "separate",
        "a `degree` above 1": (spec.degree or 1) > 1,
        "`terms`": spec.terms,
    }
    return next((name for name, present in obstacles.items() if present), None)


def _for_checking(info: SolverInfo, spec: JobSpec) -> JobSpec:
    """With inputs in [−1, 1] and parameters mid-range, unless the spec says more."""
    middles = {name: (low + high) / 2 for name, (low, high) in info.parameters.items()}
    filled: dict[str, object] = {"parameters": middles | spec.parameters}
    if not spec.inputs:
        stated = spec.input_range
        filled |= {"horizon": spec.horizon or 100}
        filled |= {"input_range": np.array([-1.0, 1.0]) if stated is None else stated}
    return spec.model_copy(update=filled)


def _signed(model: Model, job: Job, report: Report | None, spent: dict[str, int]) -> Model:
    return replace(model, provenance=provenance.common(job, report, spent) | model.provenance)
