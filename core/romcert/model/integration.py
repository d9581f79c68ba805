"""Prediction in continuous time, with SciPy's integrators."""

import numpy as np
from scipy.integrate import solve_ivp

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged, InvalidInput
from romcert.model import kernels
from romcert.model.operators import Operators

EXPLICIT, STIFF = ("RK45", "RK23", "DOP853"), ("LSODA", "BDF", "Radau")
TOLERANCE = 1e-9


def integrate(
    operators: Operators, start: Vector, inputs: Matrix, dt: float, times: Vector, method: str
) -> Matrix:
    """z at `times`. Input k holds from k dt to (k + 1) dt, as it does in the solver."""
    if method not in EXPLICIT + STIFF:
        raise InvalidInput(f"There is no integrator {method!r}. Choose from {EXPLICIT + STIFF}.")
    dense, runs, n = operators.dense, operators.monomials.schedule.runs, operators.rank
    features = np.ones(dense.shape[1])

    def rate(_: float, z: Vector) -> Vector:
        features[1 : 1 + n] = z
        return kernels.evaluate(dense, runs, features)

    def slope(t: float, z: Vector) -> Matrix:
        rate(t, z)
        return kernels.jacobian(dense, runs, features)

    # An integrator must not step across a jump of the input.
    jumps = 1 + np.flatnonzero(np.diff(inputs, axis=0).any(axis=1))
    firsts = np.append(0, jumps[dt * jumps < times[-1]])
    reduced, z = np.tile(start, (len(times), 1)), start
    for first, end in zip(firsts, np.append(dt * firsts[1:], times[-1]), strict=True):
        if end <= dt * first:
            break
        features[1 + n : 1 + n + operators.input_size] = inputs[first]
        wanted = slice(*np.searchsorted(times, [dt * first, end], side="right"))
        size = max(np.abs(z).max(), dt * np.abs(rate(0, z)).max()) or 1.0
        options = {"rtol": TOLERANCE, "atol": TOLERANCE * size, "method": method}
        options |= {"jac": slope} if method in STIFF else {}
        stops = np.union1d(times[wanted], [end])
        solution = solve_ivp(rate, (dt * first, end), z, t_eval=stops, events=_overflow, **options)  # type: ignore[call-overload]
        if solution.status or not np.isfinite(solution.y).all():
            step = int(solution.t[-1] / dt) if len(solution.t) else first
            raise Diverged(f"The prediction diverged after step {step}, at time {step * dt:g}.")
        reduced[wanted], z = solution.y.T[np.searchsorted(stops, times[wanted])], solution.y[:, -1]
    return reduced


def _overflow(_: float, z: Vector) -> float:
    return float(1e100 - np.abs(z).max())


_overflow.terminal = True  # type: ignore[attr-defined]
