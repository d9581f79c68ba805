"""A tiny bar with named quantities, and a model of each kind, for the web page."""

import time
from collections import Counter
from pathlib import Path

import numpy as np

import romcert
from tests.support.plate import plate
from tests.support.steady import fin

SIZE, STEPS, START = 10, 40, 293.0
RANGES = [(0, 20), (290, 300)]
CONDUCTANCE = (0.1234561, 0.3456789)
"""Six digits round both ends outwards."""


def advance(x, u, k=0.25):
    """`cpu` heats one end, and the other is held at `ambient`."""
    change = k * np.diff(np.concatenate([x[:1], x, u[1:]]), 2)
    return x + change + 0.2 * u[0] * np.eye(SIZE)[0]


def bar(step=advance, probes=("junction", "case"), **changes):
    described = {
        "name": "bar",
        "input_names": ["cpu [W]", "ambient [K]"],
        "output_names": [f"{name} [K]" for name in probes],
        "outputs": np.eye(SIZE)[: len(probes)],
        "fields": [{"name": "T", "size": SIZE, "unit": "K"}],
        "units": {"time": "s", "k": "W/K"},
        "initial_state": np.full(SIZE, START),
    }
    return romcert.FunctionSolver(
        step, state_size=SIZE, input_size=2, dt=0.5, **described | changes
    )


def served(switch, name="bar"):
    """The file `switch` holds what steps do. After "allow 5", the sixth waits for a change."""
    taken = Counter()

    def step(x, u, **parameters):
        while (mode := Path(switch).read_text()) == f"allow {taken[mode]}":
            time.sleep(0.02)
        taken[mode] += 1
        if mode.startswith("raise "):
            raise ValueError(mode.removeprefix("raise "))
        return advance(x, u, **parameters) + (mode == "random") * np.random.default_rng().random(
            SIZE
        )

    return bar(step, name=name, version="7.1", linear=True)


def truth(inputs, start=START, **parameters):
    states = [np.full(SIZE, start, float)]
    for row in np.asarray(inputs, float):
        states.append(advance(states[-1], row, **parameters))
    return np.array(states)


def _radiating(x, u):
    return advance(x, u) - 0.01 * (x - START) ** 2 / 10


def _from_snapshots():
    """Of x' = x + x² u / 10, which overflows under a large input."""
    inputs, states = np.random.default_rng(0).uniform(-1, 1, (STEPS, 1)), [np.array([0.5, 0.3])]
    for (u,) in inputs:
        states.append(0.9 * states[-1] + 0.1 * states[-1] ** 2 + np.array([0.1, 0.05]) * u)
    stored = {"states": np.array(states), "inputs": inputs}
    return romcert.learn(None, snapshots=[stored], rank=2, degree=2, name="stored runs")


def _barometer():
    solver = romcert.FunctionSolver(
        lambda x, u: 0.8 * x + 0.2 * (101324 + u),
        state_size=1,
        input_size=1,
        dt=1,
        initial_state=[101324.0],
        outputs=[[1.0]],
        output_names=["pressure [Pa]"],
        linear=True,
    )
    return romcert.learn(solver, horizon=STEPS, input_range=(0, 2), name="barometer")


def _learned(solver, **options):
    return romcert.learn(solver, **{"horizon": STEPS, "input_range": RANGES} | options)


def _waves(count):
    return {
        "kind": "random",
        "count": count,
        "max_frequency": 0.1,
        "offset": [10, 295],
        "amplitude": [10, 5],
    }


MODELS = {
    "linear": lambda: _learned(bar(linear=True), rank=4),
    "probes": lambda: _learned(
        bar(probes=[f"probe {i}" for i in range(SIZE)], linear=True),
        input_range=[(0.0123456789, 20), RANGES[1]],
    ),
    "parametric": lambda: _learned(bar(linear=True), parameters={"k": CONDUCTANCE}, tolerance=0.01),
    "statistical": lambda: romcert.learn(
        bar(_radiating), inputs=[_waves(3)], horizon=STEPS, rank=5, degree=2
    ),
    "mesh": lambda: romcert.learn(plate(linear=True), horizon=10, input_range=(0, 1), rank=4),
    "steady": lambda: romcert.learn(fin(), parameters={"h": 30}, tolerance=0.01),
    "unbounded": _from_snapshots,
    "barometer": _barometer,
}
