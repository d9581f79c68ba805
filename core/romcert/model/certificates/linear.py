"""The two-level certificate for affine solvers.

    ‖x_k − V z_k‖ ≤ ‖W y_k − V z_k‖ + ‖x_k − W y_k‖

V is the first n columns of W, so the first term costs no more than y and z. It is nearly the true
error. The second, the tail, is made small by learning and is bounded by `RichModel`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged
from romcert.files.documents import Tree
from romcert.linalg import lengths
from romcert.model.case import Case
from romcert.model.certificates.base import (
    Bounds,
    Certificate,
    first,
    leaves_range,
    range_text,
    read_assumptions,
)
from romcert.model.certificates.two_level import RichModel
from romcert.model.reader import Reader

if TYPE_CHECKING:
    from romcert.model.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearCertificate(Certificate):
    rich: RichModel
    failure_probability: float
    input_range: Matrix | None
    """(2, p): the tested inputs. None if the user declared the solver affine everywhere."""
    radius: float | None
    """The tested distance from the reference state."""
    start_basis: Matrix
    """(N, s): the columns of W, beyond V, that hold the initial states of the training."""
    start_coordinates: Matrix
    """(m, s): the same in terms of y."""
    rounding: Vector
    """Evaluating a state errs by at most `rounding[0] + rounding[1] (‖y‖ + ‖z‖)`."""
    output_matrix: Matrix
    """C W."""
    output_gains: Vector
    """The dual norm of each row of C."""

    @property
    def promise(self) -> str:
        promise = "For every input in scope, the error is at most the bound at every step"
        if self.kind == "deterministic":
            return f"{promise}, given the declared growth bound."
        chance = f"{self.failure_probability:.0e}"
        return f"{promise}, except with probability {chance} over romcert's own random probes."

    @property
    def scope(self) -> list[str]:
        growth = self.rich.growth
        steps = "Any number of" if growth.lasting is not None else f"Up to {growth.horizon:,}"
        if self.input_range is None or self.radius is None:
            return [f"{steps} steps.", "All inputs and states: the solver is declared affine."]
        inputs = [f"Inputs in {range_text(self.input_range)}."] if self.input_range.size else []
        return [f"{steps} steps.", *inputs, f"States within {self.radius:.4g} of the reference."]

    @np.errstate(over="ignore", invalid="ignore")
    def bounds(self, case: Case) -> Bounds:
        steps, n = len(case.inputs), case.model.rank
        state, reach = np.full((2, steps + 1), np.inf)
        outputs = np.full((steps + 1, len(self.output_gains)), np.inf)
        try:
            for rows, rich, tail in self.rich.trace(*self._start(case), case.inputs):
                sizes = lengths(rich)
                reach[rows] = sizes + tail
                rest = tail + self.rounding[0]
                rest += self.rounding[1] * (sizes + lengths(case.reduced[rows]))
                gap = rich.copy()
                gap[:, :n] -= case.reduced[rows]
                state[rows] = lengths(gap) + rest
                outputs[rows] = np.abs(gap @ self.output_matrix.T)
                outputs[rows] += rest[:, None] * self.output_gains
        except Diverged:
            pass  # the steps that were not reached stay infinite
        bounds = Bounds(state, None if case.model.outputs is None else outputs)
        return bounds.until(*self._ends(case, reach))

    def _start(self, case: Case) -> tuple[Vector, float]:
        """y₀, and the distance from W y₀ to the initial state."""
        start, frame = np.zeros(self.rich.operators.rank), case.model.frame
        if case.initial_state is None:
            return start, 0.0
        rest = case.initial_state - frame.reference - frame.basis @ case.reduced[0]
        further = frame.metric.apply(rest) @ self.start_basis
        start[: frame.rank] = case.reduced[0]
        start += self.start_coordinates @ further
        missed = float(frame.metric(rest - self.start_basis @ further))
        return start, missed + self.rounding[0] + self.rounding[1] * float(np.linalg.norm(start))

    def _ends(self, case: Case, reach: Vector) -> list[tuple[int | None, str]]:
        growth, ends = self.rich.growth, list[tuple[int | None, str]]()
        if growth.lasting is None:
            reason = f"it is certified for {growth.horizon} steps. Learn with a longer `horizon`"
            ends.append((growth.horizon + 1, reason))
        if self.input_range is not None and self.radius is not None:
            remedy = "where the solver was tested to be affine. Learn with a wider `input_range`"
            left = f"the input leaves {range_text(self.input_range)}, {remedy}"
            ends.append((leaves_range(case.inputs, self.input_range), left))
            far = f"the state may be beyond {self.radius:.4g} from the reference, {remedy}"
            # A step can saturate its result, so that too must lie in the tested range.
            ends.append((first(reach > self.radius), far))
        return [*ends, (first(~np.isfinite(reach)), "it overflows")]

    def to_tree(self) -> Tree:
        return vars(self) | super().to_tree() | {"rich": self.rich.to_tree()}

    @classmethod
    def read(cls, tree: Reader, model: "Model") -> "LinearCertificate":
        rich = RichModel.read(tree.table("rich"), model.input_size)
        size = rich.operators.rank
        if size < model.rank or model.frame.lift is not None or model.operators.continuous:
            raise tree.fault("rich", "does not fit the model")
        start_basis = tree.array("start_basis", model.state_size, "columns")
        outputs = 0 if model.outputs is None else len(model.outputs.offset)
        tested = tree.has("radius")
        return cls(
            kind=tree.value("kind", str),
            assumptions=read_assumptions(tree),
            rich=rich,
            failure_probability=tree.number("failure_probability", 0, 1),
            input_range=tree.array("input_range", 2, model.input_size) if tested else None,
            radius=tree.number("radius", low=0) if tested else None,
            start_basis=start_basis,
            start_coordinates=tree.array("start_coordinates", size, start_basis.shape[1]),
            rounding=tree.array("rounding", 2, low=0),
            output_matrix=tree.array("output_matrix", outputs, size),
            output_gains=tree.array("output_gains", outputs, low=0),
        )
