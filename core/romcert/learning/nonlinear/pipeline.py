"""The contest between a polynomial and a closure, which runs left out decide."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.errors import SolverError
from romcert.learning.diagnosis import Diagnosis, diagnose_runs
from romcert.learning.ledger import OutOfSteps
from romcert.learning.nonlinear import budget
from romcert.learning.nonlinear.closures import ClosureLearner
from romcert.learning.nonlinear.supply import Runs, Supply
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import cost, recordings, terms
from romcert.learning.polynomial import pipeline as polynomials
from romcert.learning.polynomial.delivery import Contender, delivered
from romcert.learning.polynomial.fits import Inference
from romcert.learning.polynomial.frames import Modes, Projected, projection_error
from romcert.learning.polynomial.learner import Learner
from romcert.learning.polynomial.measured import measure
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.selection import RolloutScorer, Unstable, rollout
from romcert.learning.ranks import error_goal, has_tolerance, unreachable
from romcert.learning.scenarios import Experiment
from romcert.model import Model
from romcert.model.dynamics import Closure
from romcert.signals import Family

FIRST_LEFT_OUT = 4
"""Runs. Fewer would often all be easy ones."""
SAFETY = 2.0
"""A polynomial errs by about so much more on the worst of many runs than on a few."""
ESCAPED = 5
"""Times the farthest state of the solver's runs. No sound model gets there on a like signal."""


def learn(
    problem: PolynomialProblem, oracle: Oracle, families: list[Family], diagnosis: Diagnosis | None
) -> Model:
    """Without a `diagnosis`, from whole runs alone."""
    if diagnosis is None:
        oracle.may_restart = False
        diagnose_runs(oracle).require_fit()
    if not problem.info.restarts:
        problem = _from_its_own_start(problem, oracle)
    supply = Supply(problem, oracle, families)
    contest = Contest(problem, oracle, supply, diagnosis)
    with oracle.keeping_to(oracle.steps_left - cost.calibrating(problem, bool(diagnosis)).steps):
        winner = contest.winner()
    # No run can be added to those that the job gave, so no budget would help.
    tolerance, measured = problem.sizing.tolerance, winner.measured
    if not (families or problem.max_steps) and measured and measured.share > (tolerance or np.inf):
        cause = "what the training runs show"
        raise unreachable(problem.sizing, cause, measured.share, winner.model.rank)
    return delivered(problem, oracle, _on_a_new_run(problem, supply, winner), diagnosis)


def _on_a_new_run(problem: PolynomialProblem, supply: Supply, found: Contender) -> Contender:
    """A polynomial that approximates the step may suit only the runs that it was fitted to."""
    judged = found.unseen or problem.calibration or isinstance(found.model.dynamics, Closure)
    if judged or found.model.provenance["exact"] or not (found.measured and problem.input_size):
        return found
    with suppress(OutOfSteps, SolverError):
        found = replace(found, unseen=measure(problem, found.model, supply.record(1)))
    return found


def _from_its_own_start(problem: PolynomialProblem, oracle: Oracle) -> PolynomialProblem:
    """Only a run shows where a solver that takes no state begins."""
    first = problem.training[0]
    step = Experiment(first.inputs[:1], first.initial_state, problem.middle_parameters)
    reference, start = oracle.whole_runs([step])[0][0], first.initial_state.copy()
    start[problem.observed] = reference

    def moved(runs: list[Experiment]) -> list[Experiment]:
        return [replace(run, initial_state=start) for run in runs]

    return replace(
        problem,
        reference=reference,
        training=moved(problem.training),
        validation=moved(problem.validation),
        calibration=moved(problem.calibration),
    )


