"""Whether a run is like the calibration runs: each of its traits stays within limits.

A trait at step k depends only on the run up to step k.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.files.documents import Tree
from romcert.model.case import Case
from romcert.model.certificates.base import first, range_text
from romcert.model.norm import Norm
from romcert.model.parameters import variables_of
from romcert.model.reader import Reader

if TYPE_CHECKING:
    from romcert.model.model import Model

FIRST_STEP = {
    "start": 0,
    "parameters": 0,
    "inputs": 1,
    "ties": 1,
    "jumps": 2,
    "holds": 2,
    "states": 0,
}
"""The traits, each with the first step whose state it bears on."""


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

    def directions(self, model: "Model") -> Matrix:
        """The trait `states` is these rows times z: `entries` less the reference, then z."""
        return np.vstack([model.basis[self.entries], np.eye(model.rank)])

    def traits(self, case: Case) -> dict[str, Matrix]:
        """A row for each step from the trait's first. `case` has the times of the steps."""
        model, reduced = case.model, case.reduced
        away = np.linalg.norm(reduced[0] - self.usual_start)
        unseen = self.norm(case.start - model.frame.expand(reduced[0]))
        jumps = np.abs(np.diff(case.inputs, axis=0))
        steps = np.arange(1.0, len(jumps) + 1)[:, None]
        return {
            "start": np.array([[away, unseen]]),
            "parameters": variables_of(model.operators.parameters, case.parameters)[None],
            "inputs": case.inputs,
            "ties": case.inputs @ self.ties.T,
            "jumps": jumps,
            "holds": steps - np.maximum.accumulate(steps * (jumps > 0), axis=0),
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
            "That share includes runs that seem unlike them, and whose bound turns infinite: "
            f"judged by the others, {self.unlike} of the {runs} did."
        )

    @property
    def lines(self) -> list[str]:
        box = self.limits["inputs"]
        inputs = f"Inputs in {range_text(box)} that jump and hold still as in the calibration."
        return [inputs] * bool(box.size) + ["A start and states like those of the calibration."]

    def ends(self, case: Case, horizon: int) -> list[tuple[int, str]]:
        """For each trait that leaves its limits, the first step that follows from it, and why."""
        ends = []
        for name, values in self.gauges.traits(_stepwise(case, horizon)).items():
            outside = (values < self.limits[name][0]) | (values > self.limits[name][1])
            if (place := first(outside.ravel())) is not None:
                row, column = divmod(place, outside.shape[1])
                ends.append((FIRST_STEP[name] + row, self._reason(case.model, name, column)))
        return ends

    def _reason(self, model: "Model", trait: str, column: int) -> str:
        limits, entries = self.limits[trait][:, column : column + 1], self.gauges.entries
        which = "the input" if model.input_size == 1 else f"input {column}"
        match trait:
            case "start":
                return "the initial state is unlike those of the calibration"
            case "parameters":
                name = model.operators.parameters[column].name
                return f"the parameter {name!r} is far from its values in the calibration"
            case "inputs":
                return f"{which} leaves {range_text(limits)}, the calibrated range"
            case "ties":
                return "inputs that move together in the calibration move apart"
            case "jumps":
                return f"{which} jumps by over {limits[1, 0]:.4g}, as in no calibration run"
            case "holds":
                return f"{which} holds still for longer than in any calibration run"
        if column >= len(entries):
            return "the state takes a shape that it has in no calibration run"
        state = "state" if model.frame.lift is None else "lifted state"
        extent = range_text(limits + model.frame.reference[entries[column]])
        return f"entry {entries[column]} of the {state} leaves {extent}, the calibrated range"

    def to_tree(self) -> Tree:
        gauges = {name: value for name, value in vars(self.gauges).items() if name != "norm"}
        return {"envelope": gauges | {"limits": self.limits, "unlike": self.unlike}}

    @classmethod
    def read(cls, tree: Reader, model: "Model", norm: Norm, runs: int) -> "Envelope":
        entries = tree.indices("entries", "entries", high=len(model.basis) - 1)
        ties = tree.array("ties", "ties", model.input_size)
        columns = dict.fromkeys(FIRST_STEP, model.input_size) | {
            "start": 2,
            "ties": len(ties),
            "parameters": len(model.operators.parameters),
            "states": len(entries) + model.rank,
        }
        return cls(
            Gauges(entries, ties, tree.array("usual_start", model.rank), norm),
            {name: tree.table("limits").array(name, 2, count) for name, count in columns.items()},
            tree.count("unlike", 0, runs),
        )


def _stepwise(case: Case, horizon: int) -> Case:
    """The case at every step, since a continuous model can leave the limits between its times."""
    dt = case.model.dt
    last = min(horizon, case.times[-1] / dt)
    # A last time between two steps feels one more input, but needs no further state.
    steps, inputs = math.floor(last + 1e-6), case.inputs[: math.ceil(last - 1e-6)]
    times = dt * np.arange(steps + 1.0)
    if np.array_equal(times, case.times[: steps + 1]):
        return replace(case.cut(steps + 1), inputs=inputs)
    return replace(case, inputs=inputs, times=times, known=None)
