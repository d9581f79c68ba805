"""Finished models of several sizes, for the benchmarks of all that users do with one.

Each is learned on a coarse board. A large one is then interpolated to a finer mesh, which gives it
the cost of a real model, though no true bound. ROMCERT_SEED draws other boards and signals,
and ROMCERT_SPECIMENS may name a folder to keep the models in.
"""

import os
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path

import numpy as np
from scipy import sparse

import romcert
from romcert.model import Model

COARSE, FINE, FINEST = (10, 7, 3), (100, 70, 30), (170, 118, 50)
NODES, DT, AIR = int(np.prod(COARSE)), 0.5, 300.0
SEED = int(os.environ.get("ROMCERT_SEED", 0))
RANGES = {"k": (0.2, 2), "h": (0.01, 0.1), "power": (0, 10)}


@dataclass(frozen=True)
class Size:
    name: str
    steps: int
    inputs: int = 1
    outputs: int = 1
    grid: tuple[int, int, int] = COARSE

    @property
    def model(self):
        return _linear(self.inputs, self.outputs, self.grid)

    @property
    def signal(self):
        """Loads that are switched, with a ripple."""
        rng = np.random.default_rng(SEED)
        levels = rng.uniform(1, 9, (self.steps // 25 + 1, self.inputs)).repeat(25, axis=0)
        return levels[: self.steps] + rng.uniform(-1, 1, (self.steps, self.inputs))


SMALL = Size("small", 100)
LONG = Size("long", 100_000)
WIDE = Size("wide", 10_000, inputs=30, outputs=300)
LARGE = Size("large", 100, inputs=3, grid=FINE)
LARGE_AND_LONG = Size("large and long", 2000, inputs=3, grid=FINE)
HUGE = Size("huge", 100, inputs=3, grid=FINEST)


def mesh_of(grid):
    places, ring = np.arange(np.prod(grid)).reshape(grid), ((0, 0), (1, 0), (1, 1), (0, 1))
    first = places[:-1, :-1, :-1].reshape(-1, 1)
    corners = first + [places[x, y, z] for z in (0, 1) for x, y in ring]
    points = np.argwhere(places >= 0) / np.subtract(grid, 1) * (0.1, 0.07, 0.01)
    return {"points": points, "blocks": [{"shape": "hexahedron", "nodes": corners}]}


def _conduction():
    def along(size):
        return np.diff(np.eye(size), axis=0).T @ np.diff(np.eye(size), axis=0)

    return reduce(sparse.kronsum, map(along, COARSE[::-1])).toarray()


def _described(inputs, outputs):
    """The heaters, and the keywords of a solver."""
    rng = np.random.default_rng(SEED)
    heaters = np.eye(NODES)[:, rng.choice(NODES, inputs, replace=False)]
    return heaters, {
        "state_size": NODES,
        "outputs": rng.dirichlet(np.full(NODES, 0.01), outputs),
        "output_names": [f"probe{index} [K]" for index in range(outputs)],
        "fields": [{"name": "T", "size": NODES, "unit": "K", "on": "nodes"}],
        "mesh": mesh_of(COARSE),
        "name": "board",
    }


def board(inputs=1, outputs=1, radiation=0.0, **more):
    heaters, described = _described(inputs, outputs)

    @cache
    def inverse(h):
        return np.linalg.inv((1 + h) * np.eye(NODES) + 0.5 * _conduction())

    def step(x, u, h=0.03):
        return (x + u @ heaters.T + h * AIR - radiation * (x**4 - AIR**4)) @ inverse(h)

    return romcert.FunctionSolver(
        step,
        input_size=inputs,
        dt=DT,
        batched=True,
        initial_state=np.full(NODES, AIR),
        input_names=[f"chip{index} [W]" for index in range(inputs)],
        units={"time": "s"},
        input_range=[(0, 10)] * inputs,
        horizon=100,
        **described | more,
    )


def _kept(name, learn):
    if not (folder := os.environ.get("ROMCERT_SPECIMENS")):
        return learn()
    if not (path := Path(folder, f"{name}-{SEED}.npz")).exists():
        learn().save(path)
    return romcert.load(path)


@cache
def _linear(inputs, outputs, grid):
    """A fine mesh has a deck's certificate, and a coarse one that of a solver that restarts."""
    route = "reprojection" if grid == COARSE else "responses"
    options = {"route": route, "rank": 12 + inputs}
    name = f"{route}-{inputs}-{outputs}"
    model = _kept(name, lambda: romcert.learn(board(inputs, outputs), **options))
    return model if grid == COARSE else refined(model, grid)


@cache
def nonlinear():
    return _kept("nonlinear", lambda: romcert.learn(board(radiation=1e-10), rank=8))


@cache
def parametric():
    ranges = {"parameters": {"h": RANGES["h"]}}
    return _kept("parametric", lambda: romcert.learn(board(**ranges), rank=8, **ranges))


@cache
def steady(grid=COARSE):
    (heaters, described), conduction = _described(1, 3), _conduction()

    def solve(k, h, power):
        return AIR + np.linalg.solve(h * np.eye(NODES) + k * conduction, power * heaters[:, 0])

    solver = romcert.SteadySolver(solve, parameters=RANGES, **described)
    model = _kept("steady", lambda: romcert.learn(solver))
    return model if grid == COARSE else refined(model, grid)


def parameter_sets(count):
    rng = np.random.default_rng(SEED)
    return {name: rng.uniform(*ends, count) for name, ends in RANGES.items()}


def refined(model, grid):
    """Every array with a value for each node is interpolated, and the horizon is lifted."""

    def along(coarse, fine):
        at = np.linspace(0, coarse - 1, fine)
        return sparse.csr_array(np.maximum(1 - np.abs(at[:, None] - np.arange(coarse)), 0))

    spread = reduce(sparse.kron, map(along, COARSE, grid)).tocsr()

    def finer(node):
        if isinstance(node, dict):
            return {key: finer(child) for key, child in node.items()}
        if not isinstance(node, np.ndarray) or NODES not in node.shape:
            return node
        return spread @ node if len(node) == NODES else np.ascontiguousarray((spread @ node.T).T)

    tree, size = model.to_tree(), spread.shape[0]
    tree["outputs"] |= {"entries": None, "weights": None}
    tree = finer(tree) | {"mesh": mesh_of(grid)}
    tree["frame"]["state_size"] = tree["fields"][0]["size"] = size
    tree["certificate"]["horizon"] = 10**6
    return Model.from_tree(tree)
