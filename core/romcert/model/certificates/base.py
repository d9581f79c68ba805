"""What all kinds of certificate share."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.model.case import Case
from romcert.model.reader import Reader

if TYPE_CHECKING:
    from romcert.model.model import Model


@dataclass(frozen=True)
class Assumption:
    statement: str
    evidence: str


@dataclass(frozen=True, eq=False)
class Bounds:
    state: Vector
    outputs: Matrix | None
    note: str | None = None

    def until(self, *ends: tuple[int | None, str]) -> "Bounds":
        """Infinite from the earliest of these steps on, with its reason. None means never."""
        reached = [(step, why) for step, why in ends if step is not None and step < len(self.state)]
        if not reached:
            return self
        step, reason = min(reached, key=lambda end: end[0])
        self.state[step:] = np.inf
        if self.outputs is not None:
            self.outputs[step:] = np.inf
        return Bounds(
            self.state, self.outputs, f"The bound is infinite from step {step}: {reason}."
        )


def first(flags: np.typing.NDArray[np.bool], shift: int = 0) -> int | None:
    """The first true index, plus `shift`."""
    return int(flags.argmax()) + shift if flags.any() else None


def leaves_range(inputs: Matrix, input_range: Matrix) -> int | None:
    """The first step whose state follows from an input outside the range."""
    return first(((inputs < input_range[0]) | (inputs > input_range[1])).any(axis=1), shift=1)


def range_text(input_range: Matrix) -> str:
    shown = " × ".join(f"[{low:.4g}, {high:.4g}]" for low, high in input_range.T[:8])
    return str(shown + " × ..." * (input_range.shape[1] > 8))


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate(ABC):
    kind: str
    assumptions: tuple[Assumption, ...] = ()

    @property
    @abstractmethod
    def promise(self) -> str:
        """What the bound means, in plain words."""

    @property
    def scope(self) -> list[str]:
        """Where the bound is finite, in plain words."""
        return []

    @abstractmethod
    def bounds(self, case: Case) -> Bounds | None: ...

    def to_tree(self) -> Tree:
        return {"kind": self.kind, "assumptions": [asdict(each) for each in self.assumptions]}

    @classmethod
    @abstractmethod
    def read(cls, tree: Reader, model: "Model") -> "Certificate":
        """The certificate in `tree`, for a `model` that does not have it yet."""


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

    def bounds(self, case: Case) -> None:
        return None

    def to_tree(self) -> Tree:
        return super().to_tree() | {"reason": self.reason}

    @classmethod
    def read(cls, tree: Reader, model: "Model") -> "Uncertified":
        return cls(assumptions=read_assumptions(tree), reason=tree.value("reason", str))
