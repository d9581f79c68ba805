"""Look for a step whose bound is below its true error, over seeded random affine solvers."""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.table import Row

FAMILIES = ("symmetric", "non-normal", "oscillatory", "marginal", "growing", "badly scaled")
DIGITS = (None, None, 7, None, 6)
RUNS_PER_SYSTEM = 10
ROUTES = "reprojection", "responses"


def step_matrix(family, size, rng):
    turn = np.linalg.qr(rng.standard_normal((size, size)))[0]
    decays = 1 / (1 + np.geomspace(10 ** rng.uniform(-3, -1), 30, size))
    if family == "oscillatory":
        angles = rng.uniform(0, np.pi, size // 2)
        pairs = [[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in angles]
        return turn @ (block_diag(*pairs) * np.repeat(decays[::2] ** 0.2, 2)) @ turn.T
    decays[:2] = {"marginal": (1, -1), "growing": (1.01, 1.002)}.get(family, decays[:2])
    core = np.diag(decays)
    if family == "non-normal":
        core += np.triu(rng.standard_normal((size, size)), 1) * rng.uniform(0.1, 0.6) / size**0.5
        core[0, -1] += rng.uniform(0, 20)
    matrix = turn @ core @ turn.T
    units = 10 ** rng.uniform(-1.5, 1.5, size) if family == "badly scaled" else np.ones(size)
    return units[:, None] * matrix / units


def printed(values, digits):
    unit = 10 ** (np.floor(np.log10(np.abs(values) + 1e-300)) + 1 - (digits or 0))
    return values if digits is None else np.round(values / unit) * unit


@dataclass(frozen=True)
class Trial:
    model: romcert.Model
    inputs: np.ndarray
    start: np.ndarray | None
    truth: np.ndarray
    outputs: np.ndarray

    def verdict(self, model=None):
        """The violations of any of the run's bounds, and the share of steps that have one."""
        model = model or self.model
        run = model.predict(self.inputs, initial_state=self.start)
        wrong = model.frame.metric(self.truth - run.states()) > run.error_bound
        wrong |= (np.abs(self.truth - run.states()) > run.entry_bound()).any(axis=1)
        wrong |= (np.abs(self.truth @ self.outputs.T - run.outputs) > run.output_bound).any(axis=1)
        peak = run.peak()
        missed = not peak.low <= self.truth.max() <= peak.high
        return int(wrong.sum() + missed), float(np.isfinite(run.error_bound).mean())


@dataclass(frozen=True)
class Job:
    model: romcert.Model
    run: Callable
    """The solver's states under a signal, from its own start or another."""
    outputs: np.ndarray
    trials: list[Trial]

    def worst_case(self):
        """How often a run passes an extreme, and by what share of the span each is missed."""
        found = self.model.worst_case(["output_1", "output_2", "state"])
        rows = [*self.outputs[:, :, None], np.eye(self.model.state_size)]
        own = [each.truth for each in self.trials if each.start is None]
        passed, shares = 0, []
        for index, row in enumerate(rows):
            low, high = found.low[index], found.high[index]
            down, up = (
                self.run(each[index]) @ row for each in (found.low_inputs, found.high_inputs)
            )
            others = np.array(own) @ row
            passed += min(down.min(), others.min()) < low or max(up.max(), others.max()) > high
            shares.append(max(high - up.max(), down.min() - low) / (up.max() - down.min()))
        return passed, max(shares)


def job(seed, route) -> Job:
    rng = np.random.default_rng(seed)
    family, digits = FAMILIES[seed % len(FAMILIES)], DIGITS[seed % len(DIGITS)]
    size, inputs, steps = 2 * rng.integers(2, 40), rng.integers(1, 4), rng.integers(30, 300)
    scale = 10 ** rng.uniform(-6, 6)
    A, B = step_matrix(family, size, rng), scale * rng.standard_normal((size, inputs))
    start = scale * rng.choice([0, 0, 1, 300]) * rng.uniform(0.9, 1.1, size)
    drift = start - A @ start + scale * rng.choice([0, 0.1]) * rng.standard_normal(size)

    def step(x, u):
        return printed(A @ x + B @ u + drift, digits)

    def run(signal, first=start):
        return np.array([x := first, *(x := step(x, row) for row in signal)])

    time, outputs = np.arange(steps)[:, None] / steps, rng.standard_normal((2, size))
    sizes, restarts = {"state_size": size, "input_size": inputs, "dt": 1.0}, route == "reprojection"
    model = romcert.learn(
        romcert.FunctionSolver(step, **sizes) if restarts else romcert.RunSolver(run, **sizes),
        inputs=[np.sin(time * rng.uniform(3, 30, inputs))],
        route=route,
        input_range=(-5, 5),
        rank=rng.integers(1, size + 1),
        initial_state=start if restarts else None,
        outputs=outputs,
        norm=_norm(size, rng),
        seed=seed,
    )
    shapes = [
        np.ones((steps, inputs)),
        rng.uniform(-1, 1, (steps, inputs)),
        np.cos(time * B[0] / scale * 50),
    ]
    found = []
    for index in range(RUNS_PER_SYSTEM):
        signal = shapes[index % 3] * [1, 1, 1, 5, -3, 1e-2, 1e-6, 0, 1, 0][index]
        moved = index >= 8 and restarts
        other = start + 0.01 * scale * rng.standard_normal(size) if moved else None
        found.append(Trial(model, signal, other, run(signal, other if moved else start), outputs))
    return Job(model, run, outputs, found)


def _norm(size, rng):
    """Mostly Euclidean, or else weights or a mass matrix."""
    if (draw := rng.random()) >= 0.3:
        return None
    weights = 10 ** rng.uniform(-1, 1, size)
    mass = np.eye(size) + (np.eye(size, k=1) + np.eye(size, k=-1)) / 4
    return weights if draw < 0.2 else mass * np.sqrt(np.outer(weights, weights))


def trials(seed, route="reprojection") -> list[Trial]:
    return job(seed, route).trials


def verdicts(seed, route):
    """Those of its runs and of its worst case. None if the job earns no bound for every input."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            made = job(seed, route)
        except (romcert.OutOfReach, romcert.InvalidInput):
            return None
        if made.model.certificate.kind not in ("probabilistic", "deterministic"):
            return None
        return [each.verdict() for each in made.trials], made.worst_case()


def measure(seeds=range(1020), routes=ROUTES, workers=None):
    for route in routes:
        with ProcessPoolExecutor(workers) as pool:
            found = [*filter(None, pool.map(verdicts, seeds, repeat(route)))]
        violations, finite = np.array([verdict for each, _ in found for verdict in each]).T
        detail = (
            f"{len(finite):,} runs on {len(found):,} of {len(seeds):,} systems; "
            f"the bound is finite at {finite.mean():.0%} of steps"
        )
        work = f"Certificate campaign, {route}"
        yield Row(work, violations.sum(), "violations", at_most=0, detail=detail)
        passed, shares = np.array([each for _, each in found]).T
        detail = (
            f"the solver comes within 1% of all six extremes on {(shares < 0.01).mean():.0%} of "
            f"systems; the median is {np.median(shares):.1g}"
        )
        yield Row(f"Worst cases, {route}", passed.sum(), "passed", at_most=0, detail=detail)
