"""What every way of learning has in common. A new one is a `Route` in `jobs.ROUTES`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from romcert.errors import RomcertError, SolverError
from romcert.journal import Journal
from romcert.learning.diagnosis import Diagnosis, diagnose
from romcert.learning.oracle import Oracle
from romcert.learning.pace import Pace, measure_pace, time_queries
from romcert.learning.planning import Plan
from romcert.learning.problem import Problem
from romcert.model import Model
from romcert.spec import JobSpec, groups

Groups = tuple[type[groups.Group], ...]
COMMON: Groups = (groups.General, groups.Training, groups.Sizing, groups.Measures)
LINEAR: dict[str, object] = {
    "degree": 1,
    "lag": 0,
    "theta": 0,
    "ridge": 0,
    "centre": False,
    "scale": False,
    "bases": "joint",
}
"""What is true of every model with a bound for every input."""


class Refused(RomcertError):
    """This route does not suit the job, for this reason. The next one may."""


class NotLinear(Refused):
    """Its runs are no sums of its step responses."""


@dataclass(eq=False)
class Subject:
    """The solver, and what is known of it so far. The routes of a job share it."""

    oracle: Oracle
    checked: Diagnosis | None = None

    @property
    def diagnosis(self) -> Diagnosis:
        """The checks are made when a route first needs them."""
        if self.checked is None:
            self.checked = diagnose(self.oracle)
        return self.checked

    def diagnosis_unless_rejected(self) -> Diagnosis | None:
        """None if a working solver rejects the checks: it may take no state but its own."""
        try:
            return self.diagnosis
        except SolverError:
            if not self.oracle.has_answered:
                raise
            return None

    @cached_property
    def query_seconds(self) -> float:
        self.oracle.begin("checking the solver")
        return time_queries(self.oracle)

    @cached_property
    def pace(self) -> Pace:
        return measure_pace(self.oracle, self.query_seconds)


class Route(ABC):
    """One way from a solver to a model. Each method may raise `Refused`."""

    name: ClassVar[str]
    uses: ClassVar[Groups]
    """The groups of options that it takes beside the common ones."""
    satisfies: ClassVar[dict[str, object]] = {}
    """Values of other options that describe what it does anyway."""
    most: int = 0
    """The steps that it can need after the checks. It follows from the job alone, never a query."""

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        """Take what it needs from `spec`, and refuse what can be refused without a query."""
        taken = {name for group in (*COMMON, *self.uses) for name in group.model_fields}
        for name in spec.given(but=self.satisfies):
            if name not in taken:
                raise Refused(f"The {self.name} does not use `{name}`.")

    @abstractmethod
    def plan(self, subject: Subject) -> Plan:
        """What remains to be spent after the checks. Only a job with a plan is learned."""

    @abstractmethod
    def learn(self, subject: Subject) -> Model: ...
