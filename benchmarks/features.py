"""Ordinary solvers that are a linear network but for one feature, at a random place."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numba
import numpy as np

from benchmarks.networks import log_uniform

SWEEPS = 500
"""Iterative solves give up here, as real ones do: round-off can keep a tolerance out of reach."""


@dataclass(frozen=True, eq=False)
class Feature:
    """A solver's step, and what a tester who knows its secret would aim at."""

    step: Callable
    gauge: np.ndarray
    """The feature acts on `gauge @ (x - start)`, if it depends on the state."""
    level: float | None = None
    """A reading of the gauge at which it acts."""
    band: tuple[int, float] | None = None
    """An input, and a value of it at which the feature acts."""
    clock: str | None = None
    """Whether time is the last "input" or the last entry of the "state"."""
    rollout: Callable | None = None
    """Whole runs, if they are not the steps one after another."""
    batched: bool = False


def control(net, rng):
    return Feature(net.step, _place(net, rng)[0], batched=True)


def _place(net, rng, beyond=False, difference=False):
    """A gauge that inputs move, a level within its reach or `beyond` it, and that reach."""
    gauges = np.eye(net.size)
    if difference:
        gauges -= np.roll(gauges, rng.integers(1, net.size), axis=1)
    gauges = np.vstack([gauges, -gauges])
    low, high = net.input_range
    # A scope may be wider than the range, and `beyond` has to lie outside that too.
    margin = beyond * (high - low) / 2
    reach = net.reach(gauges, (low - margin, high + margin))
    # Nobody puts a thermostat on a node that hardly moves.
    chosen = rng.choice(np.flatnonzero(reach >= 0.03 * reach.max()))
    share = log_uniform(rng, 1.02, 4) if beyond else rng.uniform(0.03, 0.99)
    return gauges[chosen], share * reach[chosen], reach[chosen]


def _melting_range(net, rng, beyond):
    """The gauge and level of a band, its node, its two ends, and the capacity that it adds."""
    gauge, level, reach = _place(net, rng, beyond)
    width, node = min(level, reach * log_uniform(rng, 0.01, 0.3)), np.abs(gauge).argmax()
    ends = np.sort(net.start[node] + gauge[node] * (level + np.array([0, width])))
    return gauge, level + width / 2, node, ends, log_uniform(rng, 2, 100)


def apparent_capacity(net, rng, beyond=False):
    gauge, level, node, (solid, liquid), latent = _melting_range(net, rng, beyond)
    layer = np.abs(np.arange(net.size) - node) <= rng.choice([0, 0, 1, 4])

    def step(x, u):
        melting = layer & (solid < x) & (x < liquid)
        if not melting.any():
            return net.step(x, u)
        extra = latent * net.capacity * melting
        return np.linalg.solve(net.matrix + np.diag(extra), net.load(x, u) + extra * x)

    return Feature(step, gauge, level)


def enthalpy(net, rng, beyond=False):
    gauge, level, node, (solid, liquid), latent = _melting_range(net, rng, beyond)

    def step(x, u):
        after = net.step(x, u)
        heat = after[node] + latent * min(max(x[node] - solid, 0), liquid - solid)
        after[node] = heat - latent * min(max((heat - solid) / (1 + latent), 0), liquid - solid)
        return after

    return Feature(step, gauge, level)


def _input_band(net, rng, column, centre, half_width, replacement):
    chosen = np.arange(net.inputs) == column

    def step(x, u):
        return net.step(x, np.where(chosen & (np.abs(u - centre) < half_width), replacement, u))

    inside = centre + half_width / 2
    return Feature(step, _place(net, rng)[0], band=(column, inside), batched=True)


def dead_band(net, rng):
    """An actuator ignores commands near zero, or near the lowest of its range."""
    low, high = net.input_range[:, column := rng.integers(net.inputs)]
    half_width = (high - low) * log_uniform(rng, 0.01, 0.25)
    return _input_band(net, rng, column, max(low, 0), half_width, replacement=max(low, 0))


def skipped_band(net, rng):
    """A drive stays below a band of speeds."""
    low, high = net.input_range[:, column := rng.integers(net.inputs)]
    half_width = (high - low) * log_uniform(rng, 0.01, 0.2) / 2
    centre = rng.uniform(low + half_width, high - half_width)
    return _input_band(net, rng, column, centre, half_width, replacement=centre - half_width)


def cut_out(net, rng, beyond=False):
    gauge, level, _ = _place(net, rng, beyond)
    limit = level + gauge @ net.start
    return Feature(lambda x, u: net.step(x, u * (gauge @ x < limit)), gauge, level)


def _relief(net, gauge, level, response, opens_fully=False):
    """Past the level, the step loses `response` times the excess, or times the whole reading."""
    rest = gauge @ net.start

    def step(x, u):
        after, reading = net.step(x, u), gauge @ x - rest
        if reading > level:
            after -= response * (reading if opens_fully else reading - level)
        return after

    return Feature(step, gauge, level)


