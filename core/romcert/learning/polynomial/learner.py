"""Fit a model of any rank on given modes, by whichever queries that takes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.learning.diagnosis import Diagnosis
from romcert.learning.job import Job
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial import fits, markov, memory, recordings, terms
from romcert.learning.polynomial.frames import Modes, Projected
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.sampling import Cloud, Sampler, shrinking
from romcert.learning.polynomial.selection import Candidate, Judge, Unstable, is_poor
from romcert.learning.polynomial.structure import Structure, probe


class Learner:
    def __init__(
        self,
        oracle: Oracle,
        diagnosis: Diagnosis,
        modes: Modes,
        training: list[Recording],
        validation: list[Recording],
    ) -> None:
        self.job, self.modes, self.recorded = oracle.job, modes, training + validation
        self.families = terms.up_to(1)
        self._oracle, self._diagnosis = oracle, diagnosis
        self._training = [Projected.of(each, modes) for each in training]
        self._validation = [Projected.of(each, modes) for each in validation]

    @staticmethod
    def has_closed_form(job: Job, diagnosis: Diagnosis) -> bool:
        """An affine solver with a stated lag needs only one burst for each state and input."""
        spec = job.spec
        plain = spec.method == "auto" and not (job.varied or spec.lift or spec.theta or spec.ridge)
        fitting = isinstance(spec.lag, int) and memory.wanted(job, "impulses")
        two_sided = diagnosis.centre is job.reference
        return plain and fitting and two_sided and not (diagnosis.not_affine or spec.continuous)

    @property
    def runs(self) -> list[Projected]:
        return self._training + self._validation

    def fit(self, rank: int) -> Candidate:
        job, sampler = self.job, Sampler(self._oracle, self.modes.frame(rank))
        if self.has_closed_form(job, self._diagnosis):
            return Judge(job, self.runs, rank).best([self._closed_form(sampler)])
        cloud = Cloud.of(job, self._training, rank)
        sampler, structure = self._probe(sampler, cloud)
        self.families = structure.families
        if not (structure.with_parameters and not memory.lags(job)):
            self._ensure_rollouts()
        judge = Judge(job, self.runs, rank)
        if not memory.lags(job):
            return self._without_memory(sampler, cloud, structure, judge)
        return judge.best(self._with_memory(sampler, cloud, structure, judge))

    def _closed_form(self, sampler: Sampler) -> Candidate:
        job, diagnosis = self.job, self._diagnosis
        states = 0.5 / np.abs(sampler.frame.basis.T / diagnosis.amplitude).max(axis=1)
        sizes = self._oracle.pin_bits(np.append(states, job.input_swing))
        # Hidden entries may drift unseen, unless everything starts at zero.
        unmoved = not diagnosis.response.changes[0].any() and not job.base_input.any()
        at_zero = not job.training[0].initial_state.any() and not sampler.frame.reference.any()
        return memory.affine_with_memory(sampler, sizes, memory.lags(job)[0], unmoved and at_zero)

    def _probe(self, sampler: Sampler, cloud: Cloud) -> tuple[Sampler, Structure]:
        """Also settle where time derivatives come from: a polynomial step is taken as Euler's."""
        job, spec = self.job, self.job.spec
        derivative = spec.derivative if spec.continuous else None
        if derivative == "auto":
            explicit = (self._diagnosis.degree or 0) > 1
            derivative = "rhs" if job.info.rhs else "euler" if explicit else "burst"
        sampler = replace(sampler, derivative=derivative)
        if spec.lift is not None:
            found = Structure(terms.up_to(2), False, None, 0.0)
        else:
            found = shrinking(cloud, lambda near: probe(sampler, near))
        return sampler, markov.with_statement(job, found)

    def _ensure_rollouts(self) -> None:
        """Snapshots without their inputs show where to sample, but cannot judge a model."""
        if not any(run.inputs is not None for run in self._training):
            recorded = recordings.record(self._oracle, recordings.spread(self.job))
            self._training += [Projected.of(each, self.modes) for each in recorded]

    def _without_memory(
        self, sampler: Sampler, cloud: Cloud, structure: Structure, judge: Judge
    ) -> Candidate:
        """Re-projection, unless that fails: its queries may meet a limit that no run meets."""
        job, rank, found = self.job, sampler.frame.rank, list[Candidate]()
        runs = [run for run in self._training if run.inputs is not None]
        if job.spec.method != "auto" or not runs:
            return markov.fit(sampler, cloud, structure, judge)
        with suppress(Unstable):
            found = [markov.fit(sampler, cloud, structure, judge)]
            if found[0].exact or not is_poor(found[0].error, judge.projection_error):
                return found[0]

        def to_runs(some: list[Projected]) -> Iterator[Candidate]:
            stated = markov.stated_families(job)
            for families in [stated] if stated else [terms.up_to(1), self.families]:
                base = terms.monomials(families, rank, job.info.input_size)
                yield from fits.to_recordings(
                    job, some, rank, base, 0, "a fit to the training runs"
                )

        # Such a fit has seen only these runs, so it must be much better on them.
        limit = (found[0].error or 0) / 2 if found else np.inf
        fitted = judge.cross_validated(to_runs, runs)
        return judge.best(found + [each for each in fitted if (each.error or 0) < limit])

    def _with_memory(
        self, sampler: Sampler, cloud: Cloud, structure: Structure, judge: Judge
    ) -> list[Candidate]:
        job, rank = self.job, sampler.frame.rank
        runs = [run for run in self._training if run.inputs is not None]
        base, found = None, list[Candidate]()
        if job.spec.memory_fit != "joint":
            # The part without memory may diverge on its own, and still be the right one to extend.
            base = markov.recover(sampler, cloud, structure, judge)
            with suppress(Unstable):
                base = base or markov.approximate(sampler, cloud, structure, judge)
        if base is not None:
            found += [base] * (0 in memory.lags(job))
            found += memory.stage_wise(sampler, cloud, base)
        if job.spec.observed is not None and not markov.stated_families(job):
            # A restart with filled-in hidden entries can lack terms that a run has.
            self.families = self.families | terms.up_to(min(self._diagnosis.degree or 2, 3))
        found += judge.cross_validated(
            lambda some: memory.fitted_to_runs(job, some, rank, self.families, base), runs
        )
        # Among equals, the less that is fitted to the runs, the better it holds beyond them.
        return sorted(found, key=lambda each: (memory.JOINT in each.method, each.operators.lag))
