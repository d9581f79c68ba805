"""Test one prediction against the real solver: by a whole run, or by a few independent steps."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Indices, Matrix, Vector, as_signal, shaped
from romcert.errors import InvalidInput, SolverError
from romcert.files.reader import Reader
from romcert.journal import OnProgress
from romcert.learning.oracle import Oracle
from romcert.learning.resolving import resolve
from romcert.learning.spot_checks import spread_steps, statistical_defects
from romcert.learning.steady.audit import audit_steady
from romcert.learning.verdict import Audit
from romcert.linalg import lengths
from romcert.model import Model, Run
from romcert.model.case import Case
from romcert.model.certificates import LinearCertificate, StatisticalCertificate
from romcert.model.details import traced
from romcert.model.history import starts
from romcert.model.parameters import named
from romcert.model.steady import refuse_time
from romcert.model.surrogate import Surrogate
from romcert.scratch import band_rows
from romcert.signals import RandomFamily
from romcert.solver import Solver, info_of
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo

NUDGE = 1e-3
"""A share of the tested range: above the richer model's error, and below the tests' resolution."""


def run_audit(
    model: Model,
    solver: Solver,
    inputs: ArrayLike | None = None,
    *,
    sample: int | None = None,
    steps: int | None = None,
    initial_state: ArrayLike | None = None,
    parameters: Mapping[str, float] | None = None,
    seed: int | None = None,
    progress: OnProgress | None = None,
) -> Audit:
    """`romcert.verify`, for a solver whose calls are guarded already."""
    if not isinstance(model, Model):
        raise InvalidInput(f"A {type(model).__name__} is no model. Open files with `romcert.load`.")
    if sample is not None and not (isinstance(sample, int | np.integer) and sample >= 1):
        raise InvalidInput(f"sample is {sample!r}; give the number of steps to audit, such as 32.")
    rng, record = np.random.default_rng(seed), Reader(model.provenance, "provenance.")
    if model.system.steady:
        refuse_time(inputs=inputs, steps=steps, initial_state=initial_state)
        return audit_steady(model, solver, named(parameters), sample, rng, progress)
    signal = _fresh(model, record, steps, rng) if inputs is None else inputs
    signal = as_signal(signal, "inputs", model.input_size)[:steps]
    drawn = {each.name: each.value(rng.uniform(-1, 1)) for each in model.dynamics.parameters}
    values = drawn | dict(parameters or {})
    run = model.predict(signal, initial_state=initial_state, parameters=values)
    case = Case(model, starts(model, initial_state), values, signal, run.reduced)
    info = info_of(solver)
    oracle = Oracle(solver, resolve(info, _spec(model, info, case)), progress)
    # A model from step responses has no states that a solver could restart from.
    if sample is None or not (model.frame.restarts and info.restarts):
        return _by_a_run(oracle, model, run, values)
    return _by_steps(oracle, model, run, case, sample)


def _by_a_run(oracle: Oracle, model: Model, run: Run, values: dict[str, float]) -> Audit:
    experiment = replace(oracle.problem.training[0], parameters=values)
    oracle.planned = len(experiment.inputs)
    oracle.begin("running the solver")
    certificate = model.certificate
    norm = oracle.problem.norm if certificate.kind == "none" else certificate.norm(model)
    errors, measured, outputs, count = [], [], model.outputs, len(experiment.inputs) + 1
    closest, (spread, pieces) = [], traced(model, run.details, run.reduced, run.error_bound)
    details = np.concatenate([*pieces])
    with oracle.scratch(count) as scratch:
        (recorded,) = oracle.recorded([experiment], scratch, test=True)
        for steps in band_rows(count, model.state_size):
            errors.append(norm(missed := (states := recorded[steps]) - run.states(steps)))
            closest.append(_closest(np.abs(missed, out=missed), spread(details[steps])))
            if outputs is not None and outputs.weights is not None:
                measured.append(states[:, outputs.entries] @ outputs.weights.T)
    audit = Audit(certificate.kind, np.hstack(errors), run.error_bound, run.note)
    if run.error_bound is not None:
        entry_error, entry_bound = np.hstack(closest)
        audit = replace(audit, entry_error=entry_error, entry_bound=entry_bound)
    if not measured or run.outputs is None:
        return audit
    missed = np.abs(np.vstack(measured) - run.outputs)
    return replace(audit, output_error=missed, output_bound=run.output_bound)


def _closest(errors: Matrix, bounds: Matrix) -> Matrix:
    """At each step, the error and the bound of the entry that uses the most of its own."""
    with np.errstate(divide="ignore", over="ignore"):
        shares = np.divide(errors, bounds, out=np.zeros(errors.shape), where=errors > 0)
    places = np.arange(len(errors)), shares.argmax(axis=1)
    return np.array([errors[places], bounds[places]])


def _by_steps(oracle: Oracle, model: Model, run: Run, case: Case, sample: int) -> Audit:
    """Only steps that have a finite bound are audited."""
    certificate = model.certificate
    bounded = 0 if run.error_bound is None else int(np.isfinite(run.error_bound[1:]).sum())
    if not bounded:
        return Audit(certificate.kind, np.empty(0), None, run.note, np.empty(0, np.int64))
    steps = spread_steps(np.hstack([run.reduced[:bounded], case.inputs[:bounded]]), sample)
    oracle.planned = len(steps)
    oracle.begin("auditing steps")
    if isinstance(certificate, LinearCertificate):
        found, allowed = _linear_defects(oracle, certificate, case, steps)
        return Audit(certificate.kind, found, allowed, run.note, steps)
    if not isinstance(certificate, StatisticalCertificate) or certificate.allowed_defect is None:
        raise InvalidInput("This model has no record of its steps' defects. Leave out `sample`.")
    found = statistical_defects(oracle, case, steps, certificate.companion.norm)
    steps, found = steps[~np.isnan(found)], found[~np.isnan(found)]
    allowed = np.full(len(steps), certificate.allowed_defect)
    return Audit(certificate.kind, found, allowed, run.note, steps)


def _linear_defects(
    oracle: Oracle, certificate: LinearCertificate, case: Case, steps: Indices
) -> tuple[Vector, Vector]:
    """The defects of steps from the richer model's states, and what Theorem 1 charges for each.

    A file of format 1 holds only part of W. Of the rest of an answer, only the norm is compared.
    """
    model, start, inputs = case.model, case.start, case.inputs
    rich, frame, further = certificate.rich, model.frame, certificate.further_coordinates
    changes = inputs[: steps.max() + 1] - rich.base_input
    known = np.hstack([np.eye(len(further), model.rank), further])
    states = rich.operators.simulate(certificate.start(model, start)[0].coordinates, changes)
    before = states[steps] @ known @ known.T
    pairs = rich.operators.simulate(before, changes[steps, None])
    allowed = np.hstack(
        [rich.sources(pair, changes[k, None]) for k, pair in zip(steps, pairs, strict=True)]
    )
    constant, factor = certificate.rounding
    # Once for the state that is asked, and once for the state that is expected.
    allowed += 2 * (constant + factor * np.linalg.norm(pairs, axis=(1, 2)))

    found = []
    for rows in np.array_split(np.arange(len(steps)), -(-len(steps) // oracle.batch_rows)):
        asked = frame.reference + certificate.changes(model, before[rows])
        after = pairs[rows, 1]
        answers = _answers(oracle, model, certificate, asked, inputs[steps[rows]])
        missed = frame.metric(answers - frame.reference - certificate.changes(model, after))
        found.append(np.abs(missed - lengths(after - after @ known @ known.T)))
    return np.hstack(found), allowed


def _answers(
    oracle: Oracle, model: Surrogate, certificate: LinearCertificate, states: Matrix, inputs: Matrix
) -> Matrix:
    """A model's state may lie a hair beyond what the solver takes, such as just below zero.

    It is then moved towards the middle of the tested states, and the answer is moved back.
    """
    try:
        return oracle.step(states, inputs, test=True)
    except SolverError:
        if certificate.tested is None or certificate.tested.state_range is None:
            raise
    middle = model.frame.reference + certificate.tested.state_range.mean(axis=0)
    moved = np.vstack([middle, states + NUDGE * (middle - states)])
    given = np.vstack([inputs[0], inputs + NUDGE * (inputs[0] - inputs)])
    answers = oracle.step(moved, given, test=True)
    return np.asarray((answers[1:] - NUDGE * answers[0]) / (1 - NUDGE))


def _fresh(model: Model, record: Reader, steps: int | None, rng: np.random.Generator) -> Matrix:
    if isinstance(model.certificate, StatisticalCertificate) and model.input_size:
        raise InvalidInput(
            "A statistical bound covers only inputs like its calibration runs. Give such a signal "
            "as `inputs`, or with --inputs."
        )
    low, high = record.array("input_range", 2, model.input_size)
    steps = steps or record.count("horizon", 1, limits.HORIZON)
    # Up to ten periods in a run: slow waves drive the state far, and the noise stirs fast modes.
    family = RandomFamily(max_frequency=10.0, waves=2)
    (waves,) = family.sample(steps, model.input_size, 1 / steps, rng)
    shares = 0.8 * waves + 0.2 * rng.uniform(-1, 1, waves.shape)
    return np.asarray((low + high) / 2 + (high - low) / 2 * shares)


def _spec(model: Model, info: SolverInfo, case: Case) -> JobSpec:
    """The job whose one training run is this case."""
    observed = model.provenance.get("observed")
    visible = info.state_size if observed is None else len(observed)
    ours, theirs = (model.state_size, model.input_size), (visible, info.input_size)
    if ours != theirs or not np.isclose(model.dt, info.dt, rtol=1e-9, atol=0):
        raise InvalidInput(
            f"The model has {ours[0]} states, {ours[1]} inputs and dt = {model.dt:g}, but the "
            f"solver has {theirs[0]}, {theirs[1]} and {info.dt:g}. It is another solver."
        )
    options = {"inputs": [case.inputs], "parameters": case.parameters, "observed": observed}
    whole = case.start
    if observed is not None:
        hidden = shaped(model.provenance.get("whole_start"), "whole_start", info.state_size).copy()
        hidden[Reader(model.provenance).indices("observed", visible, high=len(hidden) - 1)] = whole
        whole = hidden
    return JobSpec.of(options | ({"initial_state": whole} if info.restarts else {}))
