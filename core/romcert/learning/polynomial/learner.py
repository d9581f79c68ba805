"""Fit a model of any rank on the modes of the training, by whichever queries that takes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.learning.diagnosis import Diagnosis
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import markov, memory, recordings, terms
from romcert.learning.polynomial.fits import Inference
from romcert.learning.polynomial.frames import Projected, find_modes
from romcert.learning.polynomial.markov import Fitter
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion, shrinking
from romcert.learning.polynomial.selection import Candidate, RolloutScorer, Unstable, is_poor
from romcert.learning.polynomial.structure import Structure, probe


class Learner:
    """It starts by recording the runs, unless it is given them, and finding their modes."""

    def __init__(
        self,
        problem: PolynomialProblem,
        oracle: Oracle,
        diagnosis: Diagnosis,
        recorded: tuple[list[Recording], list[Recording]] | None = None,
    ) -> None:
        self.problem, self._oracle, self._diagnosis = problem, oracle, diagnosis
        self.families = terms.up_to(1)
        training, validation = recorded or self._record()
        modes = find_modes(problem, training)
        rows, reference = oracle.pin(modes.rows), oracle.pin_bits(modes.reference)
        self.modes = replace(modes, rows=rows, reference=reference)
        self.training = [Projected.of(each, self.modes) for each in training]
        self.validation = [Projected.of(each, self.modes) for each in validation]

    @property
    def runs(self) -> list[Projected]:
        return self.training + self.validation

    def fit(self, rank: int) -> Candidate:
        problem, sampler = self.problem, Sampler(self.problem, self._oracle, self.modes.frame(rank))
        if self._has_closed_form:
            return RolloutScorer(problem, self.runs, rank).best([self._closed_form(sampler)])
        region = TrainingRegion.of(problem, self.training, rank)
        sampler, structure = self._probe(sampler, region)
        self.families = structure.families
        # Snapshots without their inputs show where to sample, but cannot score a model.
        if (problem.memory.lags or not structure.with_parameters) and not self._driven:
            recorded = recordings.record(self._oracle, recordings.spread(problem))
            self.training += [Projected.of(each, self.modes) for each in recorded]
        fitter = Fitter(sampler, region, structure, RolloutScorer(problem, self.runs, rank))
        return self._with_memory(fitter) if problem.memory.lags else self._without_memory(fitter)

    @property
    def _driven(self) -> list[Projected]:
        """The training runs whose inputs are known."""
        return [run for run in self.training if run.inputs is not None]

    @property
    def _has_closed_form(self) -> bool:
        """An affine solver with a stated lag needs only one burst for each state and input."""
        problem, form, diagnosis = self.problem, self.problem.form, self._diagnosis
        asked = form.method != "auto" or form.terms or form.theta or form.ridge
        other_kind = problem.varied or problem.lift or problem.continuous or diagnosis.not_affine
        fitting = isinstance(problem.memory.lag, int) and problem.memory.allows("impulses")
        two_sided = diagnosis.centre is problem.reference
        return fitting and two_sided and not (asked or other_kind)

    def _record(self) -> tuple[list[Recording], list[Recording]]:
        """The training, and the validation."""
        problem, oracle = self.problem, self._oracle
        runs = recordings.drawn(problem, problem.validation, problem.rng("validation parameters"))
        validation, stored = recordings.record(oracle, runs), recordings.stored(problem)
        needless = problem.sizing.basis is not None and self._has_closed_form
        measurable = any(each.inputs is not None for each in stored + validation)
        if (stored or needless) and (measurable or not problem.sizing.tolerance):
            return stored, validation
        return stored + recordings.record(oracle, recordings.spread(problem)), validation

    def _closed_form(self, sampler: Sampler) -> Candidate:
        problem, diagnosis = self.problem, self._diagnosis
        # Half the amplitude: the ends of the tested line lie between that and the whole.
        states = 0.5 / np.abs(sampler.frame.basis.T / diagnosis.amplitude).max(axis=1)
        sizes = self._oracle.pin_bits(np.append(states, problem.input_swing))
        # Hidden entries may drift unseen, unless everything starts at zero.
        unmoved = not diagnosis.response.changes[0].any() and not problem.base_input.any()
        at_zero = not problem.training[0].initial_state.any() and not sampler.frame.reference.any()
        return memory.affine_with_memory(sampler, sizes, unmoved and at_zero)

    def _probe(self, sampler: Sampler, region: TrainingRegion) -> tuple[Sampler, Structure]:
        """Also settle where time derivatives come from: a polynomial step is taken as Euler's."""
        problem = self.problem
        derivative = problem.timing.derivative if problem.continuous else None
        if derivative == "auto":
            explicit = (self._diagnosis.degree or 0) > 1
            derivative = "rhs" if problem.info.rhs else "euler" if explicit else "burst"
        sampler = replace(sampler, derivative=derivative)
        if problem.lift is not None:  # its purpose is to make the equations quadratic
            found = Structure(terms.up_to(2), False, None, 0.0)
        else:
            found = shrinking(region, lambda near: probe(sampler, near))
        return sampler, markov.with_statement(problem, found)

    def _without_memory(self, fitter: Fitter) -> Candidate:
        """Re-projection, unless that fails: its queries may meet a limit that no run meets."""
        problem, scorer, found = self.problem, fitter.scorer, list[Candidate]()
        if problem.form.method != "auto" or not self._driven:
            return fitter.fit()
        with suppress(Unstable):
            found = [fitter.fit()]
            if found[0].exact or not is_poor(found[0].error, scorer.projection_error):
                return found[0]

        def to_runs(runs: list[Projected]) -> Iterator[Candidate]:
            stated, inference = problem.stated_terms, Inference(problem, runs, scorer.rank)
            for families in [stated] if stated else [terms.up_to(1), self.families]:
                yield from inference.whole(families, 0, "a fit to the training runs")

        # Such a fit has seen only these runs, so it must be much better on them.
        limit = (found[0].error or 0) / 2 if found else np.inf
        fitted = scorer.cross_validated(to_runs, self._driven)
        return scorer.best(found + [each for each in fitted if (each.error or 0) < limit])

    def _with_memory(self, fitter: Fitter) -> Candidate:
        problem, base, found = self.problem, None, list[Candidate]()
        if problem.memory.memory_fit != "joint":
            # The part without memory may diverge on its own, and still be the right one to extend.
            base = fitter.recover()
            with suppress(Unstable):
                base = base or fitter.approximate()
        if base is not None:
            found += [base] if 0 in problem.memory.lags else []
            found += memory.stage_wise(fitter.sampler, fitter.region, base)
        if problem.partial and not problem.stated_terms:
            # A restart with filled-in hidden entries can lack terms that a run has. Runs alone
            # seldom determine more than cubic ones.
            self.families = self.families | terms.up_to(min(self._diagnosis.degree or 2, 3))

        def to_runs(runs: list[Projected]) -> Iterator[Candidate]:
            inference = Inference(problem, runs, fitter.scorer.rank)
            return memory.fitted_to_runs(inference, self.families, base)

        found += fitter.scorer.cross_validated(to_runs, self._driven)
        # Among equals, the less that is fitted to the runs, the better it holds beyond them.
        found.sort(key=lambda each: (memory.JOINT in each.method, each.operators.lag))
        return fitter.scorer.best(found)
