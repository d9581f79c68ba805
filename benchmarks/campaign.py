"""Look for a step whose bound is below its true error, over seeded random affine solvers."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.table import Row

FAMILIES = ("symmetric", "non-normal", "oscillatory", "marginal", "growing", "badly scaled")
DIGITS = (None, None, 7, None, 6)
RUNS_PER_SYSTEM = 10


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
        """The violations of the state's and the outputs' bounds, and the share that is finite."""
        model = model or self.model
        run = model.predict(self.inputs, initial_state=self.start)
        wrong = model.frame.metric(self.truth - run.states()) > run.error_bound
        wrong |= (np.abs(self.truth @ self.outputs.T - run.outputs) > run.output_bound).any(axis=1)
        return int(wrong.sum()), float(np.isfinite(run.error_bound).mean())


def trials(seed) -> Iterator[Trial]:
    rng = np.random.default_rng(seed)
    family, digits = FAMILIES[seed % len(FAMILIES)], DIGITS[seed % len(DIGITS)]
    size, inputs, steps = 2 * rng.integers(2, 40), rng.integers(1, 4), rng.integers(30, 300)
    scale = 10 ** rng.uniform(-6, 6)
    A, B = step_matrix(family, size, rng), scale * rng.standard_normal((size, inputs))
    start = scale * rng.choice([0, 0, 1, 300]) * rng.uniform(0.9, 1.1, size)
    drift = start - A @ start + scale * rng.choice([0, 0.1]) * rng.standard_normal(size)

    def step(x, u):
        return printed(A @ x + B @ u + drift, digits)

    time, outputs = np.arange(steps)[:, None] / steps, rng.standard_normal((2, size))
    model = romcert.learn(
        romcert.FunctionSolver(step, state_size=size, input_size=inputs, dt=1.0),
        inputs=[np.sin(time * rng.uniform(3, 30, inputs))],
        route="reprojection",
        input_range=(-5, 5),
        rank=rng.integers(1, size + 1),
        initial_state=start,
        outputs=outputs,
        norm=10 ** rng.uniform(-1, 1, size) if rng.random() < 0.3 else None,
        seed=seed,
    )
    shapes = [
        np.ones((steps, inputs)),
        rng.uniform(-1, 1, (steps, inputs)),
        np.cos(time * B[0] / scale * 50),
    ]
    for run in range(RUNS_PER_SYSTEM):
        signal = shapes[run % 3] * [1, 1, 1, 5, -3, 1e-2, 1e-6, 0, 1, 0][run]
        other = start + 0.01 * scale * rng.standard_normal(size) if run >= 8 else None
        truth = [start if other is None else other]
        for row in signal:
            truth.append(step(truth[-1], row))
        yield Trial(model, signal, other, np.array(truth), outputs)


def verdicts(seed):
    with threadpool_limits(1):
        try:
            runs = list(trials(seed))
        except romcert.OutOfReach:
            return []
        return [run.verdict() for run in runs if run.model.certificate.kind == "probabilistic"]


def measure(systems=1020):
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(verdicts, range(systems)))
    violations, finite = np.array([verdict for each in found for verdict in each]).T
    detail = (
        f"{len(finite):,} runs on {sum(map(bool, found)):,} of {systems:,} systems; "
        f"the bound is finite at {finite.mean():.0%} of steps"
    )
    yield Row("Certificate campaign", violations.sum(), "violations", at_most=0, detail=detail)
