"""Fit a model of any rank on given modes, by whichever queries that takes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.learning.diagnosis import Diagnosis
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import fits, markov, memory, recordings, terms
from romcert.learning.polynomial.frames import Modes, Projected
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion, shrinking
from romcert.learning.polynomial.selection import Candidate, RolloutScorer, Unstable, is_poor
from romcert.learning.polynomial.structure import Structure, probe


class Learner:
    def __init__(
        self,
        problem: PolynomialProblem,
        oracle: Oracle,
        diagnosis: Diagnosis,
        modes: Modes,
        training: list[Recording],
        validation: list[Recording],
    ) -> None:
        self.problem, self.modes, self.recorded = problem, modes, training + validation
        self.families = terms.up_to(1)
        self._oracle, self._diagnosis = oracle, diagnosis
        self._training = [Projected.of(each, modes) for each in training]
        self._validation = [Projected.of(each, modes) for each in validation]

    @staticmethod
    def has_closed_form(problem: PolynomialProblem, diagnosis: Diagnosis) -> bool:
        """An affine solver with a stated lag needs only one burst for each state and input."""
        plain = problem.form.method == "auto" and not (
            problem.varied or problem.coordinates.lift or problem.form.theta or problem.form.ridge
        )
        fitting = isinstance(problem.memory.lag, int) and problem.memory.allows("impulses")
        two_sided = diagnosis.centre is problem.reference
        return (
            plain
            and fitting
            and two_sided
            and not (diagnosis.not_affine or problem.timing.continuous)
        )

    @property
    def runs(self) -> list[Projected]:
        return self._training + self._validation

    def fit(self, rank: int) -> Candidate:
        problem, sampler = self.problem, Sampler(self.problem, self._oracle, self.modes.frame(rank))
        if self.has_closed_form(problem, self._diagnosis):
            return RolloutScorer(problem, self.runs, rank).best([self._closed_form(sampler)])
        region = TrainingRegion.of(problem, self._training, rank)
        sampler, structure = self._probe(sampler, region)
        self.families = structure.families
        if not (structure.with_parameters and not problem.memory.lags):
            self._ensure_rollouts()
        scorer = RolloutScorer(problem, self.runs, rank)
        if not problem.memory.lags:
            return self._without_memory(sampler, region, structure, scorer)
        return scorer.best(self._with_memory(sampler, region, structure, scorer))

    def _closed_form(self, sampler: Sampler) -> Candidate:
        problem, diagnosis = self.problem, self._diagnosis
        states = 0.5 / np.abs(sampler.frame.basis.T / diagnosis.amplitude).max(axis=1)
        sizes = self._oracle.pin_bits(np.append(states, problem.input_swing))
        # Hidden entries may drift unseen, unless everything starts at zero.
        unmoved = not diagnosis.response.changes[0].any() and not problem.base_input.any()
        at_zero = not problem.training[0].initial_state.any() and not sampler.frame.reference.any()
        return memory.affine_with_memory(
            sampler, sizes, problem.memory.lags[0], unmoved and at_zero
        )

    def _probe(self, sampler: Sampler, region: TrainingRegion) -> tuple[Sampler, Structure]:
        """Also settle where time derivatives come from: a polynomial step is taken as Euler's."""
        problem = self.problem
        derivative = problem.timing.derivative if problem.timing.continuous else None
        if derivative == "auto":
            explicit = (self._diagnosis.degree or 0) > 1
            derivative = "rhs" if problem.info.rhs else "euler" if explicit else "burst"
        sampler = replace(sampler, derivative=derivative)
        if problem.coordinates.lift is not None:
            found = Structure(terms.up_to(2), False, None, 0.0)
        else:
            found = shrinking(region, lambda near: probe(sampler, near))
        return sampler, markov.with_statement(problem, found)

    def _ensure_rollouts(self) -> None:
        """Snapshots without their inputs show where to sample, but cannot judge a model."""
        if not any(run.inputs is not None for run in self._training):
            recorded = recordings.record(self._oracle, recordings.spread(self.problem))
            self._training += [Projected.of(each, self.modes) for each in recorded]

    def _without_memory(
        self, sampler: Sampler, region: TrainingRegion, structure: Structure, scorer: RolloutScorer
    ) -> Candidate:
        """Re-projection, unless that fails: its queries may meet a limit that no run meets."""
        problem, rank, found = self.problem, sampler.frame.rank, list[Candidate]()
        runs = [run for run in self._training if run.inputs is not None]
        if problem.form.method != "auto" or not runs:
            return markov.fit(sampler, region, structure, scorer)
        with suppress(Unstable):
            found = [markov.fit(sampler, region, structure, scorer)]
            if found[0].exact or not is_poor(found[0].error, scorer.projection_error):
                return found[0]

        def to_runs(some: list[Projected]) -> Iterator[Candidate]:
            stated = markov.stated_families(problem)
            for families in [stated] if stated else [terms.up_to(1), self.families]:
                base = terms.monomials(families, rank, problem.info.input_size)
                yield from fits.to_recordings(
                    problem, some, rank, base, 0, "a fit to the training runs"
                )

        # Such a fit has seen only these runs, so it must be much better on them.
        limit = (found[0].error or 0) / 2 if found else np.inf
        fitted = scorer.cross_validated(to_runs, runs)
        return scorer.best(found + [each for each in fitted if (each.error or 0) < limit])

    def _with_memory(
        self, sampler: Sampler, region: TrainingRegion, structure: Structure, scorer: RolloutScorer
    ) -> list[Candidate]:
        problem, rank = self.problem, sampler.frame.rank
        runs = [run for run in self._training if run.inputs is not None]
        base, found = None, list[Candidate]()
        if problem.memory.memory_fit != "joint":
            # The part without memory may diverge on its own, and still be the right one to extend.
            base = markov.recover(sampler, region, structure, scorer)
            with suppress(Unstable):
                base = base or markov.approximate(sampler, region, structure, scorer)
        if base is not None:
            found += [base] * (0 in problem.memory.lags)
            found += memory.stage_wise(sampler, region, base)
        if problem.partial and not markov.stated_families(problem):
            # A restart with filled-in hidden entries can lack terms that a run has.
            self.families = self.families | terms.up_to(min(self._diagnosis.degree or 2, 3))
        found += scorer.cross_validated(
            lambda some: memory.fitted_to_runs(problem, some, rank, self.families, base), runs
        )
        # Among equals, the less that is fitted to the runs, the better it holds beyond them.
        return sorted(found, key=lambda each: (memory.JOINT in each.method, each.operators.lag))
