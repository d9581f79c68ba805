"""The thermal block over four parameters. It needs the public data: see docs/methods.md."""

from itertools import product

import numpy as np
from scipy.signal import fftconvolve

import romcert
from benchmarks.table import Row
from tests.support.data import FOLDER
from tests.support.public import public_problem

RANGES, DRAWS, STEPS = {f"mu{i}": (0.1, 1) for i in range(1, 5)}, 30, 500


def judged(problem, model, point, rng):
    """Under a step, pulses and noise, the worst error ÷ bound, output error and median bound."""
    values, outputs = dict(zip(RANGES, point, strict=True)), problem.solver.info.outputs
    held, found = np.ones((STEPS, 1)), []
    response = problem.run(held, **values)
    for inputs in (held, held * (np.arange(STEPS)[:, None] % 100 < 30), rng.random((STEPS, 1))):
        truth = fftconvolve(np.diff(inputs, axis=0, prepend=0), response, axes=0)[: STEPS + 1]
        run, seen = model.predict(inputs, parameters=values), truth @ outputs.T
        error, missed = np.linalg.norm(truth - run.states(), axis=1), np.abs(seen - run.outputs)
        ratio = max((error / run.error_bound).max(), (missed / run.output_bound).max())
        width = np.median(run.error_bound) / np.linalg.norm(truth, axis=1).max()
        found.append([ratio, missed.max() / np.abs(seen).max(), width])
    return np.max(found, axis=0)


def measure():
    if not (FOLDER / "thermal_block.mat").exists():
        return
    problem, rng = public_problem("thermal_block"), np.random.default_rng(11)
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, parameters=RANGES, seed=7)
    points = [*product(*RANGES.values()), *10 ** rng.uniform(-1, 0, (DRAWS, len(RANGES)))]
    ratios, errors, widths = np.array([judged(problem, model, each, rng) for each in points]).T
    name, where = "Thermal block, four parameters", f"at 16 corners and {DRAWS} random values"
    yield Row(name, model.provenance["steps"], "solver steps", at_most=9000)
    yield Row(name, errors.max(), "output error", at_most=1e-3, detail=f"the worst {where}")
    yield Row(name, ratios[:16].max(), "error ÷ bound", at_most=1, detail="the worst corner")
    yield Row(name, np.mean(ratios[16:] > 1), "share of values with a false bound", at_most=0.07)
    detail = f"the median {where}; the largest is {widths.max():.2g}"
    yield Row(name, np.median(widths), "bound ÷ largest change", at_most=0.01, detail=detail)
