"""The certificate for solvers that are linear at each value of their parameters.

A richer model has the delivered one's basis, and more columns. The error is at most the distance
between the two, plus a tail that covers the richer model's own error under every input:

    constant + noise × activity_k + gain × peak_k.

`peak_k` is the largest departure of any input from the base input so far, in its swing.
"""

import math
from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.linalg import lengths
from romcert.model.certificates.base import Certificate, End, Tracker, range_text
from romcert.model.certificates.superposition import activities, ends_of_scope
from romcert.model.dynamics import Stepper
from romcert.model.dynamics.filters import Filters
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False, kw_only=True)
class ParametricCertificate(Certificate):
    kind: str = "statistical"
    rich: Filters
    """On an orthonormal basis W."""
    output_matrix: Matrix
    """C W."""
    tails: Matrix
    """The constant, the noise and the gain: of the state's norm, and then of each output."""
    base_input: Vector
    swings: Vector
    input_range: Matrix
    horizon: int
    coverage: float
    draws: int
    corners: int

    @property
    def promise(self) -> str:
        varied = [each for each in self.rich.parameters if each.low < each.high]
        total = math.prod(2 for _ in varied)
        corners = "every corner" if self.corners == total else f"{self.corners} of the corners"
        logarithmic = ", ".join(each.name for each in varied if each.logarithmic)
        scale = f" (in the logarithm of {logarithmic})" * bool(logarithmic)
        return (
            "If the solver is linear and the same at every time in this range, as its tests found "
            "it, then for every input in scope the error is at most the bound at every step: at "
            f"{corners} of the parameter range, and at {100 * self.coverage:g}% of parameter "
            f"values drawn evenly{scale}. That share is an average over calibrations, here on "
            f"{self.draws} values. It is no promise for a value that you choose: `romcert.certify` "
            "gives one."
        )

    @property
    def scope(self) -> list[str]:
        inputs = [f"Inputs: {range_text(self.input_range, self.inputs)}."] * bool(self.inputs)
        return [f"Up to {self.horizon:,} steps, from the model's own initial state.", *inputs]

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker:
        return ParametricTracker(self, model, parameters)

    def to_tree(self) -> Tree:
        own = {name: value for name, value in vars(self).items() if name != "inputs"}
        return own | super().to_tree() | {"form": "parametric", "rich": self.rich.to_tree()}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "ParametricCertificate":
        outputs, inputs = len(model.system.outputs), model.input_size
        size = tree.table("rich").array("readout", "terms", "modes", "filters").shape[1]
        rich = Filters.read(tree.table("rich"), size)
        same = (rich.input_size, rich.parameters) == (inputs, model.dynamics.parameters)
        if not same or size < model.rank or model.frame.restarts:
            raise tree.fault("rich", "does not fit the model")
        return cls(
            rich=rich,
            output_matrix=tree.array("output_matrix", outputs, size),
            tails=tree.array("tails", 3, 1 + outputs, low=0),
            base_input=tree.array("base_input", inputs),
            swings=tree.array("swings", inputs, low=1e-300),
            input_range=tree.array("input_range", 2, inputs),
            horizon=tree.count("horizon", 1, limits.HORIZON),
            coverage=tree.number("coverage", 0, 1),
            draws=tree.count("draws", 1, limits.BATCH),
            corners=tree.count("corners", 1, limits.BATCH),
        )


class ParametricTracker(Tracker):
    def __init__(
        self, certificate: ParametricCertificate, model: Surrogate, parameters: Parameters
    ) -> None:
        super().__init__(model)
        self._certificate, self._input = certificate, certificate.base_input
        self._activity, self._peak = 1.0, 0.0
        rich = certificate.rich.at(parameters)
        self._rich = Stepper(rich, np.zeros(rich.readout.shape[1]), model.dt)

    def fill(self, bounds: Matrix, inputs: Matrix, reduced: Matrix) -> list[End]:
        known = self._certificate
        ends = ends_of_scope(self, inputs, known.input_range, known.horizon)
        inputs = inputs[: min(ends)[0] - 1 - self.step]
        gap = self._rich.advance(inputs)
        gap[:, : self.model.rank] -= reduced[: len(gap)]
        activity = activities(inputs, self._input, known.swings, self._activity)
        shares = (np.abs(inputs - known.base_input) / known.swings).max(axis=1, initial=0)
        peak = np.maximum.accumulate(np.append(self._peak, shares))
        tail = np.column_stack([np.ones(len(gap)), activity, peak]) @ known.tails
        distance = np.column_stack([lengths(gap), np.abs(gap @ known.output_matrix.T)])
        bounds[: len(gap)] = distance + tail
        self._input = inputs[-1].copy() if len(inputs) else self._input
        self._activity, self._peak = activity[-1], peak[-1]
        return ends
