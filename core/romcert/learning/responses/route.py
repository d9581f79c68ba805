"""Which jobs can be learned from step responses."""

from contextlib import suppress
from dataclasses import replace

from romcert.arrays import Matrix
from romcert.errors import SolverError
from romcert.journal import Journal
from romcert.learning.aims import Outcome
from romcert.learning.oracle import Oracle
from romcert.learning.planning import Plan, Stage
from romcert.learning.problem import Problem
from romcert.learning.responses.assembly import METHOD, assemble
from romcert.learning.responses.experiments import Laboratory, further_runs, planned_runs
from romcert.learning.responses.stored import stored_findings
from romcert.learning.responses.trials import FURTHER_TESTS
from romcert.learning.route import LINEAR, NotLinear, Refused, Route, Subject
from romcert.model import Model
from romcert.scratch import NoRoom
from romcert.spec import JobSpec
from romcert.spec.groups import Stored


class ResponseRoute(Route):
    name, uses = "route by step responses", ()
    # Its runs also measure start-up steps and noise, so a promise of linearity saves none.
    satisfies = LINEAR | {"affine": True}

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        self.problem, (responses, tests) = problem, planned_runs(problem)
        self.stages = (
            Stage("measuring step responses", responses * problem.horizon, runs=responses),
            Stage("testing superposition", tests * problem.horizon, runs=tests),
        )
        ranges = 1 + len(problem.wider_boxes)
        self.most = ranges * (responses + tests + further_runs(problem)) * problem.horizon
        _require_plain(self.name, problem)
        # With one start-up step, as most multistep schemes have.
        runs = responses + tests + (FURTHER_TESTS + problem.input_size) * bool(problem.input_size)
        self._states = runs * (problem.horizon + 1)

    def plan(self, subject: Subject) -> Plan:
        info = self.problem.info
        if info.rollout and (info.max_batch or self.problem.horizon) < self.problem.horizon:
            raise Refused(f"The {self.name} needs a worker that runs the whole horizon at once.")
        try:
            subject.oracle.scratch(self._states)
        except NoRoom as lack:
            # Without restarts, no other route could do with less.
            raise Refused(str(lack)) if info.restarts else lack from None
        return Plan(METHOD, "deterministic", self.stages)

    def learn(self, subject: Subject) -> Model:
        return self.outcome(subject).delivered(self.problem)

    def outcome(self, subject: Subject) -> Outcome:
        for box in self.problem.wider_boxes:
            with suppress(NotLinear, SolverError):  # the range of the training may still pass
                return self._within(box, subject.oracle)
        return self._within(self.problem.box, subject.oracle)

    def _within(self, box: Matrix, oracle: Oracle) -> Outcome:
        problem, values = self.problem, self.problem.middle_parameters
        with oracle.scratch(self._states) as scratch:
            return assemble(problem, Laboratory(problem, oracle, box, values, scratch).examine())


class StoredResponseRoute(Route):
    """For stored runs under held inputs, with no solver."""

    name, uses = "route by stored step responses", (Stored,)
    satisfies = LINEAR | {"affine": True, "method": "snapshots"}

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        _require_plain(self.name, problem)
        self._findings, self._untested = stored_findings(problem, spec.snapshots)
        self.problem = replace(problem, any_input=True, horizon=self._findings.responses.horizon)

    def plan(self, subject: Subject) -> Plan:
        return Plan(METHOD, "deterministic", ())

    def learn(self, subject: Subject) -> Model:
        return assemble(self.problem, self._findings, self._untested).delivered(self.problem)


def _require_plain(name: str, problem: Problem) -> None:
    if problem.varied:
        raise Refused(f"The {name} takes no range of `parameters`.")
    require_one_start(name, problem)


def require_one_start(name: str, problem: Problem) -> None:
    obstacles = {
        "second `initial_state`": len({each.initial_state.tobytes() for each in problem.training})
        > 1,
        "`basis`": problem.sizing.basis is not None,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise Refused(f"The {name} takes no {obstacle}.")
