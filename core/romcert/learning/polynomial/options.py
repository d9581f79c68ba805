"""What can be said about a polynomial job before it runs: its defaults, faults and cost."""

from collections.abc import Iterator

import numpy as np

from romcert import limits
from romcert.arrays import finite
from romcert.errors import InvalidInput
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.job import Job
from romcert.learning.planning import Plan, Stage
from romcert.learning.polynomial import fits, margins, memory, recordings, terms
from romcert.learning.polynomial.calibration import SPOT_STEPS, fewest_runs
from romcert.learning.polynomial.markov import stated_families
from romcert.learning.polynomial.terms import Family
from romcert.model.parameters import variables_of
from romcert.signals import RandomFamily
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo

TYPICAL_RANK = 12


def completed(info: SolverInfo | None, spec: JobSpec) -> tuple[SolverInfo, JobSpec]:
    """Fill in what follows from the snapshots, and calibration runs from a declared family."""
    given, filled = spec.snapshots, dict[str, object]()
    if any(each.states.ndim != 2 or not each.states.size for each in given):
        raise InvalidInput("Each snapshot array needs one row for each step: (steps + 1, N).")
    if not spec.inputs and (signals := [each.inputs for each in given if each.inputs is not None]):
        filled["inputs"] = signals
    if given and not spec.inputs and not spec.horizon:
        filled["horizon"] = max(1, *(len(each.states) - 1 for each in given))
    if info is None:
        info = _imagined_solver(spec.model_copy(update=filled))
        filled["method"] = "snapshots"
    if given and spec.initial_state is None and filled.get("method", spec.method) == "snapshots":
        start = finite(given[0].states[0], "snapshots[0]")
        filled |= {"initial_state": start} if len(start) == info.state_size else {}
    elif len(spec.inputs) == 1 and isinstance(spec.inputs[0], RandomFamily):
        family = spec.inputs[0].model_copy(update={"count": fewest_runs(spec.coverage)})
        filled |= {} if "calibration" in spec.model_fields_set else {"calibration": [family]}
    return info, spec.model_copy(update=filled)


def _imagined_solver(spec: JobSpec) -> SolverInfo:
    if not spec.snapshots:
        raise InvalidInput("Give a solver, or `snapshots` to learn from.")
    if spec.method not in ("auto", "snapshots"):
        raise InvalidInput(f"The method {spec.method!r} needs a solver.")
    if spec.continuous and spec.dt is None:
        raise InvalidInput("A continuous model from snapshots needs their `dt`.")
    first = spec.inputs[0] if spec.inputs else np.empty((0, 0))
    inputs = first.shape[1] if isinstance(first, np.ndarray) and first.ndim == 2 else 1
    size = spec.snapshots[0].states.shape[1]
    limits.within(limits.STATE_SIZE, size, "The state size")
    limits.within(limits.INPUT_SIZE, inputs, "The number of inputs")
    return SolverInfo(name="snapshots", state_size=size, input_size=inputs, dt=spec.dt or 1.0)


def validate(job: Job) -> None:
    spec, lags = job.spec, memory.lags(job)
    for conflict in _conflicts(job):
        raise InvalidInput(conflict)
    if 0 < len(job.calibration) < (needed := fewest_runs(spec.coverage)):
        raise InvalidInput(
            f"A coverage of {spec.coverage:g} needs {needed} calibration runs or more; "
            f"there are {len(job.calibration)}."
        )
    _require_fresh_calibration(job)
    for trial in recordings.drawn(job, job.validation + job.calibration, job.rng("")):
        variables_of(job.parameters, trial.parameters)
    if spec.lift is not None:
        spec.lift.verify(
            [job.reference, *(t.initial_state[job.observed] for t in job.training[:20])]
        )
    if rank := _stated_rank(job):
        terms.require_few(stated_families(job) or terms.up_to(1), rank, job.info.input_size)
        delays = (rank + job.info.input_size) * max(lags, default=0)
        limits.within(limits.UNKNOWNS, delays, "The number of delay terms")
    if samples := spec.parameter_samples:
        limits.within(16, samples, "parameter_samples")
        nodes = terms.count([(samples - 1, 0)], len(job.varied) + 1, 0)
        limits.within(limits.SIGNALS, nodes, "The number of sampled parameter values")


