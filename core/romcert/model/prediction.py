"""From the arguments of `Model.predict` to a `Run`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector, as_signal, finite, real, shaped
from romcert.errors import InvalidInput
from romcert.model.case import Case
from romcert.model.certificates import Certificate, Uncertified
from romcert.model.details import Arguments, Details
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
    remembers = model.past is not None or (followed is not None and followed.past is not None)
    values = {name: _per_run(value, name, batch, ()) for name, value in parameters.items()}
    given = Arguments(signals, states, values)

    def solved(start: Vector, own: dict[str, float], signal: Matrix) -> Floats:
        fixed, first = model.dynamics.at(own), model.start(start)
        if fixed.continuous:
            return fixed.between_steps(first, signal, model.dt, moments, method)
        return fixed.advance(first, signal, model.dt, (followed or Start.at(model, start)).past)

    runs: list[tuple[int, ...]] = [*np.ndindex(batch)]
    varied = any(value.ndim for value in values.values())
    if together := not (remembers or varied):
        reduced = solved(states, given[runs[0]][1], signals)
    else:
        reduced = _stacked([solved(*given[run]) for run in runs], batch)
    predicted = model, moments, reduced, model.observe(reduced)
    if certificate is None or isinstance(certificate, Uncertified):
        guessed = (
            model.past is not None and history is None and (states != model.initial_state).any()
        )
        note = certificate.promise + AT_REST * bool(guessed) if certificate else None
        return Run(*predicted, note=note)

    def bounded(run: tuple[int, ...]) -> tuple[Matrix, str | None]:
        if times is None:
            return _bounds(certificate, Case(model, *given[run], reduced[run]), followed)
        case = Case.of(model, *given[run])
        return _bounds_between(certificate, case, reduced[run], moments, method)

    if batch:
        bounds, left = np.empty((*reduced.shape[:-1], 1 + len(model.system.outputs))), runs
        if together and states.ndim == 1:
            tracker = certificate.tracker(model, *given[runs[0]][:2])
            assert tracker is not None
            bounds, doubted = tracker.batch(signals, reduced)
            left = [runs[index] for index in doubted]
        note = None
        for run in left:
            bounds[run], own = bounded(run)
            note = note or (own and f"Run {run[0]}: {own}")
    else:
        bounds, note = bounded(())
    on_outputs = None if model.outputs is None else bounds[..., 1:]
    details = Details(certificate, given.kept(model))
    return Run(*predicted, bounds[..., 0], on_outputs, note, details)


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
    if signals.ndim == 3:
        signals = shaped(signals, "inputs", "batch", "steps", input_size)
        limits.within(limits.BATCH, len(signals), "The number of runs")
        if not len(signals):
            raise InvalidInput("inputs is a batch of no runs.")
    else:
        signals = as_signal(signals, "inputs", input_size)
    limits.within(limits.HORIZON, signals.shape[-2], "The number of steps")
    return signals


def _times(model: Surrogate, steps: int, times: ArrayLike | None) -> Vector:
    if times is None:
        return model.dt * np.arange(steps + 1.0)
    if not model.dynamics.continuous:
        raise InvalidInput("Only a continuous model takes `times`; this one steps by dt.")
    moments, end = shaped(times, "times", "times"), steps * model.dt
    if not len(moments) or moments[0] < 0 or (np.diff(moments) < 0).any():
        raise InvalidInput("times must ascend, from 0 or later.")
    # The caller's own product of steps and dt may round upwards.
    if moments[-1] > end * (1 + 1e-12):
        raise InvalidInput(f"times reach {moments[-1]:g}, but the inputs end at {end:g}.")
    return moments


def _per_run(value: ArrayLike, name: str, batch: tuple[int, ...], shape: tuple[int, ...]) -> Floats:
    """One value for all runs, or one for each."""
    array = finite(value, name)
    return shaped(array, name, *(batch if array.ndim > len(shape) else ()), *shape)


def _stacked(arrays: list[Floats], batch: tuple[int, ...]) -> Floats:
    return np.stack(arrays) if batch else arrays[0]
