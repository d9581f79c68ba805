"""e_k, the course of a statistical bound in time. It is fixed before the calibration scales it.

It is the distance of the model from its companion, and allowances for the companion's own error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import loop_array
from romcert.model.surrogate import Surrogate

MEAN_SHARE = 0.25
"""The two predictions cross where the error does not vanish. This share of their mean distance
bridges that, and leaves the bound its shape."""


@dataclass(frozen=True, eq=False)
class Unrest:
    """A companion errs most after the start of a run, and after its inputs change.

    Each of the two leaves a trace for each of the `decays`, which multiply it at every step. Those
    of the start begin at 1. To the others, each step adds `‖scales (u_k − u_{k−1})‖`.
    """

    base_input: Vector
    """The input before the start."""
    scales: Vector
    decays: Vector
    gains: Matrix
    """From the traces to the allowance for the state and each output: (2 decays, 1 + outputs)."""

    @classmethod
    def none(cls, columns: int) -> "Unrest":
        return cls(np.empty(0), np.empty(0), np.empty(0), np.empty((0, columns)))

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Unrest":
        decays, size = tree.array("decays", "decays", low=0, high=1), model.input_size
        if model.dynamics.continuous:
            raise tree.fault("decays", "need a discrete model")
        gains = tree.array("gains", 2 * len(decays), 1 + len(model.system.outputs), low=0)
        return cls(tree.array("base_input", size), tree.array("scales", size), decays, gains)


@dataclass(frozen=True, eq=False)
class Shape:
    least_means: Vector
    """They stand in while a run's own mean distances are smaller."""
    unrest: Unrest

    @classmethod
    def plain(cls, least_means: Vector) -> "Shape":
        return cls(least_means, Unrest.none(len(least_means)))

    def of(self, distances: Matrix, inputs: Matrix) -> Matrix:
        """For a whole run."""
        shapes = np.array(distances, np.float64, order="C")
        self.shaper(np.ones(shapes.shape[1]), 1)(loop_array(inputs)[None], shapes[None])
        return shapes

    def shaper(self, factors: Vector, runs: int) -> Callable[[Floats, Floats], None]:
        """For so many runs, which go on piece by piece. It takes their inputs, and turns the
        distances at the latest step and after each input into the shape times these `factors`."""
        from romcert.model.certificates import statistical_kernels as kernels  # it loads Numba
        from romcert.model.dynamics.caching import pinned

        unrest, base = self.unrest, self.unrest.base_input
        arrays = self.least_means, unrest.scales, unrest.decays, unrest.gains, factors
        known: Any = MEAN_SHARE, *map(loop_array, arrays)
        state = np.zeros((runs, kernels.REGIONS, max(*unrest.gains.shape, len(base))))
        state[:, kernels.TRACES, : len(unrest.decays)], state[:, kernels.LATEST, : len(base)] = (
            1,
            base,
        )
        return pinned(kernels.shapes, known, state)

    def to_tree(self) -> Tree:
        unrest = dict(vars(self.unrest)) if len(self.unrest.decays) else None
        return {"least_means": self.least_means, "unrest": unrest}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Shape":
        name = "least_means" if tree.has("least_means") else "largest_means"  # format 1
        means = tree.array(name, 1 + len(model.system.outputs), low=0)
        if not tree.has("unrest"):
            return cls.plain(means)
        return cls(means, Unrest.read(tree.table("unrest"), model))
