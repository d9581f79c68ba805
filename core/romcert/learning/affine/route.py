"""Which jobs the linear route takes."""

from dataclasses import replace

from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.affine import pipeline
from romcert.learning.affine.assembly import METHOD
from romcert.learning.affine.defects import NotAffine
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.sweep import Swept
from romcert.learning.diagnosis import not_affine
from romcert.learning.planning import Plan
from romcert.learning.problem import Problem
from romcert.learning.route import Refused, Route, Subject
from romcert.model import Model
from romcert.spec import JobSpec
from romcert.spec.groups import Checking, Promises, Stored


class LinearRoute(Route):
    name = "route for linear solvers"
    # Runs for a nonlinear model can be refused only once the solver is known to be linear.
    uses = (Promises, Stored, Checking)
    satisfies = {
        "degree": 1,
        "lag": 0,
        "theta": 0,
        "ridge": 0,
        "centre": False,
        "scale": False,
        "bases": "joint",
    }

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        if problem.varied:
            raise Refused(f"The {self.name} takes no range of `parameters`, only one value each.")
        self.problem = LinearProblem(**problem.common(), promises=spec.only(Promises))
        self._unused = spec.given(Stored, Checking)
        if self.problem.declared_linear:
            self._require_used()

    def plan(self, subject: Subject) -> Plan:
        subject.diagnosis.require_learnable(self.problem, bool(self._unused))
        if subject.diagnosis.not_affine:
            raise Refused(subject.diagnosis.not_affine)
        return Plan(METHOD, self.problem.certificate, pipeline.stages(self.problem))

    def learn(self, subject: Subject) -> Model:
        diagnosis = subject.diagnosis
        try:
            return pipeline.learn(self.problem, subject.oracle, diagnosis, self._require_used)
        except NotAffine as bend:
            diagnosis.recheck(subject.oracle)
            finding = not_affine(str(bend))
            report, why = diagnosis.report.replacing(finding), finding.detail
            subject.checked = replace(diagnosis, report=report, degree=None, not_affine=why)
            raise Refused(why) from None

    def _require_used(self, swept: Swept | None = None) -> None:
        if self._unused and swept and not swept.complete:
            raise NotAffine("It bends at states that inputs in range can reach.")
        if self._unused:
            raise InvalidInput(
                f"The solver is linear, and the {self.name} does not use `{self._unused[0]}`. "
                'Leave it out for a bound that holds for every input, or set method="designed" '
                "for a polynomial model."
            )
