"""Linear delay terms, which stand in for what the projection or the observation leaves out.

The stage-wise fits follow Uy and Peherstorfer (arXiv:2103.01362). No one fit wins on nonlinear
problems, so several compete.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from romcert.arrays import Floats, Parameters, Vector
from romcert.learning.polynomial import fits, terms
from romcert.learning.polynomial.interpolation import Interpolator
from romcert.learning.polynomial.sampling import Sampler, TrainingRegion, shrinking
from romcert.learning.polynomial.selection import Candidate, fixed_at
from romcert.learning.polynomial.terms import Family
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators

JOINT = "a joint fit to the training runs"
STAGE_WISE = "stage-wise re-projection from {}, lag {}"
BURSTS_PER_UNKNOWN = 20
"""Bursts from training states are nearly dependent, so the fit needs many."""
SMALL = 1e-3
"""The size of an impulse to a nonlinear solver, as a share of the training's extent: its response
is linear to three digits, and still far above the noise."""


def fitted_to_runs(
    inference: fits.Inference, families: set[Family], markov: Candidate | None
) -> Iterator[Candidate]:
    """By ridge regression: the delay terms alone with `markov` frozen, or everything jointly."""
    memory = inference.problem.memory
    for lag in memory.lags:
        if lag and markov is not None and memory.allows("delays"):
            yield from inference.delays(markov.operators, lag)
        if memory.allows("joint"):
            yield from inference.whole(families, lag, f"{JOINT}, lag {lag}")


def stage_wise(sampler: Sampler, region: TrainingRegion, markov: Candidate) -> Iterator[Candidate]:
    """`markov` with delay terms from bursts."""
    problem = sampler.problem
    delayed = [lag for lag in problem.memory.lags if lag]
    if not delayed:
        return

    def at(values: Parameters) -> list[Candidate]:
        fixed, longest, found = fixed_at(markov.operators, values), max(delayed), {}
        if problem.memory.allows("impulses"):
            responses = impulse_operators(sampler, SMALL * region.extent, longest, values)
            found["impulses"] = responses[1:, :, :-1]
        if problem.memory.allows("snapshots"):
            fit = partial(_from_snapshots, sampler, fixed, longest, values)
            found["snapshots"] = shrinking(region, fit)
        return [
            Candidate(STAGE_WISE.format(source, lag), _only_delays(delays[:lag]))
            for lag in delayed
            for source, delays in found.items()
        ]

    for each in Interpolator(problem, at).candidates(2, markov.operators.parameters):
        yield replace(each, operators=fits.extended(markov.operators, each.operators))


def affine_with_memory(sampler: Sampler, sizes: Vector, at_rest: bool) -> Candidate:
    """For an affine solver the impulses give all operators, each equal to its closed form."""
    problem, rank, (lag,) = sampler.problem, sampler.frame.rank, sampler.problem.memory.lags
    found = impulse_operators(sampler, sizes, lag, problem.middle_parameters, at_rest)
    # The drift is an input that is always 1, so its delay terms add up.
    markov = Operators.affine(found[0, :, :rank], found[0, :, rank:-1], found[:, :, -1].sum(axis=0))
    operators = fits.extended(markov, _only_delays(found[1:, :, :-1])) if lag else markov
    evidence = f"The operators are those of the closed form, whose memory is cut at lag {lag}."
    return Candidate(STAGE_WISE.format("impulses", lag), operators, False, evidence)


def impulse_operators(
    sampler: Sampler, sizes: Vector, lag: int, values: Parameters, at_rest: bool = False
) -> Floats:
    """`[D_l, E_l, drift_l]` for l = 0..lag, from one burst for each state and each input.

    With responses G, `[D_l, E_l] = G_{l+1} − Σ_{j<l} D_j G_{l−j}`. Unless the reference is
    `at_rest`, one more burst shows what happens without an impulse.
    """
    rank, width = sampler.frame.rank, len(sizes)
    impulses = np.vstack([np.diag(sizes), np.zeros((1 - at_rest, width))])
    inputs = np.zeros((lag + 1, len(impulses), width - rank))
    inputs[0] = impulses[:, rank:]
    runs = sampler.bursts(impulses[:, :rank], inputs, values)
    idle = 0 * runs[:, :1] if at_rest else runs[:, -1:]
    scaled = (runs[1:, :width] - idle[1:]) / sizes[:, None]
    responses = np.concatenate([scaled, np.diff(idle, axis=0)], axis=1).mT
    found = responses.copy()
    for stage in range(1, lag + 1):
        found[stage] -= (found[:stage, :, :rank] @ responses[:stage][::-1]).sum(axis=0)
    return found


def _from_snapshots(
    sampler: Sampler, markov: Operators, lag: int, values: Parameters, region: TrainingRegion
) -> Floats:
    """Stage l fits `[D_l, E_l]` to what the earlier stages miss in step l + 1 of bursts."""
    rank, width, rng = markov.rank, len(region.centre), sampler.problem.rng("bursts")
    places = rng.integers(max(1, len(region.points) - lag), size=BURSTS_PER_UNKNOWN * width)
    later = np.minimum(places + np.arange(lag + 1)[:, None], len(region.points) - 1)
    inputs = region.points[later, rank:]
    states = sampler.bursts(region.points[places, :rank], inputs, values)
    variables, changes = np.concatenate([states[:-1], inputs], axis=2), np.diff(states, axis=0)
    between = np.concatenate([states[:-1] + markov.theta * changes, inputs], axis=2)
    missed = changes - markov.monomials(between) @ markov.coefficients.T
    delays = np.zeros((lag + 1, rank, width))
    for stage in range(1, lag + 1):
        explained = (variables[1:stage][::-1] @ delays[1:stage].mT).sum(axis=0)
        delays[stage] = np.linalg.lstsq(variables[0], missed[stage] - explained)[0].T
    return delays[1:]


def _only_delays(delays: Floats) -> Operators:
    lag, rank, width = delays.shape
    monomials = terms.with_delays(Monomials(width, ()), lag)
    return Operators(monomials, np.hstack(list(delays)), width - rank, lag)
