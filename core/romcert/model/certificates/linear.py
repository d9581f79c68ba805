"""The two-level certificate for affine solvers.

    ‖x_k − V z_k‖ ≤ ‖W y_k − V z_k‖ + ‖x_k − W y_k‖

V is the first n columns of W, so the first term costs no more than y and z. It is nearly the true
error. The second, the tail, is made small by learning and is bounded by `RichModel`.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.linalg import lengths
from romcert.model.certificates.base import (
    Certificate,
    Cover,
    End,
    Flags,
    Richer,
    Tracker,
    first,
    leaves_range,
)
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.scope import Scope
from romcert.model.certificates.spread import Spread
from romcert.model.certificates.two_level import Position, RichModel
from romcert.model.linear_form import Reach
from romcert.model.surrogate import Surrogate

if TYPE_CHECKING:
    from romcert.model.certificates.linear_tracker import Packed

SIFTED = 4
"""More states than this repay a copy of the basis, by which most entries need no test."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearCertificate(Certificate):
    rich: RichModel
    failure_probability: float
    tested: Scope | None
    """None if the solver is declared linear everywhere."""
    further_basis: Matrix
    """(N, s): the columns of W beyond V. Format 1 has only those that hold its initial states."""
    further_coordinates: Matrix
    """(m, s): the same in terms of y."""
    entry_gains: Vector | None
    """(N,): no entry is larger than this times the norm of its state. Format 1 has none."""
    rounding: Vector
    """Evaluating a state errs by at most `rounding[0] + rounding[1] (‖y‖ + ‖z‖)`."""
    output_matrix: Matrix
    """C W."""
    output_gains: Vector
    """The dual norm of each row of C."""

    @property
    def input_range(self) -> Matrix | None:
        """(2, p): the inputs in scope. None stands for all."""
        return None if self.tested is None else self.tested.input_range

    @property
    def radius(self) -> float | None:
        """How far from the reference the solver was tested."""
        return None if self.tested is None else self.tested.radius

    @property
    def promise(self) -> str:
        if self.entry_gains is None:
            condition = "in this range, which was never checked against a run"
        elif self.tested is None:
            condition = "everywhere, as was declared and no run has checked"
        else:
            condition = "in this range, as these runs found it"
        promise = (
            f"If the solver is linear {condition}, then for every input in scope the error is at "
            "most the bound at every step"
        )
        if self.kind == "deterministic":
            return f"{promise}, given the declared growth bound."
        return (
            f"{promise}. romcert's random tests of how errors grow may have been unlucky, with a "
            f"chance of {self.failure_probability:.0e}. That is not the chance that the solver is "
            "nonlinear."
        )

    @property
    def horizon(self) -> int:
        return self.rich.growth.horizon

    @property
    def scope(self) -> list[str]:
        growth = self.rich.growth
        steps = "Any number of" if growth.lasting is not None else f"Up to {growth.horizon:,}"
        if self.tested is None:
            return [f"{steps} steps.", "All inputs and states: the solver is declared affine."]
        return [f"{steps} steps.", *self.tested.lines(self.inputs)]

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker:
        from romcert.model.certificates.linear_tracker import LinearTracker  # it loads Numba

        position, swept = self.start(model, start)
        return LinearTracker(model, self, self._packed, position, self._first_unswept(swept))

    def batch(self, model: Surrogate, runs: Batch) -> Flags:
        if runs.starts.ndim == 1:
            position, swept = self.start(model, runs.starts)
            if runs.steps < self._first_unswept(swept):
                return self._packed.batch(position, runs)
        return super().batch(model, runs)

    def spread(self, model: Surrogate) -> Spread:
        whole = model.rank + self.further_basis.shape[1] == self.rich.operators.rank
        if self.entry_gains is None or not whole:
            return super().spread(model)
        return Spread(
            (model.basis, self.further_basis),
            np.broadcast_to(self.entry_gains, (2, model.state_size)),
        )

    def richer(self, model: Surrogate, parameters: Parameters) -> Richer:
        outputs = Spread((self.output_matrix,), np.tile(self.output_gains, (2, 1)))
        return Richer(self.rich.form, self.spread(model), outputs)

    def cover(
        self, model: Surrogate, start: Vector, parameters: Parameters, box: Matrix, steps: int
    ) -> Cover:
        (position, swept), richer = self.start(model, start), self.richer(model, parameters)
        reach = Reach(richer.form, position.coordinates, box, steps)
        tail, sizes = self.rich.worst_tail(reach, position.tail), lengths(reach.sizes)
        tails = np.column_stack([tail, self.rounding[0] + self.rounding[1] * sizes])
        ends = [end for corner in box for end in self.known_ends(model, corner[None], 0)]
        if (overflow := first(~np.isfinite(tails.sum(axis=1)))) is not None:
            ends.append((overflow, "it overflows"))
        if self.tested is not None and steps > swept:
            unswept = self._first_unswept(swept)
            ends += self.tested.ends_of_reach(model, reach, richer.entries, tail, unswept)
        return Cover(richer, reach, tails, ends)

    @cached_property
    def _packed(self) -> "Packed":
        from romcert.model.certificates.linear_tracker import Packed

        readings = self.output_matrix, self.output_gains, self.rounding
        return Packed(self.rich, self.input_range, *readings)

    def _first_unswept(self, swept: int) -> int:
        """The first step whose state must be tested."""
        return sys.maxsize if self.tested is None else swept + bool(swept)

    def known_ends(self, model: Surrogate, inputs: Matrix, step: int) -> list[End]:
        """Those that need no state, of a run whose `inputs` start at this step."""
        growth, box, ends = self.rich.growth, self.input_range, []
        if growth.lasting is None:
            reason = f"it is certified for {growth.horizon} steps. Learn with a longer `horizon`"
            ends.append((growth.horizon + 1, reason))
        why = "where the solver was tested to be linear. Learn with a wider `input_range`"
        return ends if box is None else ends + leaves_range(model, inputs, box, step, why)

    @np.errstate(over="ignore", invalid="ignore")
    def untested(
        self, model: Surrogate, rich: Matrix, tail: Vector, step: int
    ) -> tuple[list[End], float]:
        """The first of these states, from `step` on, that may lie where no test went. And the
        slack of the last: states that near to it need no such test.

        A step can saturate its result, so that too must lie in the tested range.
        """
        scope, gains, sizes = self.tested, self.entry_gains, lengths(rich)
        assert scope is not None
        row, slack = first(sizes + tail > scope.radius, step), float(scope.radius - sizes[-1])
        ends = [] if row is None else [(row, scope.too_far)]
        if gains is None:
            return ends, slack
        changes = self.changes(model, rich[-SIFTED:])
        if len(rich) <= SIFTED:
            place = scope.first_untested(changes, np.outer(tail, gains))
        else:
            coordinates = np.hstack([rich[:, : model.rank], rich @ self.further_coordinates])
            known = Spread((model.basis, self.further_basis), gains[None])
            place = scope.first_untested_of_many(known, coordinates, tail)
        if place:
            return [(step + place[0], scope.left_by(model, place[1])), *ends], -1.0
        return ends, min(slack, scope.slack(changes[-1], gains))

    def start(self, model: Surrogate, state: Vector | None) -> tuple[Position, int]:
        """Of a run from `state`, or from the model's own: y₀ with what it misses, and the number
        of steps whose states are known to be tested ones."""
        frame, state = model.frame, model.initial_state if state is None else state
        coordinates, swept = np.zeros(self.rich.operators.rank), self.tested
        if state is frame.reference:
            return Position(coordinates), swept.swept_steps if swept else 0
        coordinates[: frame.rank] = frame.compress(state)
        rest = state - frame.reference - frame.basis @ coordinates[: frame.rank]
        further = frame.metric.apply(rest) @ self.further_basis
        coordinates += self.further_coordinates @ further
        rounding = self.rounding[0] + self.rounding[1] * float(np.linalg.norm(coordinates))
        missed = float(frame.metric(rest - self.further_basis @ further))
        if swept is None or swept.starts is None:
            return Position(coordinates, float(missed + rounding)), 0
        # Both sets of coordinates, and what they miss, each carry the round-off once.
        trained = missed + lengths(swept.starts - coordinates).min(initial=np.inf) <= 3 * rounding
        return Position(coordinates, float(missed + rounding)), swept.swept_steps if trained else 0

    def changes(self, model: Surrogate, rich: Matrix) -> Matrix:
        """W y for each row, as far as W is known."""
        further = rich @ self.further_coordinates @ self.further_basis.T
        return np.asarray(rich[:, : model.rank] @ model.basis.T + further)

    def to_tree(self) -> Tree:
        return super().to_tree() | {
            "rich": self.rich.to_tree(),
            "failure_probability": self.failure_probability,
            **({} if self.tested is None else self.tested.to_tree()),
            "start_basis": self.further_basis,
            "start_coordinates": self.further_coordinates,
            "entry_gains": self.entry_gains,
            "rounding": self.rounding,
            "output_matrix": self.output_matrix,
            "output_gains": self.output_gains,
        }

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "LinearCertificate":
        rich = RichModel.read(tree.table("rich"), model.input_size)
        size, entries = rich.operators.rank, model.state_size
        if size < model.rank or model.frame.lift is not None or model.operators.continuous:
            raise tree.fault("rich", "does not fit the model")
        further = tree.array("start_basis", entries, "columns")
        outputs = len(model.system.outputs)
        by_entry = tree.has("entry_gains") or tree.has("state_range")
        tested = Scope.read(tree, model.input_size, entries, size) if tree.has("radius") else None
        return cls(
            kind=tree.value("kind", str),
            rich=rich,
            failure_probability=tree.number("failure_probability", 0, 1),
            tested=tested,
            further_basis=further,
            further_coordinates=tree.array("start_coordinates", size, further.shape[1]),
            entry_gains=tree.array("entry_gains", entries, low=0) if by_entry else None,
            rounding=tree.array("rounding", 2, low=0),
            output_matrix=tree.array("output_matrix", outputs, size),
            output_gains=tree.array("output_gains", outputs, low=0),
        )
