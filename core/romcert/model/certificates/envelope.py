"""Whether a run is like the calibration runs: each of its traits stays within limits.

A trait at step k depends only on the run up to step k.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Indices, Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.base import End, first, range_text
from romcert.model.norm import Norm
from romcert.model.parameters import variables_of
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

Traits = tuple[Matrix, Matrix, dict[str, Matrix]]
"""The rows that give the ties from u, those that give the states from z, and all limits."""


@dataclass(frozen=True, eq=False)
class Gauges:
    """What is measured of a run."""

    entries: Indices
    """Of the state or its lift. They stand for all entries that move as they do."""
    ties: Matrix
    """Combinations of the inputs that vary little, such as the difference of two equal ones."""
    usual_start: Vector
    """The mean coordinates of the calibration's initial states."""
    norm: Norm

    def directions(self, model: Surrogate) -> Matrix:
        """The trait `states` is these rows times z: `entries` less the reference, then z."""
        return np.vstack([model.basis[self.entries], np.eye(model.rank)])

    def at_start(self, model: Surrogate, start: Vector, values: Parameters) -> dict[str, Matrix]:
        reduced = model.start(start)
        away = np.linalg.norm(reduced - self.usual_start)
        return {
            "start": np.array([[away, self.norm(start - model.frame.expand(reduced))]]),
            "parameters": variables_of(model.dynamics.parameters, values)[None],
        }

    def along(self, model: Surrogate, inputs: Matrix, reduced: Matrix) -> dict[str, Matrix]:
        """Each trait's last row bears on the last state."""
        jumps = np.abs(np.diff(inputs, axis=0))
        steps = np.arange(1.0, len(jumps) + 1)[:, None]
        return {
            "inputs": inputs,
            "ties": inputs @ self.ties.T,
            "jumps": jumps,
            "holds": steps - np.maximum.accumulate(np.where(jumps > 0, steps, 0), axis=0),
            "states": reduced @ self.directions(model).T,
        }


@dataclass(frozen=True, eq=False)
class Envelope:
    gauges: Gauges
    limits: dict[str, Matrix]
    """For each trait, the lowest and the highest value of each column."""
    unlike: int
    """How many calibration runs leave the limits that the others would set."""

    def condition(self, runs: int) -> str:
        return (
            "A run that seems unlike them gets an infinite bound, which counts as holding. "
            f"Compared with the others, {self.unlike} of the {runs} would have got one."
        )

    def lines(self, names: Sequence[Quantity]) -> list[str]:
        box = range_text(self.limits["inputs"], names)
        inputs = f"Inputs: {box}, that jump and hold still as in the calibration."
        return [inputs] * bool(names) + ["A start and states like those of the calibration."]

    def traits(self, model: Surrogate) -> Traits:
        return self.gauges.ties, self.gauges.directions(model), self.limits

    def ends_at_start(self, model: Surrogate, start: Vector, parameters: Parameters) -> list[End]:
        ends = []
        for name, (values,) in self.gauges.at_start(model, start, parameters).items():
            low, high = self.limits[name]
            if (column := first((values < low) | (values > high))) is not None:
                ends.append((0, self.reason(model, name, column)))
        return ends

    def reason(self, model: Surrogate, trait: str, column: int) -> str:
        """Why the bound ends if this column of a trait leaves its limits."""
        limits, entries = self.limits[trait][:, column : column + 1], self.gauges.entries
        named = model.system.inputs[column : column + 1]
        match trait:
            case "start":
                return "the initial state is unlike those of the calibration"
            case "parameters":
                name = model.dynamics.parameters[column].name
                return f"the parameter {name!r} is far from its values in the calibration"
            case "inputs":
                return f"the input leaves its calibrated range, {range_text(limits, named)}"
            case "ties":
                return "inputs that move together in the calibration move apart"
            case "jumps":
                return f"{named[0].name} jumps by over {limits[1, 0]:.4g}, as in no calibration run"
            case "holds":
                return f"{named[0].name} holds still for longer than in any calibration run"
        if column >= len(entries):
            return "the state takes a shape that it has in no calibration run"
        entry, reference = int(entries[column]), model.frame.reference
        which = Quantity(f"lifted_{entry + 1}") if model.frame.lift else model.system.entry(entry)
        extent = range_text(limits + reference[entry], [which])
        return f"the state leaves its calibrated range, {extent}"

    def to_tree(self) -> Tree:
        gauges = {name: value for name, value in vars(self.gauges).items() if name != "norm"}
        return {"envelope": gauges | {"limits": self.limits, "unlike": self.unlike}}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate, norm: Norm, runs: int) -> "Envelope":
        entries = tree.indices("entries", "entries", high=len(model.basis) - 1)
        ties = tree.array("ties", "ties", model.input_size)
        columns = dict.fromkeys(["inputs", "jumps", "holds"], model.input_size) | {
            "start": 2,
            "ties": len(ties),
            "parameters": len(model.dynamics.parameters),
            "states": len(entries) + model.rank,
        }
        return cls(
            Gauges(entries, ties, tree.array("usual_start", model.rank), norm),
            {name: tree.table("limits").array(name, 2, count) for name, count in columns.items()},
            tree.count("unlike", 0, runs),
        )
