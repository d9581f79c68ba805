"""The richer model of a statistical certificate, and its distance from the delivered one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics import Dynamics, Stepper, read_dynamics
from romcert.model.dynamics.base import loop_array
from romcert.model.frame import Frame
from romcert.model.norm import Norm
from romcert.model.outputs import Outputs, row_chunks
from romcert.model.surrogate import Surrogate

ROUND_OFF, LEAST = 1e-12, 1e-300
"""A share of an output, and an amount, that are added to its distance."""


@dataclass(frozen=True, eq=False)
class Companion:
    """The richer model. It shares the delivered model's reference state and lift."""

    frame: Frame
    dynamics: Dynamics
    outputs: Outputs | None
    norm: Norm
    separation: Matrix | None
    """Without a lift, the distance of the two predictions is `‖separation [z; y]‖`."""
    floor: float
    """Added to every distance, so that none is zero."""

    def distances(self, model: Surrogate, reduced: Matrix, rich: Matrix) -> Matrix:
        """Between the two predictions of the state, then of each output: (K + 1, 1 + outputs)."""
        found = np.empty((len(reduced), 1 + len(model.system.outputs)))
        self.measurer(model, 1)(loop_array(reduced)[None], loop_array(rich)[None], found[None])
        return found

    def measurer(self, model: Surrogate, runs: int) -> Callable[[Floats, Floats, Floats], None]:
        """It writes the same for a batch of so many runs into its last argument."""
        from romcert.model.certificates.statistical_kernels import REGIONS, distances
        from romcert.model.dynamics.caching import pinned

        if self.separation is None:
            return partial(self._through_lift, model)
        if model not in self._known:
            self._known[model] = self._laid_out(model)
        known, size = self._known[model]
        return pinned(distances, known, np.zeros((runs, REGIONS, size)))

    def stepper(self, start: Vector, parameters: Parameters, dt: float) -> Stepper:
        return self.dynamics.stepper(parameters, self.frame.compress(start), dt)

    def to_tree(self) -> Tree:
        return {
            "basis": self.frame.basis,
            "operators": self.dynamics.to_tree(),
            "outputs": None if self.outputs is None else self.outputs.to_tree(),
            "norm": self.norm.to_tree(),
            "separation": self.separation,
            "floor": self.floor,
        }

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Companion":
        ours = model.frame
        basis = tree.array("basis", len(ours.basis), "rank")
        frame = Frame(ours.reference, basis, ours.metric, ours.lift)
        operators = read_dynamics(tree.table("operators"), max(1, frame.rank))
        outputs = None if model.outputs is None else Outputs.read(tree.table("outputs"), frame)
        counts = {len(each.offset) for each in (outputs, model.outputs) if each is not None}
        forms = {(each.input_size, each.continuous) for each in (operators, model.dynamics)}
        if len(counts) > 1 or len(forms) > 1 or not frame.rank:
            raise tree.fault("operators", "do not fit the model")
        width, lifted = ours.rank + frame.rank, ours.lift is not None
        separation = None if lifted else tree.array("separation", "rows", width)
        norm = Norm.read(tree.table("norm"), model.state_size)
        return cls(frame, operators, outputs, norm, separation, tree.number("floor", low=0))

    def _laid_out(self, model: Surrogate) -> tuple[Any, int]:
        """What the loop must know, and the size of its regions."""
        from romcert.model.certificates.statistical_kernels import Distances
        from romcert.model.dynamics.panels import panels
        from romcert.model.dynamics.vectors import region_size

        assert self.separation is not None
        (rows, width), count = self.separation.shape, len(model.system.outputs)
        both = np.zeros((2, count, width + 1))
        if model.outputs is not None and self.outputs is not None:
            both[0, :, : model.rank], both[1, :, model.rank : -1] = (
                model.outputs.matrix,
                self.outputs.matrix,
            )
            both[..., -1] = model.outputs.offset, self.outputs.offset
        matrices = panels(self.separation), panels(both.reshape(-1, width + 1))
        return tuple(Distances(*matrices, rows, float(self.floor), ROUND_OFF, LEAST)), region_size(
            rows, width + 1, 2 * count
        )

    def _through_lift(self, model: Surrogate, reduced: Floats, rich: Floats, out: Floats) -> None:
        for index, found in enumerate(out):
            for rows in row_chunks(np.arange(len(found)), len(self.frame.basis)):
                ours, theirs = (
                    model.frame.expand(reduced[index, rows]),
                    self.frame.expand(rich[index, rows]),
                )
                found[rows, 0] = self.norm(ours - theirs) + self.floor
                if model.outputs is not None and self.outputs is not None:
                    ours, theirs = ours @ model.outputs.matrix.T, theirs @ self.outputs.matrix.T
                    found[rows, 1:] = np.abs(ours - theirs) + ROUND_OFF * np.abs(ours) + LEAST

    @cached_property
    def _known(self) -> dict[Surrogate, tuple[Any, int]]:
        return {}