class Contest:
    def __init__(
        self,
        problem: PolynomialProblem,
        oracle: Oracle,
        supply: Supply,
        diagnosis: Diagnosis | None,
    ) -> None:
        self._problem, self._oracle, self._supply = problem, oracle, supply
        self._diagnosis, self._runs = diagnosis, Runs([], [])
        self._modes: Modes | None = None
        self._end = oracle.steps + budget.learning_steps(problem, oracle, diagnosis is not None)

    def winner(self) -> Contender:
        self._record()
        polynomial = None
        if self._diagnosis is not None:
            polynomial, is_enough = self._by_reprojection(self._diagnosis)
            if polynomial and is_enough:
                return polynomial
            # A polynomial's steps come out of the closure's, but never all of those.
            self._end = max(self._end, self._oracle.steps + budget.LEAST_STEPS // 2)
        self._leave_out()
        runs, restarts = self._runs.with_some_left_out(), self._diagnosis is not None
        with self._oracle.keeping_to(self._steps_left):
            learner = ClosureLearner(
                self._problem, self._oracle, self._supply, runs, restarts, self._modes
            )
        closure = learner.contender()
        polynomial = polynomial or self._fitted_to_runs(learner, closure)
        return closure if polynomial is None else self._better(closure, polynomial, learner)

    @property
    def _steps_left(self) -> float:
        return min(self._end - self._oracle.steps, self._oracle.steps_left)

    def _record(self) -> None:
        problem, oracle = self._problem, self._oracle
        oracle.begin("recording runs")
        runs = recordings.drawn(problem, problem.validation, problem.rng("validation parameters"))
        validation = recordings.record(oracle, runs)
        self._runs = Runs(recordings.record(oracle, recordings.spread(problem)), validation)

    def _leave_out(self) -> None:
        """New runs, if there is a family."""
        runs = self._runs
        affordable = self._supply.affordable(self._steps_left, runs)
        new = self._supply.record(min(FIRST_LEFT_OUT - len(runs.left_out), affordable))
        self._runs = Runs(runs.kept, runs.left_out + new)

    def _by_reprojection(self, diagnosis: Diagnosis) -> tuple[Contender | None, bool]:
        """The best polynomial unless it diverges, and whether a closure has nothing to add."""
        found = None
        while (fitted := self._polynomial(diagnosis)) is not None:
            found, is_enough = self._judged(*fitted)
            runs = self._runs
            affordable = self._supply.affordable(self._steps_left, runs)
            if is_enough or not found.model.provenance["exact"] or affordable < len(runs):
                return found, is_enough
            # Only its basis keeps an exact model from the tolerance.
            self._runs = Runs(runs.kept + runs.left_out + self._supply.record(len(runs) // 2), [])
        return found, False

    def _polynomial(self, diagnosis: Diagnosis) -> tuple[Learner, Contender] | None:
        problem, oracle, supply = self._problem, self._oracle, self._supply
        if supply.families and (tolerance := problem.sizing.tolerance):
            sizing = problem.sizing.model_copy(update={"tolerance": tolerance / SAFETY})
            problem = replace(problem, sizing=sizing)
        oracle.begin("recording runs")
        learner = Learner(problem, oracle, diagnosis, (self._runs.kept, self._runs.left_out))
        self._modes = learner.modes
        oracle.begin("sampling")
        trial = supply.families and not diagnosis.degree
        with (
            suppress(Unstable, OutOfSteps, SolverError),
            oracle.keeping_to(budget.trial_steps(problem) if trial else np.inf),
        ):
            found = polynomials.contender(learner, strict=False)
            if self._stays_near(found.model, learner.runs):
                return learner, found
        return None

    def _judged(self, learner: Learner, found: Contender) -> tuple[Contender, bool]:
        problem, families = self._problem, self._supply.families
        if found.model.provenance["exact"] and not has_tolerance(problem.sizing):
            return found, True
        self._leave_out()
        runs = learner.runs
        if left_out := self._runs.left_out:
            found = replace(found, unseen=measure(problem, found.model, left_out))
            runs = [Projected.of(each, learner.modes) for each in left_out]
        assert found.measured is not None
        if found.measured.excess(problem.sizing) <= (1 / SAFETY if families else 1):
            return found, True
        # Within twice the projection error only a larger basis helps, if the job can have one.
        can_grow = has_tolerance(problem.sizing) or (families and error_goal(problem.sizing))
        near = found.measured.share <= 2 * projection_error(runs, found.model.rank)
        return found, near and not can_grow

    def _stays_near(self, model: Model, runs: list[Projected]) -> bool:
        """Whether a polynomial gets through new signals of the family. They cost no steps."""
        reach = ESCAPED * max(np.abs(run.coordinates).max() for run in runs)
        for run in self._supply.rehearsals() if self._supply.families else ():
            start = model.start(run.initial_state[self._problem.observed])
            states = rollout(model.operators, start, run.inputs, run.parameters, model.dt)
            if not np.abs(states).max() <= reach:
                return False
        return True

    def _fitted_to_runs(self, learner: ClosureLearner, closure: Contender) -> Contender | None:
        """A quadratic, where no query can fit one. The closure's companion serves it too."""
        if self._diagnosis is not None:
            return None
        problem, study = self._problem, learner.study
        rank = max(study.ranks[0], min(closure.model.rank, cost.DEFAULT_RANK_LIMIT))
        if rank > 2 * cost.DEFAULT_RANK_LIMIT:  # a few dozen runs cannot fix so many terms
            return None
        fits = Inference(problem, study.kept, rank).whole(terms.up_to(2), 0, "a fit to whole runs")
        with suppress(Unstable):
            best = RolloutScorer(problem, study.left_out, rank).best(fits)
            model = polynomials.assemble(study.modes, study.left_out, best).model
            if self._stays_near(model, study.kept):
                return replace(closure, model=model, companion=lambda: learner.companion(model))
        return None

    def _better(
        self, closure: Contender, polynomial: Contender, learner: ClosureLearner
    ) -> Contender:
        runs: list[Recording] = [run.recording for run in learner.study.left_out]
        ours, theirs = closure.measured, measure(self._problem, polynomial.model, runs)
        assert ours is not None
        sizing, families = self._problem.sizing, self._supply.families
        gain = theirs.score / (ours.score or 1e-300)
        if sizing.output_tolerance is not None:
            gain = theirs.excess(sizing) / (ours.excess(sizing) or 1e-300)
        # A closure of a few given runs says less about other signals than a polynomial does.
        if gain > (1 if families else 2):
            return closure
        if self._diagnosis is None:  # fitted to the same runs as the closure
            unseen = closure.unseen and theirs
            return replace(polynomial, trained=None if unseen else theirs, unseen=unseen)
        # If the job could leave no run out, the closure left out some of the polynomial's training.
        return replace(polynomial, unseen=theirs) if self._runs.left_out else polynomial
