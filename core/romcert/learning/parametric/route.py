"""Which jobs over a range of parameters get a bound for every input, and from which queries."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from romcert.errors import SolverError
from romcert.journal import Journal
from romcert.learning.linear import WORTH_A_SWITCH
from romcert.learning.pace import SLOW_QUERY, measure_pace
from romcert.learning.parametric import pipeline
from romcert.learning.parametric.assembly import method_of
from romcert.learning.parametric.by_runs import StepResponses
from romcert.learning.parametric.by_steps import LocalModels, usual_steps
from romcert.learning.parametric.sites import Source
from romcert.learning.planning import Plan
from romcert.learning.problem import Problem
from romcert.learning.responses.route import require_one_start
from romcert.learning.responses.trials import QUICK
from romcert.learning.route import LINEAR, NotLinear, Refused, Route, Subject
from romcert.model import Model
from romcert.model.parameters import natural
from romcert.spec import JobSpec
from romcert.spec.groups import Checking

QUIET = 1e-6
"""The most noise, summed over a run and as a share of a step, with which local models stay a
hundred times below the default aim."""


class ParametricRoute(Route):
    name, uses = "route for linear solvers with a range of `parameters`", (Checking,)
    satisfies = LINEAR | {"affine": True}

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        for name in spec.given(Checking):
            if name != "coverage":
                raise Refused(f"The {self.name} does not use `{name}`.")
        if not problem.varied:
            raise Refused(f"The {self.name} needs one, as in (low, high).")
        require_one_start(self.name, problem)
        self._problem = replace(problem, parameters=natural(problem.parameters))
        self._coverage = spec.coverage
        self._by_runs: bool | None = None
        self._thrifty: bool | None = None
        ranges = 1 + len(problem.wider_boxes)
        self.most = ranges * pipeline.most_steps(problem, spec.coverage)

    def plan(self, subject: Subject) -> Plan:
        source = self._source(subject, self._problem)
        stages = pipeline.stages(source, self._coverage)
        if (needed := self._needed(source)) > subject.oracle.steps_left:
            raise Refused(
                f"The {self.name} needs over {needed:,} steps. Raise `max_steps`, or lower "
                "`coverage`."
            )
        return Plan(method_of(source), "statistical", stages)

    def learn(self, subject: Subject) -> Model:
        problem = self._problem
        for box in problem.wider_boxes:
            with suppress(NotLinear, SolverError):  # the range of the training may still pass
                return self._learn(subject, replace(problem, box=box))
        if not self._by_runs:
            # A local model's state may lie a hair beyond what the solver takes. Runs have none.
            with suppress(SolverError):
                return self._learn(subject, problem)
            self._by_runs = True
        return self._learn(subject, problem)

    def _learn(self, subject: Subject, problem: Problem) -> Model:
        model = pipeline.learn(self._source(subject, problem), self._coverage).delivered(problem)
        if not self._by_runs:
            subject.diagnosis.recheck(subject.oracle)
        return model

    def _source(self, subject: Subject, problem: Problem) -> Source:
        if self._by_runs is None:
            self._by_runs = self._needs_runs(subject)
        if not self._by_runs:
            return LocalModels(problem, subject.oracle, subject.diagnosis)
        if problem.info.rollout and subject.oracle.uninterrupted_steps < problem.horizon:
            raise Refused(f"The {self.name} needs a worker that runs the whole horizon at once.")
        source = StepResponses(problem, subject.oracle)
        if self._thrifty is None:
            slow = subject.oracle.decided("slow runs", lambda: _run_seconds(subject) >= QUICK)
            self._thrifty = slow or self._needed(source) > subject.oracle.steps_left
        source.thrifty = self._thrifty and problem.input_size > 0
        return source

    def _needed(self, source: Source) -> int:
        stages = pipeline.stages(source, self._coverage)
        return sum(each.steps for each in stages if each.name != pipeline.BETWEEN)

    def _needs_runs(self, subject: Subject) -> bool:
        """Local models need restarts that are faithful, nearly exact and not slow."""
        problem, oracle = self._problem, subject.oracle
        if not problem.info.restarts:
            return True
        quicker = partial(self._runs_are_quicker, subject)
        if problem.info.rollout and oracle.decided("sites by runs", quicker):
            return True
        if (diagnosis := subject.diagnosis_unless_rejected()) is None:
            return True
        if problem.info.rollout and not diagnosis.report.fit:
            return True
        diagnosis.require_learnable(problem)
        if diagnosis.not_affine:
            raise Refused(diagnosis.not_affine)
        size = diagnosis.known.size
        return bool(problem.horizon * diagnosis.noise(size) > QUIET * size)

    def _runs_are_quicker(self, subject: Subject) -> bool:
        """One site's runs are much quicker than its single steps."""
        if subject.query_seconds < SLOW_QUERY:
            return False
        problem, pace = self._problem, subject.pace
        runs = StepResponses(problem, subject.oracle).stage("", 1, checked=True)
        return WORTH_A_SWITCH * pace.seconds((runs,)) < usual_steps(problem) * subject.query_seconds


def _run_seconds(subject: Subject) -> float:
    """By a second launch, since a first may be slow for other reasons."""
    oracle, first = subject.oracle, subject.query_seconds
    again = oracle.timed(1, as_run=not oracle.problem.info.restarts)
    pace = measure_pace(oracle, min(first, again))
    return pace.launch + oracle.problem.horizon * pace.step
