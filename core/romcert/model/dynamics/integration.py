"""Prediction in continuous time, with SciPy's integrators."""

from typing import Any

import numpy as np
import scipy.integrate

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import Diverged, InvalidInput
from romcert.model.dynamics import kernels

EXPLICIT, STIFF = ("RK45", "RK23", "DOP853"), ("LSODA", "BDF", "Radau")
TOLERANCE = 1e-9
"""Far below the error of any reduced model, and still within reach of every integrator."""


@np.errstate(all="ignore")
def integrate(
    dense: Matrix,
    runs: Indices,
    start: Vector,
    inputs: Matrix,
    dt: float,
    times: Vector,
    method: str,
) -> Matrix:
    """z at `times`. Input k holds from k dt to (k + 1) dt, as it does in the solver."""
    if method not in EXPLICIT + STIFF:
        raise InvalidInput(f"There is no integrator {method!r}. Choose from {EXPLICIT + STIFF}.")
    n, features = len(dense), np.ones(dense.shape[1] + kernels.SHORT)

    def rate(_: float, z: Vector) -> Vector:
        features[1 : 1 + n] = z
        return kernels.evaluate(dense, runs, features)

    def slope(t: float, z: Vector) -> Matrix:
        rate(t, z)
        return kernels.jacobian(dense, runs, features)

    # An integrator must not step across a jump of the input.
    jumps = 1 + np.flatnonzero(np.diff(inputs, axis=0).any(axis=1))
    firsts = np.append(0, jumps[dt * jumps < times[-1]]) if times[-1] else jumps[:0]
    reduced, z = np.tile(start, (len(times), 1)), start
    done = int(np.searchsorted(times, 0, "right"))
    options: dict[str, Any] = {"jac": slope} if method in STIFF else {}
    for first, end in zip(firsts, np.append(dt * firsts[1:], times[-1]), strict=False):
        features[1 + n : 1 + n + inputs.shape[1]] = inputs[first]
        size = max(np.abs(z).max(), dt * np.abs(rate(0, z)).max()) or 1.0
        stepper = getattr(scipy.integrate, method)(
            rate, dt * first, z, end, rtol=TOLERANCE, atol=TOLERANCE * size, **options
        )
        while stepper.status == "running":
            before = stepper.t
            if stepper.step() or stepper.t <= before or not np.abs(stepper.y).max() < 1e100:
                step = int(before / dt) + 1
                raise Diverged(f"The prediction diverged in step {step}, at time {before:g}.")
            if (reached := int(np.searchsorted(times, stepper.t, "right"))) > done:
                wanted = times[done:reached]
                at_end = len(wanted) == 1 and wanted[0] == stepper.t
                reduced[done:reached] = stepper.y if at_end else stepper.dense_output()(wanted).T
                done = reached
        z = stepper.y
    return reduced
