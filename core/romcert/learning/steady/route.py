"""Which jobs a steady solver can do, and what they cost."""

from romcert import limits
from romcert.journal import Journal
from romcert.learning.planning import Plan, Stage
from romcert.learning.problem import Problem
from romcert.learning.route import Refused, Route, Subject
from romcert.learning.steady import pipeline
from romcert.learning.steady.solves import first_points
from romcert.model import Model
from romcert.spec import JobSpec, groups

DEFAULT_SOLVES, MOST_SOLVES = 500, 2000
"""Beside the tests. A fit costs the cube of the solves: seconds at one, minutes at the other."""


class SteadyRoute(Route):
    name, uses = "route for steady solvers", (groups.Checking,)

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        for name in spec.given(groups.Sizing, groups.Checking):
            if name in ("energy", "basis", "calibration", "validation"):
                raise Refused(f"The {self.name} does not use `{name}`.")
        if not problem.varied:
            raise Refused('A steady job needs a range to cover, as in parameters={"k": (1, 10)}.')
        self.first = len(first_points(len(problem.varied), problem.rng("first solves")))
        self.tests = pipeline.Budget(spec.coverage, 0).tests(0)
        solves = min(spec.max_steps or DEFAULT_SOLVES + self.tests, MOST_SOLVES + self.tests)
        # The states, their scaled copy and its singular vectors.
        solves = min(solves, limits.ARRAY_BYTES // (3 * 8 * problem.size))
        self.budget, self.most = pipeline.Budget(spec.coverage, solves), solves
        if self.tests > MOST_SOLVES:
            raise Refused(f"A `coverage` of {spec.coverage} needs {self.tests:,} tests. Lower it.")
        if (lacking := -self.budget.room(self.first, 0)) > 0:
            limit = "`max_steps` allows" if solves == spec.max_steps else "memory holds"
            raise Refused(
                f"The job needs at least {solves + lacking} solves, but {limit} {solves}. "
                f"{self.tests} of them test the bound: a lower `coverage` needs fewer."
            )

    def plan(self, subject: Subject) -> Plan:
        # Smooth solutions meet the default aim after the first solves have doubled or tripled.
        guess = min(3 * self.first, most := self.budget.room(0, 0))
        stages = (
            Stage(pipeline.SAMPLING, guess, f"a guess: from {self.first} to {most}"),
            Stage(pipeline.TESTING, self.tests),
        )
        return Plan(pipeline.METHOD, "statistical", stages)

    def learn(self, subject: Subject) -> Model:
        return pipeline.learn(subject.oracle, self.budget)
