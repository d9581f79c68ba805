"""Default jobs on solvers that are no polynomial, beside tuned opinf, on 100 new signals each."""

import numpy as np
from scipy.linalg import solve_banded

import romcert
from benchmarks.peers import tuned_opinf
from benchmarks.table import Row
from romcert.signals import MixedFamily
from romcert.solver import chained

STEPS, NEW_RUNS, PEER_RUNS, PEER_RANKS = 300, 100, 40, (10, 20, 30)


def conducted(capacity, links, heat):
    """One implicit step of a chain with these heat capacities and conductances."""
    above, below = np.append(0, links), np.append(links, 0)
    return solve_banded((1, 1), np.array([-above, capacity + above + below, -below]), heat)


def limited_transport():
    """A tracer in a pipe, with van Albada's limiter."""

    def step(x, u):
        padded = np.concatenate([u, u, x, x[-1:]])
        left, right = np.diff(padded)[:-1], np.diff(padded)[1:]
        slopes = np.maximum(left * right, 0) * (left + right) / (left**2 + right**2 + 1e-30)
        moved = x - 0.35 * np.diff(padded[1:-1] + 0.325 * slopes)
        return moved + 0.06 * np.diff(np.concatenate([u, moved, moved[-1:]]), 2)

    return step, np.zeros(80)


def melting_wax():
    """A slab that is heated on one side, and melts near 55 °C."""

    def step(x, u):
        capacity, cooling = 1 + 10 / np.cosh((x - 55) / 4) ** 2, np.eye(50)[-1] * 5
        heat = capacity * x + 25 * cooling + 25 * u * np.eye(50)[0]
        return conducted(capacity + cooling, np.full(49, 14.0), heat)

    return step, np.full(50, 25.0)


def radiating_fin():
    """Its conductivity falls as it warms."""

    def step(x, u):
        film = 3e-11 * (x**2 + 290**2) * (x + 290)
        heat = x + 290 * film + 300 * u * np.eye(70)[0]
        return conducted(1 + film, 12 * np.sqrt(580 / (x[1:] + x[:-1])), heat)

    return step, np.full(70, 290.0)


def tubular_reactor():
    """An Arrhenius reaction in a cooled tube, whose feed is preheated."""

    def step(x, u):
        fields, feed = x.reshape(2, -1), np.array([[1.0], 1 + 0.12 * u])
        rate = 0.006 * fields[0] * np.exp(16 * (1 - 1 / fields[1]))
        padded = np.hstack([feed, fields, fields[:, -1:]])
        sources = [-rate, 0.12 * rate - 0.005 * (fields[1] - 1)]
        return np.ravel(fields - 0.4 * np.diff(padded)[:, :-1] + 0.2 * np.diff(padded, 2) + sources)

    state = np.ones(80)
    for _ in range(500):
        state = step(state, np.zeros(1))
    return step, state


def wetting_soil():
    """Rain soaks into a column, whose diffusivity and drainage grow steeply with its moisture."""

    def step(x, u):
        links, drained = 0.4 * np.exp(2 * (x[1:] + x[:-1])), 0.3 * np.abs(x) ** 3.5
        return conducted(np.ones(60), links, x - np.diff(np.append(0.004 + 0.1 * u, drained)))

    return step, np.full(60, (0.004 / 0.3) ** (1 / 3.5))


def chain_with_friction():
    """Twelve masses on softening springs, with smoothed dry friction, pulled at the free end."""

    def step(x, u):
        places, speeds = x.reshape(2, -1)
        for _ in range(2):
            tensions = np.arctan(np.diff(places, prepend=0)) + 0.5 * np.diff(speeds, prepend=0)
            friction = 0.05 * speeds + 0.02 * np.tanh(5 * speeds)
            speeds = speeds + 0.4 * (np.diff(np.append(tensions, 0.5 * u)) - friction)
            places = places + 0.4 * speeds
        return np.append(places, speeds)

    return step, np.zeros(24)


