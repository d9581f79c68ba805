"""From the arguments of `Model.predict` to a `Run`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Floats, Vector, as_signal, finite, real, shaped
from romcert.errors import InvalidInput
from romcert.model.case import Case
from romcert.model.run import Run

if TYPE_CHECKING:
    from romcert.model.model import Model


def predict(
    model: "Model",
    inputs: ArrayLike,
    initial_state: ArrayLike | None,
    parameters: Mapping[str, ArrayLike],
    bound: bool,
    times: ArrayLike | None,
    method: str,
) -> Run:
    signals = _signals(inputs, model.input_size)
    batch = signals.shape[:-2]
    moments = _times(model, signals.shape[-2], times)
    size = (model.state_size,)
    if initial_state is not None and not real(initial_state, "initial_state").ndim:
        initial_state = np.full(size, initial_state)
    states = (
        None if initial_state is None else _per_run(initial_state, "initial_state", batch, size)
    )
    values = {name: _per_run(value, name, batch, ()) for name, value in parameters.items()}

    def case(run: tuple[int, ...], known: Floats | None = None) -> Case:
        state = states if states is None or states.ndim == 1 else states[run]
        own = {name: float(value[run] if value.ndim else value) for name, value in values.items()}
        return Case(model, signals[run], state, own, moments, method, known)

    runs = [(index,) for index in range(len(signals))] if batch else [()]
    if model.operators.continuous or any(value.ndim for value in values.values()):
        reduced = _stacked([case(run).reduced for run in runs], batch)
    else:
        fixed = model.operators.at({name: float(value) for name, value in values.items()})
        reduced = fixed.simulate(model.start(states), signals)
    outputs = None if model.outputs is None else model.outputs(model.frame, reduced)
    if not bound:
        return Run(model, moments, reduced, outputs)

    found = [b for run in runs if (b := model.certificate.bounds(case(run, reduced[run])))]
    if not found:
        return Run(model, moments, reduced, outputs, note=model.certificate.promise)
    notes = (f"Run {i}: " * len(batch) + b.note for i, b in enumerate(found) if b.note)
    on_state = _stacked([each.state for each in found], batch)
    on_outputs = [each.outputs for each in found if each.outputs is not None]
    on_each = _stacked(on_outputs, batch) if on_outputs else None
    return Run(model, moments, reduced, outputs, on_state, on_each, next(notes, None))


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


def _times(model: "Model", steps: int, times: ArrayLike | None) -> Vector:
    if times is None:
        return model.dt * np.arange(steps + 1.0)
    if not model.operators.continuous:
        raise InvalidInput("Only a continuous model takes `times`; this one steps by dt.")
    moments, end = shaped(times, "times", "times"), steps * model.dt
    if not len(moments) or moments[0] < 0 or (np.diff(moments) < 0).any():
        raise InvalidInput("times must ascend, from 0 or later.")
    if moments[-1] > end * (1 + 1e-12):
        raise InvalidInput(f"times reach {moments[-1]:g}, but the inputs end at {end:g}.")
    return moments


def _per_run(value: ArrayLike, name: str, batch: tuple[int, ...], shape: tuple[int, ...]) -> Floats:
    """One value for all runs, or one for each."""
    array = finite(value, name)
    return shaped(array, name, *(batch if array.ndim > len(shape) else ()), *shape)


def _stacked(arrays: list[Floats], batch: tuple[int, ...]) -> Floats:
    return np.stack(arrays) if batch else arrays[0]
