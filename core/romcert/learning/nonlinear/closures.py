"""Learn a closure: add runs, and then queries, until it meets its aim or the steps run out."""

from dataclasses import replace

from romcert.learning.nonlinear import budget, doubt, search
from romcert.learning.nonlinear.queries import query
from romcert.learning.nonlinear.regression import Setting
from romcert.learning.nonlinear.study import Study
from romcert.learning.nonlinear.supply import Runs, Supply
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import calibration
from romcert.learning.polynomial.delivery import Contender
from romcert.learning.polynomial.frames import Modes, projection_curve
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.model import Model
from romcert.model.certificates.shape import Shape
from romcert.model.certificates.statistical import Companion

LEFT_OUT = 4
"""One new run in so many is left out."""
QUERY_ROUNDS = (0.25, 0.5, 1.0)
"""The share of the remaining queries in each. Early ones bring the rehearsals near the truth."""
AHEAD = 2
"""Times below the aim that the richest model must be. Only then does it show the model's error."""


class ClosureLearner:
    """It asks for single steps only if the solver `restarts` cheaply and nothing is hidden."""

    def __init__(
        self,
        problem: PolynomialProblem,
        oracle: Oracle,
        supply: Supply,
        runs: Runs,
        restarts: bool,
        modes: Modes | None,
    ) -> None:
        self._problem, self._oracle, self._supply = problem, oracle, supply
        self._queries = restarts and not problem.partial
        self._setting = Setting()
        queries = budget.query_steps(oracle.steps_left) * self._queries
        self.study = self._with_more_runs(runs, modes, oracle.steps_left - queries)
        if self._queries:
            self._add_queries()
        if not self._is_enough:
            self._setting = self._searched(self.study, self.study.rank, final=True)
        self._rich = self.study.fit(self.study.rank, self._setting, search.COMPANION_CENTRES)
        self._rich_errors = self.study.measure(self._rich)

    def contender(self) -> Contender:
        study, problem = self.study, self._problem
        setting = self._setting
        if study.ranks[-1] < study.rank:  # what suits the companion need not suit half its rank
            setting = self._searched(study, study.ranks[-1])
        closure = search.smallest(study, setting, self._rich_errors)
        measured, rank = study.measure(closure), closure.affine.rank
        if not self._supply.families:  # each of a few given runs is too precious to leave out
            closure = study.fit(rank, setting, len(closure.centres), all_runs=True)
        source = "runs and re-projected steps" if self._queries else "whole runs"
        record = {
            "method": f"a stable affine step and a bounded closure, from {source}",
            "exact": False,
            "evidence": "It approximates the step, and was chosen by rollouts on runs left out.",
            "ranks": projection_curve(study.kept, rank),
        }
        model = replace(problem.model(study.modes.frame(rank), closure), provenance=record)
        more = "A lower tolerance" if self._is_enough else "A higher `max_steps`"
        more = more if self._supply.families else "A family as `inputs`"
        return Contender(
            model,
            # A single run is judged whole, though only its end is left out.
            trained=None if study.runs.left_out else measured,
            unseen=measured if study.runs.left_out else None,
            companion=lambda: self.companion(model),
            remedy=f"It was learned from {len(study.runs)} run(s). {more} would give it more.",
        )

    def companion(self, model: Model) -> tuple[Companion, Shape]:
        study = self.study
        frame = study.modes.frame(study.rank)
        richer = calibration.companion(self._problem, model, frame, self._rich, study.kept)
        inputs = [run.inputs for run in study.left_out if run.inputs is not None]
        return richer, doubt.allowing_for(self._problem, self._rich_errors.errors, inputs)

    def _with_more_runs(self, runs: Runs, modes: Modes | None, steps: float) -> Study:
        """Double the runs each time, and take the last few at once."""
        oracle, end = self._oracle, self._oracle.steps + steps
        while True:
            study = Study(self._problem, oracle, runs, modes)
            modes = study.modes
            affordable = self._supply.affordable(end - oracle.steps, runs)
            if self._improved(study) or affordable < 1:
                return study
            new = self._supply.record(affordable if affordable < 1.5 * len(runs) else len(runs))
            count = len(new) // LEFT_OUT
            runs = Runs(runs.kept + new[count:], runs.left_out + new[:count])

    def _add_queries(self) -> None:
        oracle, study = self._oracle, self.study
        oracle.begin("sampling")
        end = oracle.steps + min(oracle.steps_left, budget.MOST_QUERIES)
        for share in QUERY_ROUNDS:
            if self._is_enough or (count := int(share * (end - oracle.steps))) < 1:
                return
            query(study, oracle, self._latest, self._supply.rehearsals(), count)
            self._improved(study)

    def _searched(self, study: Study, rank: int, *, final: bool = False) -> Setting:
        """Single steps have no history, so only a closure of whole runs can have a memory."""
        return search.best_setting(study, rank, self._setting, not self._queries, final)

    def _improved(self, study: Study) -> bool:
        """Fit to what is now known, and say whether that is enough."""
        self._setting = self._searched(study, study.rank)
        self._latest = study.fit(study.rank, self._setting, search.CENTRES)
        self._is_enough = search.meets_aim(study, study.measure(self._latest), AHEAD)
        return self._is_enough
