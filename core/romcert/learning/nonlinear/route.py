"""Which jobs leave the model's form open, what they train on, and how the solver is asked."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from romcert.journal import Journal
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.nonlinear import budget, pipeline
from romcert.learning.pace import SLOW_QUERY
from romcert.learning.planning import Plan
from romcert.learning.polynomial import PolynomialRoute, cost
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.problem import Problem
from romcert.learning.route import Refused, Subject
from romcert.learning.scenarios import Experiment, Resolver
from romcert.model import Model
from romcert.signals import Family, MixedFamily
from romcert.spec import JobSpec
from romcert.spec.groups import Coordinates, Form, Memory, Stored, Timing, Training

FIRST_RUNS = 8
"""Of a job that gives only a range. They span enough of a basis to recover a polynomial on."""
SLOW_LAUNCH = 3
"""Steps that take as long as a launch. A lone query teaches about as much as three of a run."""


class NonlinearRoute(PolynomialRoute):
    """A job that states the form of its model gets that polynomial, and no contest."""

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        memory = [name for name in spec.given(Memory) if name in ("lag", "memory_fit")]
        self._stated = spec.given(Stored, Form, Coordinates, Timing) + memory
        if self._stated and not problem.info.restarts:
            raise Refused(f"`{self._stated[0]}` needs a solver that restarts from any state.")
        if not problem.info.restarts and (spec.rank or 0) > problem.size:
            raise Refused(
                f"The rank of a nonlinear model is at most {problem.size}, the size of the state."
            )
        self._filling = problem.any_input and not self._stated
        self._asks_for_bound = bool(spec.calibration)
        if self._filling:
            problem, spec = _filling_the_range(problem, spec, journal)
        super().__init__(problem, spec, journal)
        declared = [each for each in spec.inputs if isinstance(each, Family)]
        self._families = declared or self.problem.families
        self.most = cost.most_steps(self.problem) * problem.info.restarts
        self.most += 0 if self._stated else budget.most_steps(self.problem)

    def plan(self, subject: Subject) -> Plan:
        if self._stated:
            return super().plan(subject)
        diagnosis, problem = self._diagnosis(subject), self._affordable(subject)
        if diagnosis is not None:
            diagnosis.require_learnable(problem)
            if diagnosis.degree or not self._families:
                return cost.plan(problem, diagnosis)
        return budget.plan(problem, subject.oracle, bool(self._families), diagnosis is not None)

    def learn(self, subject: Subject) -> Model:
        if self._stated:
            return super().learn(subject)
        diagnosis, problem = self._diagnosis(subject), self._affordable(subject)
        return pipeline.learn(problem, subject.oracle, self._families, diagnosis)

    def _diagnosis(self, subject: Subject) -> Diagnosis | None:
        """None if the solver is to be asked for whole runs only."""
        oracle, info = subject.oracle, self.problem.info
        if not info.restarts:
            return None
        if not info.rollout or oracle.uninterrupted_steps < self.problem.horizon:
            return subject.diagnosis
        # A few given signals are too little to learn from alone, whatever a query costs.
        if self._families and oracle.decided("dear launches", lambda: _has_slow_launches(subject)):
            return None
        diagnosis = subject.diagnosis_unless_rejected()
        return diagnosis if diagnosis and diagnosis.report.fit else None

    def _affordable(self, subject: Subject) -> PolynomialProblem:
        """Under a low `max_steps`, runs that the job did not ask for give way."""
        problem, left = self.problem, subject.oracle.steps_left
        if not self._filling:
            return problem
        spare = left - cost.calibrating(problem).steps
        if spare < FIRST_RUNS * problem.horizon and not self._asks_for_bound:
            problem, spare = replace(problem, calibration=[]), left
        # Half of it stays for queries, and for runs to judge by.
        return replace(
            problem, training=problem.training[: max(1, int(spare / 2 / problem.horizon))]
        )


def _has_slow_launches(subject: Subject) -> bool:
    """A program's launches may each take a licence, or a place in a queue, however short."""
    if subject.query_seconds < SLOW_QUERY:
        return False
    wrapped = subject.oracle.problem.info.wrapped
    return wrapped or subject.pace.launch > SLOW_LAUNCH * subject.pace.step


def _filling_the_range(
    problem: Problem, spec: JobSpec, journal: Journal | None
) -> tuple[Problem, JobSpec]:
    """As if the job had declared a mixed family. Both ends of the range are held too."""
    family = MixedFamily.filling(problem.box, FIRST_RUNS - 2)
    resolver = Resolver(problem.info, spec.only(Training), journal)
    held = [np.tile(end, (problem.horizon, 1)) for end in problem.box[::-1]]
    signals = held + resolver.signals([family], "mixed inputs", problem.rng("mixed inputs"))
    starts = resolver.initial_states()
    pairs = islice(zip(cycle(signals), cycle(starts)), max(len(signals), len(starts)))
    training = [Experiment(*pair) for pair in pairs]
    return replace(problem, training=training), spec.model_copy(update={"inputs": [family]})
