"""Which jobs are fitted to stored snapshots."""

from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.planning import Plan
from romcert.learning.polynomial import PolynomialRoute, recordings
from romcert.learning.problem import Problem
from romcert.learning.route import Refused, Subject
from romcert.learning.snapshots import pipeline
from romcert.learning.snapshots.folds import require_enough
from romcert.model import Model
from romcert.spec import JobSpec
from romcert.spec.groups import Coordinates, Form, Memory, Stored, Timing


class SnapshotRoute(PolynomialRoute):
    name = "fit to stored snapshots"
    uses = (Stored, Form, Memory, Coordinates, Timing)

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        if not (stored := recordings.stored(self.problem)):
            raise InvalidInput("This `method` needs `snapshots`.")
        if any(each.inputs is None for each in stored):
            raise InvalidInput(
                "A fit to `snapshots` needs the inputs and the parameter values of each. "
                "K inputs go with K + 1 states, of which the first is the initial one."
            )
        require_enough(self.problem)
        for name in spec.given(but={"memory_fit": "joint"}):
            if name in ("input_range", "parameter_samples", "memory_fit", "fill", "derivative"):
                raise Refused(f"The {self.name} does not use `{name}`, which needs queries.")

    def plan(self, subject: Subject) -> Plan:
        return Plan("operator inference from stored snapshots", "none", ())

    def learn(self, subject: Subject) -> Model:
        return pipeline.learn(self.problem)
