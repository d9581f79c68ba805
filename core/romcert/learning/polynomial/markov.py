"""The part of a model without memory: exact where the step allows, and approximate elsewhere."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Parameters
from romcert.learning.job import Job
from romcert.learning.polynomial import fits, terms
from romcert.learning.polynomial.designed import check_exactness, designed
from romcert.learning.polynomial.interpolation import Interpolator
from romcert.learning.polynomial.sampling import Cloud, Sampler, shrinking
from romcert.learning.polynomial.selection import Candidate, Judge, Unstable
from romcert.learning.polynomial.structure import Structure
from romcert.learning.polynomial.terms import Family
from romcert.model.operators import Operators

MOST_UNASKED = 1500
"""Unknowns of a higher degree that is tried without being asked for."""


def stated_families(job: Job) -> set[Family] | None:
    if job.spec.terms:
        return terms.named(job.spec.terms)
    return None if job.spec.degree is None else terms.up_to(job.spec.degree)


def with_statement(job: Job, found: Structure) -> Structure:
    """The user's terms replace the probed ones. A stated degree only caps a polynomial's."""
    stated = stated_families(job)
    if stated is None or (not job.spec.terms and found.polynomial and found.families <= stated):
        return found
    enough = found.polynomial and found.families <= terms.closed(stated)
    joint = {f for f in found.with_parameters or () if f[:2] in stated} if enough else set()
    joint |= {family + (0,) * len(job.varied) for family in stated if joint}
    return Structure(stated, enough, joint or None, found.noise)


def recover(sampler: Sampler, cloud: Cloud, structure: Structure, judge: Judge) -> Candidate | None:
    """Re-projection that is exact for a polynomial step. None if the job calls for jitter."""
    job, spec = sampler.oracle.job, sampler.oracle.job.spec
    asks_for_jitter = spec.method == "jittered" or spec.theta or spec.ridge
    if spec.method not in ("designed", "trajectory") and (
        asks_for_jitter or not structure.polynomial
    ):
        return None
    name = "designed re-projection"

    def at(values: Parameters) -> list[Candidate]:
        if spec.method == "trajectory":
            monomials = terms.monomials(structure.families, sampler.frame.rank, job.info.input_size)
            return fits.along_trajectories(sampler, monomials, values)
        operators = shrinking(
            cloud, lambda near: designed(sampler, near, structure.families, values)
        )
        forms = [operators] if structure.with_parameters or not job.varied else _forms(operators)
        return [Candidate(name, each) for each in forms]

    joint = structure.with_parameters
    if not job.varied:
        found = _choice(at(job.middle_parameters), judge)
    elif joint and spec.method != "trajectory" and not spec.parameter_samples:
        found = Candidate(name, shrinking(cloud, lambda near: designed(sampler, near, joint)))
    elif joint:
        degree = (spec.parameter_samples or 1 + max(sum(f[2:]) for f in joint)) - 1
        found = _choice([*Interpolator(job, at).candidates(degree)], judge)
    else:
        return Interpolator(job, at).refined(judge)
    if sampler.frame.lift is not None:
        return replace(found, evidence="Recovery through a lift is not exact in general.")
    exact, evidence = shrinking(
        cloud, lambda near: check_exactness(sampler, near, found.operators, structure.noise)
    )
    return replace(found, exact=exact and not found.deficiency, evidence=evidence)


def _choice(candidates: list[Candidate], judge: Judge) -> Candidate:
    """A single one stands even if it diverges, since delay terms may yet be added to it."""
    return candidates[0] if len(candidates) == 1 else judge.best(candidates)


def approximate(sampler: Sampler, cloud: Cloud, structure: Structure, judge: Judge) -> Candidate:
    job, found = sampler.oracle.job, list[Candidate]()
    sizes = sampler.frame.rank, job.info.input_size

    def attempt(families: set[Family]) -> None:
        monomials = terms.monomials(families, *sizes)

        def at(values: Parameters) -> list[Candidate]:
            return shrinking(cloud, lambda near: fits.jittered(sampler, near, monomials, values))

        with suppress(Unstable):
            found.append(Interpolator(job, at).refined(judge))

    attempt(structure.families)
    poor = not found or (found[0].error or 0) > 2 * judge.projection_error
    if poor and structure.richer and terms.count(structure.richer, *sizes) <= MOST_UNASKED:
        attempt(structure.richer)
    return judge.best(found)


def fit(sampler: Sampler, cloud: Cloud, structure: Structure, judge: Judge) -> Candidate:
    recovered = recover(sampler, cloud, structure, judge)
    if recovered is None:
        return approximate(sampler, cloud, structure, judge)
    if sampler.oracle.job.spec.method != "auto":
        return judge.best([recovered])
    if recovered.exact or recovered.error is not None:
        try:
            return judge.best([recovered])
        except Unstable:
            pass  # the Galerkin model itself is unstable, but a regularised one may not be
    return judge.best([recovered, approximate(sampler, cloud, structure, judge)])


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
