"""Steady problems, and a model's errors at parameter sets that it has not seen."""

import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.linalg import solve_banded

import romcert

AMBIENT = 300.0
FIN_RANGES = {"k": (20, 400), "h": (5, 200), "q": (0, 10)}


def chain(links, sinks, sources):
    """The potentials of nodes in a row, each linked to the next and to a sink at zero."""
    diagonal = sinks + np.append(links, 0) + np.append(0, links)
    return solve_banded((1, 1), [np.append(0, -links), diagonal, np.append(-links, 0)], sources)


def fin_temperatures(k, h, q, rings=400):
    """A disc of 1 mm, from a radius of 10 mm to 70 mm. It takes q at its root and sheds it by h."""
    edges = np.linspace(0.01, 0.07, rings + 1)
    links = k * 2e-3 * np.pi * edges[1:-1] / np.diff(edges)[1:]
    return AMBIENT + chain(links, 2 * h * np.pi * np.diff(edges**2), q * np.eye(1, rings)[0])


def probed(solve, size, ranges, **more):
    """With its first and its last entry as outputs."""
    probes = np.eye(size)[[0, -1]]
    return romcert.SteadySolver(solve, state_size=size, parameters=ranges, outputs=probes, **more)


def fin(**more):
    names = {"output_names": ["root [K]", "tip [K]"], "units": {"q": "W"}, "name": "fin"}
    return probed(fin_temperatures, 400, FIN_RANGES, **names, **more)


def logged_fin(log):
    """It adds one character to the log for each solve."""

    def solve(**values):
        with Path(log).open("a") as stream:
            stream.write(".")
        time.sleep(0.005)
        return fin_temperatures(**values)

    return probed(solve, 400, FIN_RANGES, version="1")


def random_sets(model, count, rng):
    """Drawn as the certificate says: evenly, and in the logarithm where the range is wide."""
    return {
        each.name: each.low * (each.high / each.low) ** rng.random(count)
        if each.logarithmic
        else rng.uniform(each.low, each.high, count)
        for each in model.dynamics.parameters
    }


def corner_sets(ranges):
    return dict(zip(ranges, np.array(list(product(*ranges.values())), float).T, strict=True))


def rows_of(sets):
    return [dict(zip(sets, row, strict=True)) for row in zip(*sets.values(), strict=True)]


@dataclass
class Trial:
    """Errors and bounds have a column for the state, and then one for each output."""

    states: np.ndarray
    errors: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, model, solver, sets):
        states, run = solver.solve(rows_of(sets)), model.predict(parameters=sets)
        errors = [np.linalg.norm(states - run.states(-1), axis=1)]
        errors += [np.abs(states @ solver.info.outputs.T - run.outputs[:, -1])]
        bounds = [run.error_bound[:, -1], run.output_bound[:, -1]]
        return cls(states, np.column_stack(errors), np.column_stack(bounds))

    @property
    def coverage(self):
        return (self.errors <= self.bounds).all(axis=1).mean()

    @property
    def change(self):
        """Between the two states that lie farthest apart, nearly."""
        far = self.states[np.linalg.norm(self.states - self.states[0], axis=1).argmax()]
        return np.linalg.norm(self.states - far, axis=1).max()
