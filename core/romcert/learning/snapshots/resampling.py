"""Stored runs in steps of dt, with one input for each step."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

from romcert import limits
from romcert.arrays import Matrix, Vector, finite
from romcert.errors import InvalidInput
from romcert.series import even_step
from romcert.spec.values import Trajectory


class Resampled(Trajectory):
    original: Trajectory
    """At its own times, where its derivatives are exact."""


def in_steps(run: Trajectory, name: str, dt: float) -> Trajectory:
    """Of as many inputs as states, the last leads to no state."""
    inputs, steps = run.inputs, len(run.states) - 1
    if inputs is not None and (not inputs.ndim or len(inputs) not in (steps, steps + 1)):
        raise InvalidInput(
            f"{name} has {steps + 1} states, so it needs {steps} inputs, or as many as states."
        )
    if run.times is None or (even_step(run.times) and not run.mismatch(dt)):
        return run if inputs is None else run.model_copy(update={"inputs": inputs[:steps]})
    times, states = run.times - run.times[0], finite(run.states, name)
    count = int(times[-1] / dt * (1 + 1e-9)) + 1  # the last time may lie on a step
    limits.within(limits.ARRAY_BYTES, 8 * count * states.shape[1], f"{name}, resampled, in bytes,")
    grid = dt * np.arange(count, dtype=np.float64)
    if run.derivatives is None:
        resampled = make_interp_spline(times, states, k=min(3, steps))(grid)
    else:
        resampled = CubicHermiteSpline(times, states, finite(run.derivatives, name))(grid)
    return Resampled.model_construct(
        states=resampled,
        inputs=None if inputs is None else _inputs(inputs.reshape(len(inputs), -1), times, grid),
        parameters=run.parameters,
        time_axis=run.time_axis,
        original=run,
    )


def _inputs(inputs: Matrix, times: Vector, grid: Vector) -> Matrix:
    """Samples are interpolated. Inputs that were held are averaged over each new step."""
    if len(inputs) == len(times):
        return np.asarray(make_interp_spline(times, inputs, k=1)(grid[:-1]), np.float64)
    sums = np.pad(np.cumsum(inputs * np.diff(times)[:, None], axis=0), [(1, 0), (0, 0)])
    integrals = make_interp_spline(times, sums, k=1)(grid)
    return np.asarray(np.diff(integrals, axis=0) / np.diff(grid)[:, None], np.float64)
