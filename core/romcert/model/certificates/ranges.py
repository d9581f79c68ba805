"""The scope of a statistical certificate in a file of format version 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.base import End, range_text
from romcert.model.certificates.envelope import Traits
from romcert.model.norm import Norm
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity


@dataclass(frozen=True, eq=False)
class Ranges:
    """A box of inputs and a ball of initial states. Such a file has no record of visited states."""

    input_range: Matrix
    start_centre: Vector
    start_radius: float
    norm: Norm

    def condition(self, runs: int) -> str:
        return "Runs are not compared with the calibration: learn the model again to have that."

    def lines(self, names: Sequence[Quantity]) -> list[str]:
        inputs = [f"Inputs: {range_text(self.input_range, names)}."] * bool(names)
        return [*inputs, f"Initial states within {self.start_radius:.4g} of the calibrated one."]

    def traits(self, model: Surrogate) -> Traits:
        free = np.repeat([[-np.inf], [np.inf]], model.input_size, axis=1)
        limits = {"inputs": self.input_range, "jumps": free, "holds": free}
        none = dict.fromkeys(["ties", "states"], free[:, :0])
        return np.empty((0, model.input_size)), np.empty((0, model.rank)), limits | none

    def ends_at_start(self, model: Surrogate, start: Vector, parameters: Parameters) -> list[End]:
        unlike = self.norm(start - self.start_centre) > self.start_radius
        return [(0, "the initial state is unlike those of the calibration")] * bool(unlike)

    def reason(self, model: Surrogate, trait: str, column: int) -> str:
        limits = range_text(self.input_range[:, [column]], model.system.inputs[column : column + 1])
        return f"the input leaves its range, {limits}, the calibrated one"

    def to_tree(self) -> Tree:
        return {name: value for name, value in vars(self).items() if name != "norm"}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate, norm: Norm) -> "Ranges":
        saved_again = tree.has("start_centre")
        return cls(
            tree.array("input_range", 2, model.input_size),
            tree.array("start_centre", model.state_size) if saved_again else model.initial_state,
            tree.number("start_radius", low=0),
            norm,
        )
