"""Prediction in continuous time. Input k holds from k dt to (k + 1) dt, as in the solver."""

from functools import cache
from typing import Any

import numpy as np
import scipy.integrate

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.errors import Diverged, InvalidInput
from romcert.model.dynamics import kernels, newton, runge_kutta
from romcert.model.dynamics.base import loop_array
from romcert.model.dynamics.batches import in_parts
from romcert.model.dynamics.caching import bare
from romcert.model.dynamics.kernels import BLOCK, Polynomial
from romcert.model.dynamics.lanes import WIDTH
from romcert.model.dynamics.runge_kutta import SPARE, STAGES, TOLERANCE
from romcert.model.dynamics.stepping import allocated
from romcert.model.dynamics.vectors import aligned_zeros, region_size

EXPLICIT, STIFF = ("RK45", "RK23", "DOP853"), ("LSODA", "BDF", "Radau")
METHODS = ("auto", *EXPLICIT, *STIFF)


class Integrator:
    """For the rate with these `dense` coefficients, whose features `runs` multiply out."""

    def __init__(self, dense: Matrix, runs: Indices) -> None:
        self._dense, self._runs, self._size = dense, runs, region_size(dense.shape[1])
        self._polynomial = bare(Polynomial.of(dense, runs, 0))
        self._height = len(self._polynomial[0])

    def at(self, times: Vector, start: Floats, inputs: Floats, dt: float, method: str) -> Floats:
        """z at `times`, for one run or a batch. Any `method` but "auto" is one of SciPy's."""
        if method not in METHODS:
            raise InvalidInput(f"There is no integrator {method!r}. Choose from {METHODS}.")
        reduced = allocated(*inputs.shape[:-2], len(times), len(self._dense))
        reduced[..., 0, :], inputs = start, loop_array(inputs)
        if inputs.ndim == 2:
            self._fill(times, dt, method, inputs[None], reduced[None])
            return reduced

        def fill(part: slice) -> bool:
            own, found = inputs[part], reduced[part]
            # A block costs the same however few runs it holds, so a few go one by one.
            size = BLOCK if len(own) >= BLOCK // 2 else 1
            for first in range(0, len(own), size):
                self._fill(
                    times, dt, method, own[first : first + size], found[first : first + size]
                )
            return True

        in_parts(fill, len(inputs), inputs.shape[-2] * STAGES * self._dense.size)
        return reduced

    def _fill(self, times: Vector, dt: float, method: str, inputs: Floats, block: Floats) -> None:
        """From the start in the first row of each run."""
        starts, width = block[:, 0].copy(), 1 if len(block) == 1 else BLOCK
        height = self._height * width + -self._height * width % WIDTH
        given = self._polynomial, _tableau(), float(dt), loop_array(times)
        scratch = aligned_zeros(self._size * width), aligned_zeros(STAGES + SPARE, height)
        if method != "auto" or not runge_kutta.integrate(*given, *scratch, inputs, block):
            name = "LSODA" if method == "auto" else method
            for run, first, signal in zip(block, starts, inputs, strict=True):
                run[:] = self._by_scipy(times, first, signal, dt, name)

    @np.errstate(all="ignore")
    def _by_scipy(
        self, times: Vector, start: Vector, inputs: Matrix, dt: float, method: str
    ) -> Matrix:
        n, features = len(start), np.ones(self._size)

        def rate(_: float, z: Vector) -> Vector:
            features[1 : 1 + n] = z
            kernels.value(self._polynomial, features, out := np.empty(self._height))
            return out[:n]

        def slope(t: float, z: Vector) -> Matrix:
            rate(t, z)
            return newton.jacobian(self._dense, self._runs, features)

        # An integrator must not step across a jump of the input.
        jumps = 1 + np.flatnonzero(np.diff(inputs, axis=0).any(axis=1))
        firsts = np.append(0, jumps[dt * jumps < times[-1]]) if times[-1] else jumps[:0]
        reduced, z = np.tile(start, (len(times), 1)), start
        done = int(np.searchsorted(times, 0, "right"))
        options: dict[str, Any] = {"jac": slope} if method in STIFF else {}
        for first, end in zip(firsts, np.append(dt * firsts[1:], times[-1]), strict=False):
            features[1 + n : 1 + n + inputs.shape[1]] = inputs[first]
            # A stiff entry moves far less in a step than its rate suggests.
            reach = np.abs(rate(0, z)) / (1 / dt + np.abs(slope(0, z)).sum(axis=1))
            size = max(np.abs(z).max(), reach.max()) or 1.0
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
                    reduced[done:reached] = (
                        stepper.y if at_end else stepper.dense_output()(wanted).T
                    )
                    done = reached
            z = stepper.y
        return reduced


@cache
def _tableau() -> Matrix:
    method: Any = scipy.integrate.DOP853
    return np.vstack([method.A, method.B, method.E5[:STAGES], method.E3[:STAGES]])
