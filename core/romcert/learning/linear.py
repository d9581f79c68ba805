"""Choose between the two ways to a bound for every input: by their cost, and by what they reach."""

from contextlib import suppress
from functools import partial

from romcert.errors import OutOfReach, SolverError
from romcert.journal import Journal
from romcert.learning.affine import ReprojectionRoute
from romcert.learning.aims import POOR, Outcome
from romcert.learning.pace import SLOW_QUERY
from romcert.learning.planning import Plan
from romcert.learning.problem import Problem
from romcert.learning.responses import ResponseRoute
from romcert.learning.route import Refused, Route, Subject
from romcert.model import Model
from romcert.spec import JobSpec

WORTH_A_SWITCH = 2.0
"""Times faster or tighter than re-projection, which also gives new initial states and longer
horizons. Timings vary by less than this, so the choice is stable."""


class LinearRoute(Route):
    """Re-projection, unless the solver cannot restart, launches are slow, or it falls short."""

    name = ReprojectionRoute.name
    uses = ReprojectionRoute.uses
    satisfies = ReprojectionRoute.satisfies

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        self._problem, self._reprojection = problem, ReprojectionRoute(problem, spec, journal)
        self._responses: ResponseRoute | None = None
        with suppress(Refused):
            self._responses = ResponseRoute(problem, spec, journal)
        self.most = self._reprojection.most + (self._responses.most if self._responses else 0)
        self._first: ReprojectionRoute | ResponseRoute | None = None

    def plan(self, subject: Subject) -> Plan:
        self._first = self._first or self._choose(subject)
        return self._first.plan(subject)

    def learn(self, subject: Subject) -> Model:
        if self._first is not self._reprojection:
            assert self._first is not None
            return self._first.learn(subject)
        try:
            outcome = self._reprojection.outcome(subject)
        except (OutOfReach, SolverError):
            if (second := self._second_opinion(subject)) is None:
                raise
            return second.delivered(self._problem)
        second = self._second_opinion(subject) if self._falls_short(outcome) else None
        outcome = second if second and self._is_better(second, outcome) else outcome
        return outcome.delivered(self._problem)

    def _choose(self, subject: Subject) -> ReprojectionRoute | ResponseRoute:
        if (responses := self._affordable(subject)) is None:
            return self._reprojection
        faster = partial(self._is_faster, subject, responses)
        if self._problem.info.rollout and subject.oracle.decided("route", faster):
            return responses
        if (diagnosis := subject.diagnosis_unless_rejected()) is None:
            return responses
        unfit = self._problem.info.rollout and not diagnosis.report.fit
        return responses if unfit else self._reprojection

    def _is_faster(self, subject: Subject, responses: ResponseRoute) -> bool:
        if subject.query_seconds < SLOW_QUERY:
            return False
        by_runs = subject.pace.seconds(responses.stages)
        by_steps = subject.pace.seconds(self._reprojection.stages)
        if self._problem.info.wrapped:
            # A program prints few digits. Re-projection then often falls short, and pays for the
            # responses as well, so it is the one that must be clearly faster.
            return by_runs < WORTH_A_SWITCH * by_steps
        return WORTH_A_SWITCH * by_runs < by_steps

    def _affordable(self, subject: Subject) -> ResponseRoute | None:
        with suppress(Refused):
            if self._responses and self._responses.plan(subject).steps <= subject.oracle.steps_left:
                return self._responses
        return None

    def _second_opinion(self, subject: Subject) -> Outcome | None:
        if self._reprojection.saw_departures:  # a few runs could miss them, and promise too much
            return None
        with suppress(Refused, OutOfReach, SolverError):
            if (responses := self._affordable(subject)) is not None:
                subject.oracle.planned = subject.oracle.steps + responses.plan(subject).steps
                return responses.outcome(subject)
        return None

    def _falls_short(self, outcome: Outcome) -> bool:
        """It misses its aim or, at a rank that the job chose, its bound is mostly slack."""
        if outcome.refusal(self._problem) or outcome.loose:
            return True
        if outcome.sized(self._problem):
            return False
        if outcome.aim.excess(outcome.reached) <= 1:  # a job may ask for less, or only for outputs
            return outcome.reached.state > outcome.aim.motion.state
        return outcome.share > POOR

    def _is_better(self, second: Outcome, first: Outcome) -> bool:
        refused = [each.refusal(self._problem) is not None for each in (first, second)]
        if refused[0] != refused[1]:
            return refused[0]
        return (1 if refused[0] else WORTH_A_SWITCH**0.5) * second.share < first.share