def _conflicts(job: Job) -> Iterator[str]:
    spec, lags, stored = job.spec, memory.lags(job), recordings.stored(job)
    if spec.continuous and (any(lags) or spec.observed is not None or spec.theta):
        yield "A continuous model has no `lag`, `observed` or `theta`."
    if spec.derivative != "auto" and not spec.continuous:
        yield "`derivative` is for `continuous` models."
    if spec.derivative == "rhs" and not job.info.rhs:
        yield "The solver offers no right-hand side."
    if spec.memory_fit != "auto" and not lags:
        yield "`memory_fit` needs a `lag`."
    if spec.fill != "initial" and spec.observed is None:
        yield "`fill` needs `observed`."
    if spec.theta and spec.method in ("designed", "trajectory"):
        yield "`theta` needs a fit by least squares: leave out `method`."
    if spec.ridge and spec.method == "designed":
        yield "The designed method has no `ridge`."
    if spec.parameter_samples and not job.varied:
        yield "`parameter_samples` needs a parameter range."
    if spec.terms and not terms.count(terms.named(spec.terms), 1, job.info.input_size):
        yield "`terms` holds only inputs, and the solver has none."
    if spec.degree and spec.terms:
        yield "Give `degree` or `terms`, not both."
    if spec.norm is not None and spec.scale and not spec.lift:
        yield "Give `norm` or `scale`, not both."
    if spec.bases == "separate" and (spec.basis is not None or job.norm.places is not None):
        yield "Separate bases need a diagonal `norm`, and no `basis`."
    if spec.method == "snapshots":
        if not stored:
            yield "This `method` needs `snapshots`."
        if any(each.inputs is None for each in stored):
            yield (
                "A fit to `snapshots` needs the inputs and the parameter values of each. "
                "K inputs go with K + 1 states, of which the first is the initial one."
            )
        if spec.validation or spec.calibration or not memory.wanted(job, "joint"):
            yield "`validation`, `calibration` and this `memory_fit` need queries to a solver."


def plan(job: Job, diagnosis: Diagnosis) -> Plan:
    """The cost, given the degree that the checks saw. Probing may find fewer terms."""
    spec, inputs, lags = job.spec, job.info.input_size, memory.lags(job)
    rank = _stated_rank(job) or min(TYPICAL_RANK, job.size)
    polynomial = diagnosis.degree is not None and spec.lift is None
    families = stated_families(job) or terms.up_to(
        diagnosis.degree if polynomial and diagnosis.degree else 2
    )
    if _stated_rank(job):
        terms.require_few(
            stated_families(job) or {(min(2, diagnosis.degree or 2), 0)}, rank, inputs
        )
    method = spec.method if spec.method != "auto" else "designed" if polynomial else "jittered"
    recorded = [*([] if spec.snapshots else recordings.spread(job)), *job.validation]
    guessed = "" if _stated_rank(job) else f", if the rank is {rank}"
    stages = [
        Stage(
            "recording runs",
            sum(len(trial.inputs) for trial in recorded),
            f"{len(recorded)} run(s)",
        ),
        Stage(
            "sampling",
            _sampling(job, method, families, rank),
            f"up to {terms.count(families, rank, inputs):,} unknowns{guessed}",
        ),
    ]
    if any(lags):
        bursts = (rank + inputs + 1) * (
            1 + memory.BURSTS_PER_UNKNOWN * memory.wanted(job, "snapshots")
        )
        stages.append(Stage("sampling the memory", bursts * (max(lags) + 1)))
    if job.calibration:
        richer = companion_rank(families, rank, inputs, job.size)
        stages.append(
            Stage(
                "learning the companion", _sampling(job, method, families, richer), f"rank {richer}"
            )
        )
        runs, horizon = len(job.calibration), min(len(trial.inputs) for trial in job.calibration)
        checks = runs * min(SPOT_STEPS, horizon) + margins.TYPICAL_QUERIES
        stages.append(Stage("calibrating", runs * horizon + checks, f"{runs} runs, spot-checked"))
    return Plan(
        f"{method} re-projection", "statistical" if job.calibration else "none", tuple(stages)
    )


def companion_rank(families: set[Family], rank: int, inputs: int, available: int) -> int:
    """Twice the rank, unless the unknowns would grow beyond what is quick to fit."""
    allowed = min(limits.UNKNOWNS, max(4000, 1.5 * terms.count(families, rank, inputs)))
    ranks = range(min(2 * rank, available), rank, -1)
    return next((each for each in ranks if terms.count(families, each, inputs) <= allowed), rank)


def _sampling(job: Job, method: str, families: set[Family], rank: int) -> int:
    unknowns = terms.count(families, rank, job.info.input_size)
    along = sum(len(trial.inputs) for trial in job.training)
    once = {"designed": unknowns, "trajectory": along}.get(method, fits.OVERSAMPLING * unknowns)
    samples = job.spec.parameter_samples or (2 if method == "designed" else 4)
    return 20 + once * terms.count([(samples - 1, 0)], len(job.varied) + 1, 0)


def _stated_rank(job: Job) -> int | None:
    spec = job.spec
    whole_basis = spec.basis is not None and not spec.tolerance and not spec.energy
    return spec.rank or (spec.basis.shape[1] if whole_basis and spec.basis is not None else None)


def _require_fresh_calibration(job: Job) -> None:
    """Copies of one run, or of a training run, would claim a coverage that they do not show."""
    if job.varied:
        return
    seen = {(t.inputs.tobytes(), t.initial_state.tobytes()) for t in job.training + job.validation}
    for index, trial in enumerate(job.calibration):
        if (key := (trial.inputs.tobytes(), trial.initial_state.tobytes())) in seen:
            raise InvalidInput(f"Calibration run {index} repeats an earlier run. Each must be new.")
        seen.add(key)