SOLVERS = {
    limited_transport: 2.5e-2,
    melting_wax: 5e-2,
    radiating_fin: 3e-4,
    tubular_reactor: 1e-2,
    wetting_soil: None,
    chain_with_friction: None,
}
"""With the target for the worst error. The defaults were tuned on solvers like the first four."""


def new_signal(rng):
    """Not from the job's own family: steps, a duty cycle, a chirp, or a wandering load."""
    time = np.arange(STEPS) / STEPS
    options = (
        rng.uniform(0.05, 1, 6)[np.searchsorted(np.sort(rng.random(5)), time)],
        rng.uniform(0.4, 1) * (np.sin(rng.uniform(8, 60) * time) > rng.uniform(-0.7, 0.7)),
        0.5 - rng.uniform(0.2, 0.5) * np.cos(time * (rng.uniform(3, 25) + 15 * time)),
        np.interp(time, np.linspace(0, 1, 8), rng.beta(0.6, 0.6, 8)),
    )
    return options[rng.integers(len(options))][:, None]


def changes(solver, signals):
    """From the initial state, (runs, K + 1, N)."""
    start = solver.info.initial_state
    runs = [np.vstack([start, chained(solver.step, start, inputs)]) for inputs in signals]
    return np.array(runs) - start


@np.errstate(all="ignore")
def worst(predicted, truth):
    """Each run's largest error counts as a share of its own largest change."""
    errors, motions = (np.linalg.norm(each, axis=2).max(1) for each in (predicted - truth, truth))
    return np.nan_to_num(errors / motions, nan=np.inf, posinf=np.inf).max()


def opinf_error(solver, signals, truth, rng):
    """From as many simulations as the job learns from, at its best rank."""
    training = MixedFamily(count=PEER_RUNS, offset=0.5, amplitude=0.5).sample(STEPS, 1, 1.0, rng)
    runs = changes(solver, training)
    modes = np.linalg.svd(runs.reshape(-1, runs.shape[2]), full_matrices=False)[2]

    def error(rows):
        tests = list(zip(truth @ rows.T, signals, strict=True))
        predict = tuned_opinf(list(runs @ rows.T), training, tests)
        with np.errstate(all="ignore"):
            return worst(np.array([predict(run[0], u) for run, u in tests]) @ rows, truth)

    return min(error(modes[:rank]) for rank in PEER_RANKS)


def rows(name, step, start, signals, target, peer=True, seed=0):
    sizes = {"state_size": len(start), "input_size": 1, "dt": 1.0}
    solver = romcert.FunctionSolver(step, initial_state=start, **sizes)
    model = romcert.learn(solver, horizon=STEPS, input_range=(0, 1), seed=seed)
    truth, run = changes(solver, signals), model.predict(signals)
    ours, bounds = worst(run.states() - start, truth), run.error_bound
    errors = np.linalg.norm(run.states() - start - truth, axis=2)
    held = ((errors <= bounds) & (bounds < np.inf)).all(axis=1)
    detail = f"rank {model.rank}, {model.dynamics.description}"
    yield Row(f"{name}: worst error", ours, "of the change", at_most=target, detail=detail)
    yield Row(f"{name}: bound", 100 * held.mean(), "% are finite and hold", 90)
    sums, peaks = (np.median(size(bounds, 1) / size(errors, 1)) for size in (np.sum, np.max))
    yield Row(f"{name}: bound ÷ error", sums, "summed", at_most=3, detail=f"{peaks:.2f} by peaks")
    yield Row(f"{name}: cost", model.provenance["simulations"], "simulations", at_most=60)
    if peer:
        theirs = opinf_error(solver, signals, truth, np.random.default_rng(seed))
        yield Row(f"{name}: error", theirs / ours, "× below opinf", 3, detail=f"{theirs:.1e}")


def measure(solvers=SOLVERS, peer=True):
    rng = np.random.default_rng(0)
    signals = np.array([new_signal(rng) for _ in range(NEW_RUNS)])
    for make in solvers:
        name = make.__name__.replace("_", " ").capitalize()
        yield from rows(name, *make(), signals, SOLVERS[make], peer)
