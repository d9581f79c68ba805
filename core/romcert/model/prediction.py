"""From the arguments of `Model.predict` to a `Run`."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector, as_signal, finite, real, shaped
from romcert.errors import InvalidInput
from romcert.model.case import Case
from romcert.model.certificates import Certificate, Uncertified
from romcert.model.certificates.batch import Batch
from romcert.model.details import Arguments, Details
from romcert.model.dynamics.base import loop_array
from romcert.model.history import History, Start, start_of, starts
from romcert.model.run import Run
from romcert.model.surrogate import Surrogate

AT_REST = " It took the initial state as one of rest. If it is not, give a `history`."


def predict(
    model: Surrogate,
    certificate: Certificate | None,
    inputs: ArrayLike,
    initial_state: ArrayLike | None,
    history: History | None,
    parameters: Mapping[str, ArrayLike],
    times: ArrayLike | None,
    method: str,
) -> Run:
    """Without a `certificate`, no bound is computed."""
    signals = _signals(inputs, model.input_size)
    batch = signals.shape[:-2]
    moments = _times(model, signals.shape[-2], times)
    followed = None if history is None else start_of(model, initial_state, history)
    states = followed.state if followed else starts(model, initial_state, batch)
    values = {name: _per_run(value, name, batch) for name, value in parameters.items()}
    given = Arguments(signals, states, values)
    reduced = _coordinates(model, given, followed, moments, method)
    predicted = model, moments, reduced, model.observe(reduced)
    if certificate is None:
        return Run(*predicted)
    if isinstance(certificate, Uncertified):
        guessed = (
            model.past is not None and history is None and (states != model.initial_state).any()
        )
        return Run(*predicted, note=certificate.promise + AT_REST * bool(guessed))

    def bounded(run: tuple[int, ...]) -> tuple[Matrix, str | None]:
        if times is None:
            return _bounds(certificate, Case(model, *given[run], reduced[run]), followed)
        case = Case.of(model, *given[run])
        return _bounds_between(certificate, case, reduced[run], moments, method)

    if batch:
        bounds, note = np.empty((*reduced.shape[:-1], 1 + len(model.system.outputs))), None
        doubted = np.ones(batch, bool)
        if times is None and model.past is None and (followed is None or followed.past is None):
            doubted = certificate.batch(model, Batch(states, values, signals, reduced, bounds))
        for run in np.flatnonzero(doubted).tolist():
            bounds[run], own = bounded((run,))
            note = note or (own and f"Run {run}: {own}")
    else:
        bounds, note = bounded(())
    on_outputs = None if model.outputs is None else bounds[..., 1:]
    details = Details(certificate, given.kept(model))
    return Run(*predicted, bounds[..., 0], on_outputs, note, details)


def _coordinates(
    model: Surrogate, given: Arguments, followed: Start | None, times: Vector, method: str
) -> Floats:
    dynamics, inputs, values = model.dynamics, given.inputs, given.parameters
    own_pasts = model.past is not None and given.starts.ndim > 1
    if own_pasts or (dynamics.continuous and any(each.ndim for each in values.values())):
        runs = (_only(given, run) for run in range(len(inputs)))
        return np.stack([_coordinates(model, each, followed, times, method) for each in runs])
    first = model.start(given.starts)
    if dynamics.continuous:
        fixed = dynamics.at({name: float(each) for name, each in values.items()})
        return fixed.between_steps(first, inputs, model.dt, times, method)
    past = None if model.past is None else Start.at(model, given.starts).past
    return dynamics.run(values, first, inputs, model.dt, followed.past if followed else past)


def _only(given: Arguments, run: int) -> Arguments:
    start, values, inputs = given[(run,)]
    return Arguments(inputs, start, {name: np.array(each) for name, each in values.items()})


def _bounds(
    certificate: Certificate, case: Case, start: Start | None = None
) -> tuple[Matrix, str | None]:
    tracker = (start or Start.at(case.model, case.start)).tracker(
        case.model, certificate, case.parameters
    )
    assert tracker is not None
    return tracker.advance(case.inputs, case.reduced), tracker.note


def _bounds_between(
    certificate: Certificate, case: Case, reduced: Matrix, times: Vector, method: str
) -> tuple[Matrix, str | None]:
    """A time has a finite bound if the step that it leads to has one."""
    stepwise, note = _bounds(certificate, case)
    # A time that lies on a step, up to round-off, belongs to that step.
    bounds = stepwise[np.ceil(times / case.model.dt - 1e-9).astype(int).clip(0, len(case.inputs))]
    if inside := int(np.isfinite(bounds[:, 0]).sum()):
        bounds[:inside] = certificate.between_steps(case, times[:inside], reduced[:inside], method)
    return bounds, note if inside < len(times) else None


def _signals(inputs: ArrayLike, input_size: int) -> Floats:
    if isinstance(inputs, int) and not input_size:
        if inputs < 0:
            raise InvalidInput(f"The number of steps is {inputs}; it cannot be negative.")
        limits.within(limits.HORIZON, inputs, "The number of steps")
        return np.empty((inputs, 0))
    signals = real(inputs, "inputs")
    if signals.shape[1:] == (input_size,):
        finite(signals, "inputs")
    elif signals.ndim == 3:
        signals = shaped(signals, "inputs", "batch", "steps", input_size)
        limits.within(limits.BATCH, len(signals), "The number of runs")
        if not len(signals):
            raise InvalidInput("inputs is a batch of no runs.")
    else:
        signals = as_signal(signals, "inputs", input_size)
    limits.within(limits.HORIZON, signals.shape[-2], "The number of steps")
    return loop_array(signals)


def _times(model: Surrogate, steps: int, times: ArrayLike | None) -> Vector:
    if times is None:
        return np.arange(steps + 1.0) * model.dt
    if not model.dynamics.continuous:
        raise InvalidInput("Only a continuous model takes `times`; this one steps by dt.")
    moments, end = shaped(times, "times", "times"), steps * model.dt
    if not len(moments) or moments[0] < 0 or (np.diff(moments) < 0).any():
        raise InvalidInput("times must ascend, from 0 or later.")
    # The caller's own product of steps and dt may round upwards.
    if moments[-1] > end * (1 + 1e-12):
        raise InvalidInput(f"times reach {moments[-1]:g}, but the inputs end at {end:g}.")
    return moments


def _per_run(value: ArrayLike, name: str, batch: tuple[int, ...]) -> Floats:
    """One value for all runs, or one for each."""
    if isinstance(value, float) and math.isfinite(value):
        return np.array(value)
    array = finite(value, name)
    return shaped(array, name, *(batch if array.ndim else ()))