def _link(net, gauge, rng):
    """The response to a flow along the gauge, weak enough for an explicit step to stay stable."""
    response = net.inverse @ gauge
    return response * log_uniform(rng, 0.01, 0.5) / (gauge @ response)


def vent(net, rng, beyond=False):
    gauge, level, _ = _place(net, rng, beyond)
    return _relief(net, gauge, level, _link(net, gauge, rng), opens_fully=rng.random() < 0.5)


def contact(net, rng):
    gauge, level, _ = _place(net, rng, difference=True)
    return _relief(net, gauge, level, _link(net, gauge, rng))


def end_stop(net, rng, beyond=False):
    gauge, level, _ = _place(net, rng, beyond)
    limit = level + gauge @ net.start

    def step(x, u):
        after = net.step(x, u)
        return after - gauge * max(0, gauge @ after - limit)

    return Feature(step, gauge, level)


def hot_start(net, rng):
    """A feature that no input in scope reaches from the solver's own start within the horizon."""
    kinds = (apparent_capacity, enthalpy, cut_out, vent, end_stop)
    return kinds[rng.integers(len(kinds))](net, rng, beyond=True)


def _schedule(net, rng):
    """A step that takes the time and adds a load for a while, and a time within that while."""
    begin = rng.integers(1, net.horizon - 1)
    end = begin + round(log_uniform(rng, 1, net.horizon))
    power = np.abs(net.heaters * net.input_range[1]).max() * log_uniform(rng, 0.02, 1)
    load = power * net.inverse[:, rng.integers(net.size)]

    def step(x, u, time):
        return net.step(x, u) + load if begin <= time < end else net.step(x, u)

    return step, begin


def rollout_schedule(net, rng):
    """Each call starts its clock at zero, so single steps never meet the load."""
    timed, _ = _schedule(net, rng)

    def rollout(x, signal):
        return np.array([x := timed(x, u, time) for time, u in enumerate(signal)])

    return replace(control(net, rng), rollout=rollout)


def input_schedule(net, rng):
    timed, time = _schedule(net, rng)
    gauge, band = _place(net, rng)[0], (net.inputs, time)
    return Feature(lambda x, u: timed(x, u[:-1], u[-1]), gauge, band=band, clock="input")


def state_schedule(net, rng):
    timed, _ = _schedule(net, rng)

    def step(x, u):
        return np.append(timed(x[:-1], u, x[-1]), x[-1] + 1)

    return Feature(step, _place(net, rng)[0], clock="state")


@numba.njit(cache=True)
def _conjugate_gradients(matrix, load, x, tolerance):
    residual = load - matrix @ x
    direction, square = residual.copy(), residual @ residual
    for _ in range(SWEEPS):
        # The second test ends a solve with no load before its squares underflow.
        if square <= tolerance**2 or square < 1e-280:
            break
        image = matrix @ direction
        length = square / (direction @ image)
        x += length * direction
        residual -= length * image
        square, before = residual @ residual, square
        direction = residual + square / before * direction
    return x


@numba.njit(cache=True)
def _jacobi(matrix, load, x, tolerance):
    diagonal = np.diag(matrix)
    for _ in range(SWEEPS):
        residual = load - matrix @ x
        if residual @ residual <= tolerance**2:
            break
        x += residual / diagonal
    return x


@numba.njit(cache=True)
def _gauss_seidel(matrix, load, x, tolerance):
    """It stops by the residuals that a sweep met, so it always makes one."""
    for _ in range(SWEEPS):
        square = 0.0
        for i in range(len(x)):
            residual = load[i] - matrix[i] @ x
            x[i] += residual / matrix[i, i]
            square += residual**2
        if square <= tolerance**2:
            break
    return x


def iterative(solve, net, rng):
    """The linear solve starts from the old state."""
    tolerance, relative = log_uniform(rng, 1e-10, 1e-4), rng.random() < 0.5

    def step(x, u):
        load = net.load(x, u)
        scale = np.sqrt(load @ load) if relative else 1
        return solve(net.matrix, load, x.copy(), tolerance * scale)

    return Feature(step, _place(net, rng)[0])


# Each maker, with the largest Fourier number of its networks. Sweeps converge only on mild ones,
# and users turn to conjugate gradients for stiff ones.
FEATURES = {
    "control": (control, 100),
    "apparent heat capacity": (apparent_capacity, 30),
    "enthalpy": (enthalpy, 30),
    "dead band": (dead_band, 30),
    "skipped band": (skipped_band, 30),
    "cut-out": (cut_out, 30),
    "vent": (vent, 30),
    "end stop": (end_stop, 30),
    "contact": (contact, 30),
    "schedule in the rollout": (rollout_schedule, 30),
    "schedule by an input": (input_schedule, 30),
    "schedule by the state": (state_schedule, 30),
    "hot start": (hot_start, 10),
    "conjugate gradients": (partial(iterative, _conjugate_gradients), 3000),
    "Jacobi": (partial(iterative, _jacobi), 2),
    "Gauss-Seidel": (partial(iterative, _gauss_seidel), 3),
}
