"""The scope of a statistical certificate in a file of format version 1."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.model.case import Case
from romcert.model.certificates.base import leaves_range, range_text
from romcert.model.norm import Norm
from romcert.model.reader import Reader

if TYPE_CHECKING:
    from romcert.model.model import Model


@dataclass(frozen=True, eq=False)
class Ranges:
    """A box of inputs and a ball of initial states. Such a file has no record of visited states."""

    input_range: Matrix
    start_centre: Vector
    start_radius: float
    norm: Norm

    def condition(self, runs: int) -> str:
        return "Runs are not compared with the calibration: learn the model again to have that."

    @property
    def lines(self) -> list[str]:
        inputs = [f"Inputs in {range_text(self.input_range)}."] if self.input_range.size else []
        return [*inputs, f"Initial states within {self.start_radius:.4g} of the calibrated one."]

    def ends(self, case: Case, horizon: int) -> list[tuple[int, str]]:
        if self.norm(case.start - self.start_centre) > self.start_radius:
            return [(0, "the initial state is unlike those of the calibration")]
        left = f"the input leaves {range_text(self.input_range)}, the calibrated range"
        step = leaves_range(case.inputs[:horizon], self.input_range)
        return [] if step is None else [(step, left)]

    def to_tree(self) -> Tree:
        return {name: value for name, value in vars(self).items() if name != "norm"}

    @classmethod
    def read(cls, tree: Reader, model: "Model", norm: Norm) -> "Ranges":
        saved_again = tree.has("start_centre")
        return cls(
            tree.array("input_range", 2, model.input_size),
            tree.array("start_centre", model.state_size) if saved_again else _learned_start(model),
            tree.number("start_radius", low=0),
            norm,
        )


def _learned_start(model: "Model") -> Vector:
    """The reference, unless an option moved that. The file's initial state may have been edited."""
    spec = model.provenance.get("spec")
    moved = not isinstance(spec, dict) or spec.get("centre")
    return model.initial_state if moved or model.frame.lift is not None else model.frame.reference
