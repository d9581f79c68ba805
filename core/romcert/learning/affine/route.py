"""Which jobs the linear route takes."""

from dataclasses import replace

from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.affine import pipeline
from romcert.learning.affine.assembly import METHOD
from romcert.learning.affine.defects import NotAffine
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.sweep import Swept
from romcert.learning.aims import Outcome
from romcert.learning.diagnosis import not_affine
from romcert.learning.planning import Plan
from romcert.learning.problem import Problem
from romcert.learning.route import LINEAR, Refused, Route, Subject
from romcert.model import Model
from romcert.spec import JobSpec
from romcert.spec.groups import Checking, Promises, Stored


class ReprojectionRoute(Route):
    name = "route for linear solvers"
    # Runs for a nonlinear model can be refused only once the solver is known to be linear.
    uses = (Promises, Stored, Checking)
    satisfies = LINEAR

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        if problem.varied:
            raise Refused(f"The {self.name} takes no range of `parameters`, only one value each.")
        self.problem = LinearProblem(**problem.common(), promises=spec.only(Promises))
        self.stages = pipeline.stages(self.problem)
        self.saw_departures = False
        """A step was off the linear map by more than noise, if too little to refuse the solver."""
        self.most = pipeline.most_steps(self.problem)
        self._unused = spec.given(Stored, Checking)
        if self.problem.declared_linear:
            self._require_used()

    def plan(self, subject: Subject) -> Plan:
        subject.diagnosis.require_learnable(self.problem, bool(self._unused))
        if subject.diagnosis.not_affine:
            raise Refused(subject.diagnosis.not_affine)
        return Plan(METHOD, self.problem.certificate, self.stages)

    def learn(self, subject: Subject) -> Model:
        return self.outcome(subject).delivered(self.problem)

    def outcome(self, subject: Subject) -> Outcome:
        diagnosis = subject.diagnosis
        try:
            return pipeline.learn(self.problem, subject.oracle, diagnosis, self._tested)
        except NotAffine as bend:
            diagnosis.recheck(subject.oracle)
            finding = not_affine(str(bend))
            report, why = diagnosis.report.replacing(finding), finding.detail
            subject.checked = replace(diagnosis, report=report, degree=None, not_affine=why)
            raise Refused(why) from None

    def _tested(self, swept: Swept) -> None:
        self.saw_departures |= swept.departs
        self._require_used(swept)

    def _require_used(self, swept: Swept | None = None) -> None:
        if self._unused and swept and not swept.complete:
            raise NotAffine("It bends at states that inputs in range can reach.")
        if self._unused:
            raise InvalidInput(
                f"The solver is linear, and the {self.name} does not use `{self._unused[0]}`. "
                'Leave it out for a bound that holds for every input, or set route="nonlinear".'
            )
