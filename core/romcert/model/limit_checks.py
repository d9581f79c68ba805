"""Whether the solver keeps to a limit, as far as a peak and its bound can tell."""

import re
from dataclasses import dataclass
from typing import Literal

from romcert.amounts import amount_of
from romcert.arrays import shaped
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.peaks import Peak, Subject, plain
from romcert.model.surrogate import Surrogate

_RELATION = re.compile(r"(.*)([<≤>≥])=?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Limit:
    subject: Subject
    value: float
    """In the subject's unit."""
    lower: bool

    @classmethod
    def of(
        cls, model: Surrogate, limit: float | str, of: str | None = None, lower: bool = False
    ) -> "Limit":
        """From a number, or from a text such as "125 °C", "> 0" or "junction < 398 K"."""
        if not isinstance(limit, str):
            return cls(Subject.named(model, of), float(shaped(limit, "The limit")), lower)
        amount = limit
        if relation := _RELATION.fullmatch(limit):
            name, sign, amount = map(str.strip, relation.groups())
            if (name and of not in (None, name)) or (lower and sign in "<≤"):
                raise InvalidInput(f"The limit {limit!r} contradicts `of` or `lower`.")
            of, lower = name or of, sign in ">≥"
        subject = Subject.named(model, of)
        return cls(subject, amount_of(amount, subject.quantity), lower)


@dataclass(frozen=True, eq=False, repr=False)
class LimitCheck:
    """The answer on a limit. In an `if`, it is true only if the limit holds."""

    limit: float
    """In the unit of the peak. It is a lower limit if `peak.lowest` is true."""
    peak: Peak
    """The `Peak` that was compared with it."""
    certificate: str
    """The `Certificate.kind` that the answer rests on."""

    @property
    def margin(self) -> float:
        """The solver stays at least so far inside the limit, if this is positive."""
        return self.peak.low - self.limit if self.peak.lowest else self.limit - self.peak.high

    @property
    def answer(self) -> Literal["holds", "fails", "undecided"]:
        """One of "holds", "fails", or "undecided" if the bound cannot tell. Touching the limit
        holds."""
        peak = self.peak
        if self.margin >= 0:
            return "holds"
        passed = peak.high < self.limit if peak.lowest else peak.low > self.limit
        return "fails" if passed else "undecided"

    def __bool__(self) -> bool:
        return self.answer == "holds"

    def to_tree(self) -> Tree:
        return {
            "answer": self.answer,
            "limit": self.limit,
            "lower": self.peak.lowest,
            "margin": plain(self.margin),
            "certificate": self.certificate,
            "peak": self.peak.to_tree(),
            "text": str(self),
        }

    def __str__(self) -> str:
        peak, quantity = self.peak, self.peak.quantity
        limit = f"{quantity.name} {'>=' if peak.lowest else '<='} {self.limit:.10g} {quantity.unit}"
        statistical = self.certificate == "statistical" and self.answer != "undecided"
        basis = ", by a statistical bound" * statistical
        signed = ", in each component with its sign" * peak.of_components
        return f"{limit.rstrip()}{signed}: {self.answer}{basis}. {peak}."

    def __repr__(self) -> str:
        return f"<{self}>"
