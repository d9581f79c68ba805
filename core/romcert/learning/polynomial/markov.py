"""The part of a model without memory: exact where the step allows, and approximate elsewhere."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Parameters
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

MOST_UNASKED = 1500
"""Unknowns of a higher degree that is tried without being asked for."""


def stated_families(problem: PolynomialProblem) -> set[Family] | None:
    if problem.form.terms:
        return terms.named(problem.form.terms)
    return None if problem.form.degree is None else terms.up_to(problem.form.degree)


def sampling_method(form: Form, polynomial: bool) -> str:
    """For a step that is `polynomial` in the model's variables, or is not."""
    if form.method != "auto":
        return form.method
    return "designed" if polynomial and not (form.theta or form.ridge) else "jittered"


def with_statement(problem: PolynomialProblem, found: Structure) -> Structure:
    """The user's terms replace the probed ones. A stated degree only caps a polynomial's."""
    stated = stated_families(problem)
    if stated is None or (not problem.form.terms and found.polynomial and found.families <= stated):
        return found
    enough = found.polynomial and found.families <= terms.closed(stated)
    joint = {f for f in found.with_parameters or () if f[:2] in stated} if enough else set()
    joint |= {family + (0,) * len(problem.varied) for family in stated if joint}
    return Structure(stated, enough, joint or None, found.noise)


def recover(
    sampler: Sampler, region: TrainingRegion, structure: Structure, scorer: RolloutScorer
) -> Candidate | None:
    """Re-projection that is exact for a polynomial step. None if the job calls for jitter."""
    problem = sampler.problem
    if sampling_method(problem.form, structure.polynomial) == "jittered":
        return None
    name = "designed re-projection"

    def at(values: Parameters) -> list[Candidate]:
        if problem.form.method == "trajectory":
            monomials = terms.monomials(
                structure.families, sampler.frame.rank, problem.info.input_size
            )
            return fits.along_trajectories(sampler, monomials, values)
        operators = shrinking(
            region, lambda near: designed(sampler, near, structure.families, values)
        )
        forms = (
            [operators] if structure.with_parameters or not problem.varied else _forms(operators)
        )
        return [Candidate(name, each) for each in forms]

    joint = structure.with_parameters
    if not problem.varied:
        found = _choice(at(problem.middle_parameters), scorer)
    elif joint and problem.form.method != "trajectory" and not problem.form.parameter_samples:
        found = Candidate(name, shrinking(region, lambda near: designed(sampler, near, joint)))
    elif joint:
        degree = (problem.form.parameter_samples or 1 + max(sum(f[2:]) for f in joint)) - 1
        found = _choice([*Interpolator(problem, at).candidates(degree)], scorer)
    else:
        return Interpolator(problem, at).refined(scorer)
    if sampler.frame.lift is not None:
        return replace(found, evidence="Recovery through a lift is not exact in general.")
    exact, evidence = shrinking(
        region, lambda near: check_exactness(sampler, near, found.operators, structure.noise)
    )
    return replace(found, exact=exact and not found.deficiency, evidence=evidence)


def _choice(candidates: list[Candidate], scorer: RolloutScorer) -> Candidate:
    """A single one stands even if it diverges, since delay terms may yet be added to it."""
    return candidates[0] if len(candidates) == 1 else scorer.best(candidates)


def approximate(
    sampler: Sampler, region: TrainingRegion, structure: Structure, scorer: RolloutScorer
) -> Candidate:
    problem, found = sampler.problem, list[Candidate]()
    sizes = sampler.frame.rank, problem.info.input_size

    def attempt(families: set[Family]) -> None:
        monomials = terms.monomials(families, *sizes)

        def at(values: Parameters) -> list[Candidate]:
            return shrinking(region, lambda near: fits.jittered(sampler, near, monomials, values))

        with suppress(Unstable):
            found.append(Interpolator(problem, at).refined(scorer))

    attempt(structure.families)
    poor = not found or (found[0].error or 0) > 2 * scorer.projection_error
    if poor and structure.richer and terms.count(structure.richer, *sizes) <= MOST_UNASKED:
        attempt(structure.richer)
    return scorer.best(found)


def fit(
    sampler: Sampler, region: TrainingRegion, structure: Structure, scorer: RolloutScorer
) -> Candidate:
    recovered = recover(sampler, region, structure, scorer)
    if recovered is None:
        return approximate(sampler, region, structure, scorer)
    if sampler.problem.form.method != "auto":
        return scorer.best([recovered])
    if recovered.exact or recovered.error is not None:
        try:
            return scorer.best([recovered])
        except Unstable:
            pass  # the Galerkin model itself is unstable, but a regularised one may not be
    return scorer.best([recovered, approximate(sampler, region, structure, scorer)])


def _forms(explicit: Operators) -> list[Operators]:
    """An affine step in each θ-form. An implicit solver's own is nearly affine in parameters."""
    if explicit.degree > 1 or explicit.continuous:
        return [explicit]
    slope = explicit.linear - np.eye(explicit.rank)
    inverses = (
        (theta, np.linalg.pinv(np.eye(explicit.rank) + theta * slope)) for theta in fits.THETAS
    )
    return [
        replace(explicit, coefficients=inverse @ explicit.coefficients, theta=theta)
        for theta, inverse in inverses
    ]
