"""The part of a model without memory: exact where the step allows, and approximate elsewhere."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from romcert.arrays import Parameters
from romcert.learning.ledger import OutOfSteps
from romcert.learning.polynomial import fits, terms
from romcert.learning.polynomial.designed import check_exactness, designed
from romcert.learning.polynomial.interpolation import Interpolator
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion, shrinking
from romcert.learning.polynomial.selection import Candidate, RolloutScorer, Unstable
from romcert.learning.polynomial.structure import Structure
from romcert.learning.polynomial.terms import Family
from romcert.model.dynamics.polynomial import Operators
from romcert.spec.groups import Form

DESIGNED = "designed re-projection"
MOST_UNASKED = 1500
"""Unknowns of a higher degree that is tried without being asked for. Each costs queries that no
plan shows."""


def sampling_method(form: Form, polynomial: bool) -> str:
    """For a step that is `polynomial` in the model's variables, or is not."""
    if form.method != "auto":
        return form.method
    return "designed" if polynomial and not (form.theta or form.ridge) else "jittered"


def with_statement(problem: PolynomialProblem, found: Structure) -> Structure:
    """The user's terms replace the probed ones. A stated degree only caps a polynomial's."""
    stated = problem.stated_terms
    if stated is None or (not problem.form.terms and found.polynomial and found.families <= stated):
        return found
    enough = found.polynomial and found.families <= terms.closed(stated)
    joint = {f for f in found.with_parameters or () if f[:2] in stated} if enough else set()
    joint |= {family + (0,) * len(problem.varied) for family in stated if joint}
    return Structure(stated, enough, joint or None, found.noise)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Where to ask at one rank, which terms to fit, and how to choose among the fits."""

    sampler: Sampler
    region: TrainingRegion
    structure: Structure
    scorer: RolloutScorer

    def fit(self) -> Candidate:
        if (recovered := self.recover()) is None:
            return self.approximate()
        if self.sampler.problem.form.method != "auto":
            return self.scorer.best([recovered])
        if recovered.exact or recovered.error is not None:
            with suppress(Unstable):  # the Galerkin model may be, where a regularised one is not
                return self.scorer.best([recovered])
        return self.scorer.best([recovered, self.approximate()])

    def recover(self) -> Candidate | None:
        """Re-projection that is exact for a polynomial step. None if the job calls for jitter."""
        sampler, joint = self.sampler, self.structure.with_parameters
        form = sampler.problem.form
        if sampling_method(form, self.structure.polynomial) == "jittered":
            return None
        interpolator = Interpolator(sampler.problem, self._recovered_at)
        if not sampler.problem.varied:
            found = self._choice([*interpolator.candidates(0)])
        elif joint and form.method != "trajectory" and not form.parameter_samples:
            found = Candidate(DESIGNED, self._designed(joint, None))
        elif joint:
            degree = (form.parameter_samples or 1 + max(sum(f[2:]) for f in joint)) - 1
            found = self._choice([*interpolator.candidates(degree)])
        else:
            return interpolator.refined(self.scorer)
        if sampler.frame.lift is not None:
            return replace(found, evidence="Recovery through a lift is not exact in general.")
        check = partial(check_exactness, sampler, found.operators, self.structure.noise)
        exact, evidence = shrinking(self.region, check)
        return replace(found, exact=exact and not found.deficiency, evidence=evidence)

    def approximate(self) -> Candidate:
        found, richer = self._jittered(self.structure.families), self.structure.richer
        # Within twice the projection error, the basis is to blame, and more terms cannot help.
        poor = not found or (found[0].error or 0) > 2 * self.scorer.projection_error
        if poor and richer and terms.count(richer, *self._sizes) <= MOST_UNASKED:
            with suppress(OutOfSteps):
                found += self._jittered(richer)
        return self.scorer.best(found)

    @property
    def _sizes(self) -> tuple[int, int]:
        return self.sampler.frame.rank, self.sampler.problem.input_size

    def _recovered_at(self, values: Parameters) -> list[Candidate]:
        problem, families = self.sampler.problem, self.structure.families
        if problem.form.method == "trajectory":
            monomials = terms.monomials(families, *self._sizes)
            return fits.along_trajectories(self.sampler, monomials, values)
        operators = self._designed(families, values)
        as_it_is = self.structure.with_parameters or not problem.varied
        return [
            Candidate(DESIGNED, each) for each in ([operators] if as_it_is else _forms(operators))
        ]

    def _designed(self, families: set[Family], values: Parameters | None) -> Operators:
        return shrinking(self.region, lambda near: designed(self.sampler, near, families, values))

    def _jittered(self, families: set[Family]) -> list[Candidate]:
        """The best fit with these terms, or none if all are unstable."""
        sampler, monomials = self.sampler, terms.monomials(families, *self._sizes)

        def at(values: Parameters) -> list[Candidate]:
            return shrinking(self.region, partial(fits.jittered, sampler, monomials, values))

        with suppress(Unstable):
            return [Interpolator(sampler.problem, at).refined(self.scorer)]
        return []

    def _choice(self, candidates: list[Candidate]) -> Candidate:
        """A single one stands even if it diverges, since delay terms may yet be added to it."""
        return candidates[0] if len(candidates) == 1 else self.scorer.best(candidates)


def _forms(explicit: Operators) -> list[Operators]:
    """An affine step in each θ-form. An implicit solver's own is nearly affine in parameters."""
    if explicit.degree > 1 or explicit.continuous:
        return [explicit]
    slope = explicit.linear - np.eye(explicit.rank)

    def form(theta: float) -> Operators:
        inverse = np.linalg.pinv(np.eye(explicit.rank) + theta * slope)
        return replace(explicit, coefficients=inverse @ explicit.coefficients, theta=theta)

    return [form(theta) for theta in fits.THETAS]
