"""What all kinds of certificate share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.digits import interval
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.case import Case
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.spread import Spread
from romcert.model.dynamics.base import loop_array
from romcert.model.linear_form import LinearForm, Reach
from romcert.model.norm import Norm
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity


@dataclass(frozen=True)
class Assumption:
    statement: str
    evidence: str


Flags = np.typing.NDArray[np.bool]
End = tuple[int, str]
"""The first step without a finite bound, and why."""


def earliest(ends: list[End], last_step: int) -> End | None:
    return min((end for end in ends if end[0] <= last_step), key=lambda end: end[0], default=None)


def note_on(end: End | None) -> str | None:
    return end and f"The bound is infinite from step {end[0]}: {end[1]}."


@dataclass(frozen=True, eq=False)
class Richer:
    """A linear certificate's richer model y. With y as the gap, a `Spread` reads its changes."""

    form: LinearForm
    entries: Spread
    outputs: Spread


@dataclass(frozen=True, eq=False)
class Cover:
    """All runs of a richer model, and what bounds its error in any of them."""

    richer: Richer
    reach: Reach
    tails: Matrix
    """At each step, the largest that any input gives."""
    ends: list[End]

    @property
    def end(self) -> End | None:
        return earliest(self.ends, self.reach.steps)


class Tracker(ABC):
    """The bound of one run, which goes on piece by piece."""

    def __init__(self, model: Surrogate) -> None:
        self.model, self.step = model, 0
        self.columns = 1 + len(model.system.outputs)
        """Those of the bounds. Any further ones are for details."""
        self.end: End | None = None
        self.retraces = False
        """The caller knows where the bound ends, so costly tests of the scope may be left out."""

    @property
    def note(self) -> str | None:
        return note_on(self.end)

    def advance(self, inputs: Matrix, reduced: Matrix, details: int = 0) -> Matrix:
        """For each row of `reduced`: the bound of the state, that of each output, and, if their
        number is given, the `details` of a `Spread` that has a basis.

        `reduced` holds the model's latest state, and then that after each of the `inputs`.
        """
        bounds = np.empty((len(reduced), self.columns + details))
        self.write(loop_array(inputs)[None], loop_array(reduced)[None], bounds[None])
        return bounds

    def write(self, inputs: Floats, reduced: Floats, bounds: Floats) -> None:
        """The same in given arrays, for a batch of this one run."""
        if self.end is None and (ends := self.fill(inputs, reduced, bounds)):
            self.end = earliest(ends, self.step + inputs.shape[1])
        if self.end is not None:
            bounds[:, max(0, self.end[0] - self.step) :] = np.inf
        self.step += inputs.shape[1]

    @abstractmethod
    def fill(self, inputs: Floats, reduced: Floats, bounds: Floats) -> list[End]:
        """Write the bounds, at least up to the first of the ends that it returns."""

    def overflow(self, bounds: Matrix) -> list[End]:
        step = first(~np.isfinite(bounds[:, 0]), self.step)
        return [] if step is None else [(step, "it overflows")]


def first(flags: Flags, shift: int = 0) -> int | None:
    """The first true index, plus `shift`."""
    return int(flags.argmax()) + shift if flags.any() else None


def leaves_range(model: Surrogate, inputs: Matrix, box: Matrix, step: int, why: str) -> list[End]:
    """The first state that follows from an input outside `box`. The inputs start at `step`."""
    place = first(((inputs < box[0]) | (inputs > box[1])).ravel())
    if place is None:
        return []
    row, column = divmod(place, model.input_size)
    limits = range_text(box[:, [column]], model.system.inputs[column : column + 1])
    return [(step + row + 1, f"the input leaves its range, {limits}, {why}")]


def range_text(box: Matrix, quantities: Sequence[Quantity]) -> str:
    """Of the first few quantities. A limit that is typed back lies inside the range."""
    ranges = (
        f"{each.name} in {interval(low, high)} {each.unit}".rstrip()
        for each, (low, high) in zip(quantities[:8], box.T, strict=False)
    )
    # More than eight would bury the rest of a message.
    return ", ".join(ranges) + ", ..." * (len(quantities) > 8)


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate(ABC):
    """What a model's bound promises, and for which runs."""

    kind: str
    """How sure it is: "deterministic", "probabilistic", "statistical" or "none"."""
    assumptions: tuple[Assumption, ...] = ()
    """What it rests on. Each has a `statement`, and the `evidence` for it."""
    inputs: tuple[Quantity, ...] = ()
    """The model's, by which the scope names them."""

    @property
    @abstractmethod
    def promise(self) -> str:
        """What the bound means, in plain words."""

    @property
    def scope(self) -> list[str]:
        """Where the bound is finite, in plain words."""
        return []

    @property
    def known_inputs(self) -> Matrix | None:
        """A signal in scope, if not every one in range is."""
        return None

    def norm(self, model: Surrogate) -> Norm:
        """In which it bounds the error of the state."""
        return model.frame.metric

    @abstractmethod
    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker | None:
        """For a run from the state `start`. None if there is no bound."""

    def batch(self, model: Surrogate, runs: Batch) -> Flags:
        """Write their bounds, but for the runs that it flags, which need their own tracker."""
        return np.ones(len(runs), bool)

    def spread(self, model: Surrogate) -> Spread:
        """By default, any one entry may hold the whole error."""
        return Spread((), model.frame.metric.entry_gains(model.state_size)[None])

    def richer(self, model: Surrogate, parameters: Parameters) -> Richer | None:
        """None unless the bound holds for every input."""
        return None

    def cover(
        self, model: Surrogate, start: Vector, parameters: Parameters, box: Matrix, steps: int
    ) -> Cover:
        """Of all runs from the state `start` whose inputs stay in `box`, (2, p)."""
        raise InvalidInput(
            "A worst case needs a bound for every input, which only a linear solver earns. "
            f"This model's certificate is {self.kind!r}. {self.promise}"
        )

    def between_steps(self, case: Case, times: Vector, reduced: Matrix, method: str) -> Matrix:
        """The bounds of a continuous model, whose coordinates at these `times` are `reduced`."""
        raise NotImplementedError

    def to_tree(self) -> Tree:
        return {"kind": self.kind, "assumptions": [asdict(each) for each in self.assumptions]}

    @classmethod
    @abstractmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Certificate":
        """The certificate in `tree`, less its assumptions, for a `model` that has none yet."""


def read_assumptions(tree: Reader) -> tuple[Assumption, ...]:
    return tuple(
        Assumption(each.value("statement", str), each.value("evidence", str))
        for each in tree.tables("assumptions")
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Uncertified(Certificate):
    """`reason` says why there is no bound, and what would earn one."""

    kind: str = "none"
    reason: str = ""

    @property
    def promise(self) -> str:
        return f"This model has no error bound. {self.reason}"

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> None:
        return None

    def to_tree(self) -> Tree:
        return super().to_tree() | {"reason": self.reason}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Uncertified":
        return cls(reason=tree.value("reason", str))
