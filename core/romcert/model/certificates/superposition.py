"""The certificate for linear solvers that are known by their step responses.

A richer model y follows the measured responses almost to their noise. With x = reference + W y and
the delivered model's x = reference + W T z, each entry and output errs by at most

    |W (y_k − T z_k)| + noise + misfit × activity_k.

`activity_k` is the Euclidean norm of 1 and all changes of the inputs so far, each in its swing.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import Diverged, InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.linalg import lengths
from romcert.model.certificates.base import (
    Certificate,
    Cover,
    End,
    Tracker,
    first,
    leaves_range,
    range_text,
)
from romcert.model.certificates.spread import Spread
from romcert.model.dynamics import Dynamics, Stepper, read_dynamics
from romcert.model.linear_form import LinearForm, Reach
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False, kw_only=True)
class SuperpositionCertificate(Certificate):
    kind: str = "deterministic"
    rich: Dynamics
    rich_basis: Matrix
    """W, (N, m)."""
    embedding: Matrix
    """T, (m, n)."""
    separation: Matrix
    """R, such that the norm of W y is ‖R y‖."""
    output_matrix: Matrix
    """C W."""
    tails: Matrix
    """The noise and the misfit: of the state's norm, and then of each output."""
    entry_tails: Matrix
    """The same for each entry of the state."""
    base_input: Vector
    swings: Vector
    input_range: Matrix
    horizon: int
    test_runs: int

    @property
    def promise(self) -> str:
        found = "as these runs found it" if self.test_runs else "which was NOT tested by any run"
        return (
            f"If the solver is linear and the same at every time in this range, {found}, then for "
            "every input in scope the error is at most the bound at every step."
        )

    @property
    def scope(self) -> list[str]:
        inputs = [f"Inputs: {range_text(self.input_range, self.inputs)}."] * bool(self.inputs)
        return [f"Up to {self.horizon:,} steps, from the model's own initial state.", *inputs]

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker:
        return SuperpositionTracker(self, model)

    def spread(self, model: Surrogate) -> Spread:
        return Spread((self.rich_basis,), self.entry_tails)

    def cover(
        self, model: Surrogate, start: Vector, parameters: Parameters, box: Matrix, steps: int
    ) -> Cover:
        reach, restless = from_rest(self.rich, parameters, self.base_input, box, steps)
        activity = activities(restless, self.base_input, self.swings)
        ends = ends_of_scope(
            self.tracker(model, start, {}), restless, self.input_range, self.horizon
        )
        outputs = Spread((self.output_matrix,), self.tails[:, 1:])
        tails = np.column_stack([np.ones(steps + 1), activity])
        return Cover(reach, self.spread(model), outputs, tails, ends)

    def to_tree(self) -> Tree:
        own = {name: value for name, value in vars(self).items() if name != "inputs"}
        return own | super().to_tree() | {"form": "superposition", "rich": self.rich.to_tree()}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "SuperpositionCertificate":
        basis = tree.array("rich_basis", model.state_size, "columns")
        size, outputs, inputs = basis.shape[1], len(model.system.outputs), model.input_size
        rich = read_dynamics(tree.table("rich"), max(size, 1))
        if rich.input_size != inputs or rich.parameters or model.frame.restarts or not size:
            raise tree.fault("rich", "does not fit the model")
        return cls(
            rich=rich,
            rich_basis=basis,
            embedding=tree.array("embedding", size, model.rank),
            separation=tree.array("separation", "rows", size),
            output_matrix=tree.array("output_matrix", outputs, size),
            tails=tree.array("tails", 2, 1 + outputs, low=0),
            entry_tails=tree.array("entry_tails", 2, model.state_size, low=0),
            base_input=tree.array("base_input", inputs),
            swings=tree.array("swings", inputs, low=1e-300),
            input_range=tree.array("input_range", 2, inputs),
            horizon=tree.count("horizon", 1, limits.HORIZON),
            test_runs=tree.count("test_runs", 0, limits.SIGNALS),
        )


def activities(inputs: Matrix, before: Vector, swings: Vector, so_far: float = 1.0) -> Vector:
    """At the step whose input was `before`, and after each of the `inputs`."""
    changes = np.diff(inputs, axis=0, prepend=before[None]) / swings
    return np.asarray(np.sqrt(np.append(so_far**2, np.vecdot(changes, changes)).cumsum()))


def from_rest(
    rich: Dynamics, parameters: Parameters, base_input: Vector, box: Matrix, steps: int
) -> tuple[Reach, Matrix]:
    """The reach of a richer model from y = 0, and the input with the most activity in it."""
    if (form := LinearForm.of(rich, parameters)) is None:
        raise InvalidInput("The certificate's richer model is not linear.")
    low, high = np.abs(box - base_input)
    restless = np.where(high >= low, box[::-1], box)[np.arange(steps) % 2]
    return Reach(form, np.zeros(len(form.linear)), box, steps), restless


def ends_of_scope(tracker: Tracker, inputs: Matrix, box: Matrix, horizon: int) -> list[End]:
    why = "where the solver was tested to be linear. Learn with a wider `input_range`"
    last = (horizon + 1, f"it is certified for {horizon} steps. Learn with a longer `horizon`")
    return [last, *leaves_range(tracker.model, inputs, box, tracker.step, why)]


class SuperpositionTracker(Tracker):
    def __init__(self, certificate: SuperpositionCertificate, model: Surrogate) -> None:
        super().__init__(model)
        self._certificate, self._input, self._activity = certificate, certificate.base_input, 1.0
        self._rich = Stepper(certificate.rich, np.zeros(len(certificate.embedding)), model.dt)

    @np.errstate(over="ignore", invalid="ignore")
    def fill(self, bounds: Matrix, inputs: Matrix, reduced: Matrix) -> list[End]:
        certificate = self._certificate
        ends = ends_of_scope(self, inputs, certificate.input_range, certificate.horizon)
        inputs = inputs[: min(ends)[0] - 1 - self.step]
        rows = slice(len(inputs) + 1)
        activity = activities(inputs, self._input, certificate.swings, self._activity)
        with suppress(Diverged):  # the bound then stays infinite
            gap = self._rich.advance(inputs) - reduced[rows] @ certificate.embedding.T
            bounds[rows, 0] = lengths(gap @ certificate.separation.T)
            bounds[rows, 1 : self.columns] = np.abs(gap @ certificate.output_matrix.T)
            tails = np.column_stack([np.ones(len(gap)), activity])
            bounds[rows, : self.columns] += tails @ certificate.tails
            if bounds.shape[1] > self.columns:
                bounds[rows, self.columns :] = np.hstack([gap, tails])
        self._input, self._activity = np.vstack([self._input, inputs[-1:]])[-1], activity[-1]
        overflow = first(~np.isfinite(bounds[rows, 0]), self.step)
        return ends if overflow is None else [*ends, (overflow, "it overflows")]
