"""e_k, the course of a statistical bound in time. It is fixed before the calibration scales it.

It is the distance of the model from its companion, and allowances for the companion's own error.
"""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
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
        return Shaper(self).advance(distances, inputs)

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


class Shaper:
    """The shape of one run, which goes on piece by piece."""

    def __init__(self, shape: Shape) -> None:
        from romcert.model.certificates.shape_kernels import follow  # it loads Numba

        unrest, means = shape.unrest, shape.least_means
        traces = np.repeat([1.0, 0.0], len(unrest.decays))
        running = np.zeros(len(means)), traces, unrest.base_input.copy()
        self._held = MEAN_SHARE, means, unrest.scales, unrest.decays, unrest.gains, *running
        self._follow, self._step = follow, 0

    def advance(self, distances: Matrix, inputs: Matrix) -> Matrix:
        """`distances` are those at the latest step, and then after each of the `inputs`."""
        shapes = np.array(distances, order="C")
        self._follow(*self._held, self._step, np.ascontiguousarray(inputs), shapes)
        self._step += len(shapes) - 1
        return shapes
