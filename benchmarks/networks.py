"""Random linear thermal networks, and the inputs that drive them farthest."""

from dataclasses import dataclass

import numpy as np

RANGES = ((0, 1), (0, 1), (0, 1), (-1, 1), (0, 100), (0.2, 1), (-5, 20), (0, 0.01))


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


@dataclass(frozen=True, eq=False)
class Network:
    """Implicit Euler: `matrix @ next = capacity * x + heaters @ u + supply`, or A x + B u + c."""

    capacity: np.ndarray
    matrix: np.ndarray
    heaters: np.ndarray
    supply: np.ndarray
    start: np.ndarray
    input_range: np.ndarray
    horizon: int

    def __post_init__(self):
        inverse = np.linalg.inv(self.matrix)
        A, B, c = inverse * self.capacity, inverse @ self.heaters, inverse @ self.supply
        vars(self).update(inverse=inverse, A=A, B=B, c=c, size=len(A), inputs=B.shape[1])

    def step(self, x, u):
        """One state, or a row for each."""
        return x @ self.A.T + u @ self.B.T + self.c

    def load(self, x, u):
        return self.capacity * x + self.heaters @ u + self.supply

    def impulses(self, gauges):
        """What each gauge reads k steps after a unit pulse of each input: (K, ..., p)."""
        responses = [self.B]
        for _ in range(self.horizon - 1):
            responses.append(self.A @ responses[-1])
        return gauges @ np.array(responses)

    def reach(self, gauges, input_range):
        """How far inputs in this range can raise each gauge above its start, within the horizon."""
        pulses = self.impulses(gauges)
        gains = np.maximum(pulses * input_range[0], pulses * input_range[1]).sum(axis=-1)
        return gains.cumsum(axis=0).max(axis=0)

    def hardest(self, gauge, input_range):
        """The input that raises the gauge most, timed so that the last steps show what follows."""
        signal = np.where(self.impulses(gauge)[::-1] < 0, *input_range)
        return np.vstack([signal[2:], signal[-1], signal[-1]])


def random_network(rng, stiffest):
    """A rod, or a tree with cross links, at rest. `stiffest` limits its Fourier number."""
    size = round(log_uniform(rng, 4, 40) if rng.random() < 0.95 else rng.uniform(40, 80))
    inputs, horizon = rng.integers(1, 4), int(rng.integers(60, 201))
    capacity, conductance = (_rod if rng.random() < 0.4 else _mesh)(size, rng)
    fourier = log_uniform(rng, 0.1, stiffest)
    leaks = fourier * np.eye(size)[-1] + rng.choice([0, log_uniform(rng, 1e-3, 0.05)]) * capacity
    matrix = np.diag(capacity + leaks) + fourier * conductance

    input_range = np.tile(RANGES[rng.integers(len(RANGES))], (inputs, 1)).T.astype(float)
    heaters = np.eye(size)[:, rng.choice(size, inputs, replace=False)]
    heaters *= rng.choice([1, -1], inputs, p=[0.7, 0.3]) / input_range[1]
    # Held at its top, each input moves its own node by 5 to 200 degrees in the end.
    rise = np.abs(np.linalg.solve(matrix - np.diag(capacity), heaters * input_range[1])).max(axis=0)
    heaters *= log_uniform(rng, 5, 200, inputs) / rise
    start = np.full(size, rng.choice([0.0, 20.0, 300.0]))
    return Network(capacity, matrix, heaters, leaks * start, start, input_range, horizon)


def _rod(size, rng):
    return np.ones(size), _laplacian(np.eye(size, k=1))


def _mesh(size, rng):
    links, nodes = np.zeros((size, size)), np.arange(1, size)
    links[nodes, rng.integers(nodes)] = log_uniform(rng, 0.2, 2, size - 1)
    links[*rng.integers(size, size=(2, size // 3))] = log_uniform(rng, 0.1, 1, size // 3)
    return log_uniform(rng, 0.3, 3, size), _laplacian(links)


def _laplacian(links):
    links = links + links.T
    return np.diag(links.sum(axis=1)) - links
