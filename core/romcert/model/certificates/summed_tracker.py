"""The bounds of a `SummedCertificate` in one run and in a batch, by its compiled loop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.linalg import triangle
from romcert.model.certificates.base import End, Flags, Tracker
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.doubts import DOUBTED
from romcert.model.certificates.summed_kernels import REGIONS, Summed, summed
from romcert.model.dynamics.affine_kernels import NUMBERS, Stepping
from romcert.model.dynamics.batches import in_parts, share
from romcert.model.dynamics.caching import bare, pinned
from romcert.model.dynamics.panels import mixed, panels
from romcert.model.dynamics.vectors import region_size
from romcert.model.linear_form import LinearForm
from romcert.model.surrogate import Surrogate

Ends = Callable[[Surrogate, Matrix, int], list[End]]


class Packed:
    """The gap is y − `embedding` z, and `separation`, unless it is empty, gives its norm.

    y is s of the `form` or, with a `readout`, a weighted sum of its terms times s.
    """

    def __init__(
        self,
        form: LinearForm,
        readout: Floats | None,
        embedding: Matrix,
        separation: Matrix,
        outputs: Matrix,
        tails: Matrix,
        swings: Vector,
        box: Matrix,
        horizon: int,
    ) -> None:
        changes = np.column_stack(
            [form.constant, form.linear - np.eye(len(form.linear)), form.input]
        )
        self._stepping = Stepping.of(changes, form.base_input, form.lag, box)
        self._known = Summed(
            bare(self._stepping),
            panels(np.empty((0, 0)) if readout is None else readout),
            panels(embedding),
            panels(triangle(separation) if separation.size else separation),
            panels(outputs),
            np.array(tails, order="C"),
            swings.copy(),
            len(embedding),
            int(horizon),
        )
        longest = self._stepping.variables, *embedding.shape, len(outputs)
        self._shape = REGIONS, region_size(*longest)

    def begin(self, runs: int, weights: Floats) -> tuple[Any, Floats]:
        """What the loop must know, and the state of these runs."""
        known = self._known
        if weights.size:
            known = known._replace(readout=mixed(known.readout, weights))
        return tuple(known), self._stepping.state(runs, self._shape)

    def batch(self, weights: Floats, runs: Batch) -> Flags:
        doubted = np.zeros(len(runs), bool)

        def fill(part: slice) -> bool:
            known, state = self.begin(len(doubted[part]), share(weights, part))
            summed(known, state, *runs.arrays(part))
            doubted[part] = state[:, NUMBERS, DOUBTED]
            return True

        work = runs.steps * self._shape[1] ** 2
        in_parts(fill, len(runs), work, REGIONS * self._shape[1])
        return doubted


class SummedTracker(Tracker):
    """Only for a run that the loop doubts does it ask for the `ends`."""

    def __init__(self, model: Surrogate, packed: Packed, weights: Vector, ends: Ends) -> None:
        super().__init__(model)
        self._follow, self._ends = pinned(summed, *packed.begin(1, weights)), ends

    def fill(self, inputs: Floats, reduced: Floats, bounds: Floats) -> list[End]:
        if self._follow(inputs, reduced, bounds):
            return []
        return self._ends(self.model, inputs[0], self.step) + self.overflow(bounds[0])
