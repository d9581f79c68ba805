"""Exact recovery from designed points: as many independent queries as unknowns."""

import numpy as np

from romcert.arrays import Matrix, Parameters
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.lattice import Lattice
from romcert.learning.polynomial.recordings import values_at
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion
from romcert.learning.polynomial.selection import fixed_at
from romcert.learning.polynomial.terms import Family
from romcert.model.dynamics.polynomial import Operators

FRESH_QUERIES = 6
"""One generic point refutes a wrong polynomial. The others spread along the runs, to meet a
limit."""


def designed(
    sampler: Sampler, region: TrainingRegion, families: set[Family], values: Parameters | None
) -> Operators:
    """At fixed parameter `values` or, without them, with the parameters as variables."""
    problem, rank = sampler.problem, sampler.frame.rank
    size, varied = len(region.centre), problem.varied if values is None else ()
    monomials = terms.monomials(terms.closed(families), rank, size - rank)
    centre = np.append(region.centre, np.zeros(len(varied)))
    extent = np.append(region.extent, np.ones(len(varied)))
    lattice = Lattice.around(monomials, centre, extent)
    points, answers = lattice.points(), np.empty((len(monomials), rank))
    for setting in np.unique(points[:, size:], axis=0) if varied else np.empty((1, 0)):
        rows = (points[:, size:] == setting).all(axis=1)
        answers[rows] = sampler(points[rows, :size], values or values_at(problem, varied, setting))
    coefficients = lattice.interpolate(answers).T

    wanted = terms.monomials(families, rank, size - rank)
    column = {term: index for index, term in enumerate(monomials.terms)}
    coefficients = coefficients[:, [column[term] for term in wanted.terms]]
    return Operators(wanted, coefficients, size - rank, 0, varied, continuous=problem.continuous)


def check_exactness(
    sampler: Sampler, operators: Operators, noise: float, region: TrainingRegion
) -> tuple[bool, str]:
    """Whether fresh queries, along the training runs, agree with `operators` to the noise."""
    problem, rng = sampler.problem, sampler.problem.rng("exactness")
    points, rank = region.jittered(FRESH_QUERIES, rng), operators.rank
    points[:, rank:] = np.clip(points[:, rank:], *problem.box)
    # The corners of the input box, where a solver that saturates does so first.
    points[1, rank:], points[-1, rank:] = problem.box
    defects = []
    for group in points[:, None] if problem.varied else [points]:
        values = values_at(problem, problem.varied, rng.uniform(-1, 1, len(problem.varied)))
        fixed = fixed_at(operators, values)
        predicted = fixed.monomials(group) @ fixed.coefficients.T
        defects.append(np.linalg.norm(sampler(group, values, test=True) - predicted, axis=1).max())
    # The noise comes from one difference, which may be a tenth of its peak.
    allowed = 10 * noise * _amplification(operators, region, points)
    exact = bool(max(defects) <= allowed)
    verdict = "within" if exact else "above"
    return exact, (
        f"{len(points)} fresh queries differ from the model by at most {max(defects):.1e}, "
        f"{verdict} the {allowed:.1e} that the solver's noise explains."
    )


def _amplification(operators: Operators, region: TrainingRegion, points: Matrix) -> float:
    """How much unit noise at the designed points moves the fit at `points`."""
    rank, lows = operators.rank, {each.name: each.low for each in operators.parameters}
    base = operators.at(lows).monomials.terms
    families = {(sum(i < rank for i in term), sum(i >= rank for i in term)) for term in base}
    monomials = terms.monomials(terms.closed(families), rank, operators.input_size)
    # Eight draws give the size of the noise to about a quarter.
    noise = np.random.default_rng(0).standard_normal((len(monomials), 8))
    lattice = Lattice.around(monomials, region.centre, region.extent)
    moved = np.sqrt(((monomials(points) @ lattice.interpolate(noise)) ** 2).mean(axis=1)).max()
    # Interpolating in a parameter may triple it, but seldom in more than two at once.
    return float(3 ** min(len(lows), 2) * (1 + moved))
