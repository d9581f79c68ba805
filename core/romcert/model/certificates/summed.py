"""What the certificates share whose richer model starts at rest, and whose tails follow from the
inputs alone: a constant, a multiple of the activity and, for some, one of the peak.

`activity_k` is the Euclidean norm of 1 and all changes of the inputs so far, each in its swing.
`peak_k` is the largest departure of any input from the base input so far, in its swing.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.base import (
    Certificate,
    Cover,
    End,
    Flags,
    Richer,
    Tracker,
    leaves_range,
    range_text,
)
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.spread import Spread
from romcert.model.dynamics import Dynamics
from romcert.model.dynamics.filters import Filters
from romcert.model.linear_form import LinearForm, Reach
from romcert.model.surrogate import Surrogate

if TYPE_CHECKING:
    from romcert.model.certificates.summed_tracker import Packed


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedCertificate(Certificate):
    rich: Dynamics
    output_matrix: Matrix
    """C W."""
    tails: Matrix
    """A row for each tail: its size in the state's norm, and then in each output."""
    base_input: Vector
    swings: Vector
    input_range: Matrix
    horizon: int

    @property
    def scope(self) -> list[str]:
        inputs = [f"Inputs: {range_text(self.input_range, self.inputs)}."] * bool(self.inputs)
        return [f"Up to {self.horizon:,} steps, from the model's own initial state.", *inputs]

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker:
        from romcert.model.certificates.summed_tracker import SummedTracker  # it loads Numba

        return SummedTracker(model, self._packed_for(model), self._weights(parameters), self.ends)

    def batch(self, model: Surrogate, runs: Batch) -> Flags:
        return self._packed_for(model).batch(self._weights(runs.values), runs)

    def richer(self, model: Surrogate, parameters: Parameters) -> Richer:
        outputs = Spread((self.output_matrix,), self.tails[:, 1:])
        return Richer(self._form(parameters), self.spread(model), outputs)

    def cover(
        self, model: Surrogate, start: Vector, parameters: Parameters, box: Matrix, steps: int
    ) -> Cover:
        richer, (low, high) = self.richer(model, parameters), np.abs(box - self.base_input)
        restless = np.where(high >= low, box[::-1], box)[np.arange(steps) % 2]
        peak = (np.maximum(low, high) / self.swings).max(initial=0) * (np.arange(steps + 1) > 0)
        tails = [np.ones(steps + 1), activities(restless, self.base_input, self.swings), peak]
        reach = Reach(richer.form, np.zeros(len(richer.form.linear)), box, steps)
        ends = [end for corner in box for end in self.ends(model, corner[None], 0)]
        return Cover(richer, reach, np.column_stack(tails[: len(self.tails)]), ends)

    def ends(self, model: Surrogate, inputs: Matrix, step: int) -> list[End]:
        """Of a run whose `inputs` start at this step."""
        why = "where the solver was tested to be linear. Learn with a wider `input_range`"
        last = f"it is certified for {self.horizon} steps. Learn with a longer `horizon`"
        return [(self.horizon + 1, last), *leaves_range(model, inputs, self.input_range, step, why)]

    @abstractmethod
    def _gap(self, model: Surrogate) -> tuple[Matrix, Matrix]:
        """The gap is y less the first times z. The second, unless it is empty, gives its norm."""

    def _weights(self, values: Mapping[str, Floats | float]) -> Floats:
        """Of the terms of the richer model's readout."""
        return self.rich.weights(values) if isinstance(self.rich, Filters) else np.empty(0)

    def _packed_for(self, model: Surrogate) -> "Packed":
        if model not in self._packed:
            from romcert.model.certificates.summed_tracker import Packed  # it loads Numba

            form = self._form({each.name: each.low for each in self.rich.parameters})
            readout = self.rich.readout if isinstance(self.rich, Filters) else form.readout
            embedding, separation = self._gap(model)
            self._packed[model] = Packed(
                form.around(self.base_input),
                readout,
                embedding,
                separation,
                self.output_matrix,
                self.tails,
                self.swings,
                self.input_range,
                self.horizon,
            )
        return self._packed[model]

    @cached_property
    def _packed(self) -> dict[Surrogate, "Packed"]:
        return {}

    def to_tree(self) -> Tree:
        own = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name != "inputs"
        }
        return own | super().to_tree() | {"rich": self.rich.to_tree()}

    @staticmethod
    def read_common(tree: Reader, model: Surrogate, size: int, tails: int) -> dict[str, Any]:
        """For a y of this size, and so many tails."""
        outputs, inputs = len(model.system.outputs), model.input_size
        return {
            "output_matrix": tree.array("output_matrix", outputs, size),
            "tails": tree.array("tails", tails, 1 + outputs, low=0),
            "base_input": tree.array("base_input", inputs),
            "swings": tree.array("swings", inputs, low=1e-300),
            "input_range": tree.array("input_range", 2, inputs),
            "horizon": tree.count("horizon", 1, limits.HORIZON),
        }

    def _form(self, parameters: Parameters) -> LinearForm:
        form = LinearForm.of(self.rich, parameters if self.rich.parameters else {})
        if form is None or form.continuous:
            raise InvalidInput("The certificate's richer model is no linear step.")
        return form


def activities(inputs: Matrix, before: Vector, swings: Vector) -> Vector:
    """At the start, where the input was `before`, and after each of the `inputs`."""
    changes = np.diff(inputs, axis=0, prepend=before[None]) / swings
    return np.asarray(np.sqrt(np.append(1.0, np.vecdot(changes, changes)).cumsum()))
