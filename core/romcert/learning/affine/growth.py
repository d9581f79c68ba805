"""Bounds γ_l ≥ ‖A^l‖: from Gaussian probes, or declared by the user and tested."""

import numpy as np
from scipy.special import gammaincinv

from romcert.arrays import EPS, Floats, Indices, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.learning.affine.evidence import Evidence
from romcert.learning.affine.powers import Factor
from romcert.model.certificates.growth import GrowthBound
from romcert.spec.values import Growth

FAILURE_PROBABILITY = 1e-6
"""δ. A tenth of it loosens the tail by under a factor of two, which costs a few queries."""
STAGES = (4, 8, 16, 32, 64)
"""Numbers of probes. Any stage may turn out to be the last, so each gets a share of δ."""
BLOCKS = 512
"""Of powers that share a bound. Closing it costs their square, and more gain under 1%."""
HUGE = 1e100
"""As good as infinite, while its square is still a number."""
FADED = 1e-12
"""A power of the step matrix so small that all later ones add nothing to a sum."""
SPENT = 16 * EPS
"""A share of a block that is only the round-off of its products. It is charged as a fault."""
SLOWEST = 10_000
"""Horizons to wait for that. A slower solver would settle far outside its tested states."""


def probe_factor(probes: int, horizon: int) -> float:
    """c, such that ‖A^l‖ ≤ c ‖A^l Ω‖ at all l ≤ horizon, but for this stage's share of δ."""
    chance = FAILURE_PROBABILITY / len(STAGES) / horizon
    return float((2 * gammaincinv(probes / 2, chance)) ** -0.5)


@np.errstate(over="ignore", invalid="ignore")
def probed_growth(evidence: Evidence) -> GrowthBound | None:
    """None if the probes' leak and noise are too large for any finite bound."""
    horizon, probes = evidence.horizon, evidence.probes
    lengths, faults = _follow(evidence, probes[: evidence.queried], horizon + 1)
    factor = probe_factor(probes.shape[1], horizon)
    lengths[0] = max(lengths[0], 1 / factor)  # γ₀ ≥ 1 needs no luck
    starts = np.arange(0, horizon + 1, -(-(horizon + 1) // BLOCKS))
    # Here and below, a margin of 1e-9 covers our own round-off in long products.
    bounds = _close(
        factor * np.maximum.reduceat(lengths + 1e-9 * lengths.max(), starts),
        factor * np.add.reduceat(faults, starts),
    )
    if not (bounds < HUGE).all():
        return None
    ends = np.append(starts[1:] - 1, horizon)
    rates, weights = _majorise(bounds, starts, ends)
    if (lasting := _lasting(bounds, starts, ends)) is None:
        return GrowthBound(rates, weights, horizon)
    only_last = np.append(0 * weights, lasting[0])
    return GrowthBound(np.append(rates, lasting[1]), np.append(weights, 0), horizon, only_last)


def probed_total(evidence: Evidence) -> float | None:
    """A bound on the sum of ‖A^l‖ over all l, by Theorem 3. None if the probes prove none.

    The sums of g and ρ go in blocks of doubling length, each bounded by its sum of squares.
    """
    size, probes = evidence.queried, evidence.probes
    power, outward = evidence.image[:size], evidence.image[size:]
    factor, noise = 2 * probe_factor(probes.shape[1], 2), np.linalg.norm(evidence.column_noise)
    block, count = Factor(probes[:size]), 1
    seen = np.linalg.norm(block.columns)
    faults = np.linalg.norm(outward @ block.columns) + noise * seen
    while (shrink := np.linalg.norm(power)) > FADED:
        if not factor * faults < 1 or count > SLOWEST * evidence.horizon:
            return None
        later = power @ block.columns
        length = count**0.5 * np.linalg.norm(later)
        # Each squaring doubles the round-off, of the power and of what the factor drops.
        faults += count**0.5 * np.linalg.norm(outward @ later) + noise * length
        faults += 8 * count * EPS * (seen + length)
        seen, count = seen + length, 2 * count
        block, power = block.joined(block.columns, later), power @ power
    rest = seen * shrink / (1 - shrink)
    feedback = factor * (faults + (np.linalg.norm(outward) + noise) * rest)
    return max(float(factor * (seen + rest) / (1 - feedback)), 1.0) if feedback < 1 else None


@np.errstate(over="ignore", invalid="ignore")
def declared_growth(evidence: Evidence, declared: Growth) -> GrowthBound:
    """The user's bound, unless the answers so far prove it false."""
    size, horizon = evidence.queried, evidence.horizon
    power, steps = evidence.image, 1
    while steps <= horizon and np.isfinite(power).all():
        _, values, right = np.linalg.svd(power, full_matrices=False)
        allowed = declared.constant * np.float64(declared.rate) ** steps
        if values[0] > allowed:
            # If the bound holds, the true power differs from ours by the faults that it carries.
            faults = _follow(evidence, right[:1].T, steps, leak=steps > 1)[1]
            doubt = declared.constant * declared.rate ** np.arange(steps)[::-1] @ faults
            if values[0] - doubt > allowed * (1 + 1e-12):
                raise InvalidInput(
                    f"The probes refute the declared growth: {steps} step(s) stretch a state by "
                    f"{values[0] - doubt:.10g} or more in this norm, not by {allowed:.10g} at "
                    "most. Leave out `growth`, or give the `norm` in which it holds."
                )
        power, steps = power[:size] @ power[:size], 2 * steps
    weights = np.array([declared.constant])
    return GrowthBound(np.array([declared.rate]), weights, horizon, weights)


def _follow(
    evidence: Evidence, block: Matrix, steps: int, leak: bool = True
) -> tuple[Vector, Vector]:
    """For l < steps: ‖H^l block‖, and a bound on the error of the step that starts there."""
    size, width = block.shape
    power, outward = evidence.image[:size].T, evidence.image[size:].T * leak
    lengths, faults = np.empty((2, steps))
    # The columns of several steps, as rows. So many make for fast matrix products.
    chunk, mixes, next_look = block.T[None], np.eye(width), 1
    while len(chunk) < min(steps, 512 / width):
        chunk, power = np.concatenate([chunk, _times(chunk, power)]), power @ power
    for first in range(0, steps, len(chunk)):
        if not np.abs(chunk).max() < HUGE:
            return np.full(steps, np.inf), np.full(steps, np.inf)
        if first >= next_look:
            # Fast modes die out, and then a few rows hold all that is left of the block.
            turn, values, _ = np.linalg.svd(chunk[0], full_matrices=False)
            kept = max(1, int((values > SPENT * values[0]).sum()))
            chunk, mixes = turn[:, :kept].T @ chunk, mixes @ turn[:, :kept]
            faults[first - 1] += values[kept:].max(initial=0)
            next_look = first + first // 2
        rows, some = slice(first, first + len(chunk)), chunk[: steps - first]
        measured = np.linalg.norm(np.abs(mixes @ some) @ evidence.column_noise, axis=1)
        lengths[rows] = _spectral_norms(some)
        faults[rows] = _spectral_norms(_times(some, outward)) + measured
        chunk = _times(chunk, power)
    return lengths, faults


def _times(blocks: Floats, matrix: Matrix) -> Floats:
    """In one product, which is quicker than one for each block."""
    return (blocks.reshape(-1, len(matrix)) @ matrix).reshape(*blocks.shape[:2], matrix.shape[1])


def _spectral_norms(blocks: Floats) -> Vector:
    squares = blocks @ blocks.mT if blocks.shape[1] <= blocks.shape[2] else blocks.mT @ blocks
    return np.asarray(np.sqrt(np.linalg.eigvalsh(squares).max(axis=1, initial=0)))


def _close(seen: Vector, faults: Vector) -> Vector:
    """Solve `γ_l ≤ seen_l + Σ_{j<l} γ_{l−1−j} faults_j`, for the maxima over blocks of l.

    If l is in block b and j in block i, then l − 1 − j is in block b − i or the one before it.
    """
    if not faults[0] < 1:
        return np.full(len(seen), np.inf)
    bounds, pairs = np.zeros((2, len(seen)))
    for b in range(len(seen)):
        known, before = seen[b] + pairs[:b][::-1] @ faults[1 : b + 1], bounds[b - 1] if b else 0
        bounds[b] = max(known / (1 - faults[0]), known + faults[0] * before)
        pairs[b] = max(bounds[b], before)
    return bounds


def _majorise(bounds: Vector, starts: Indices, ends: Indices) -> tuple[Vector, Vector]:
    """A few geometric sequences whose sum lies above `bounds`, and as close as it can."""
    from scipy.optimize import linprog  # a check or an audit should not wait for it

    horizon = max(ends[-1], 1)
    rise = np.log(bounds.max() / bounds[0])
    # From nearly constant to gone within one block. Every sequence that is kept slows a
    # prediction, and e^300 is the most whose square is still a number.
    decays = np.geomspace(0.25, max(horizon / max(ends[0], 1), 1), 16)
    exponents = np.concatenate([[0], -decays, np.geomspace(0.1, min(1 + 2 * rise, 300), 16)])
    rates = np.exp(exponents / horizon)
    lowest = np.minimum(rates ** starts[:, None], rates ** ends[:, None])
    scales = np.maximum.accumulate(bounds)
    units = (lowest / scales[:, None]).max(axis=0)
    shapes = lowest / scales[:, None] / units
    # The linear program cannot resolve less.
    needed = np.maximum(bounds / scales, 1e-5)
    found = linprog(shapes.sum(axis=0), -shapes, -needed)
    weights = np.eye(len(rates))[0] if found.x is None else np.maximum(found.x, 0) / units
    # The solver's tolerances play no part: this factor alone makes it an upper bound.
    weights *= (1 + 1e-9) * (bounds / np.maximum(lowest @ weights, 1e-300)).max()
    return rates[weights > 0], weights[weights > 0]


def _lasting(bounds: Vector, starts: Indices, ends: Indices) -> tuple[float, float] | None:
    """(C, λ) with ‖A^l‖ ≤ C λ^l at every l, if some ‖A^L‖ < 1: then ‖A^(qL+r)‖ ≤ ‖A^L‖^q ‖A^r‖."""
    shrinking = np.flatnonzero((bounds < 1) & (starts > 0))
    if not len(shrinking):
        return None
    rates = bounds[shrinking] ** (1 / starts[shrinking])
    constants = np.array(
        [(bounds[:b] / rate ** ends[:b]).max() for b, rate in zip(shrinking, rates, strict=True)]
    )
    best = np.argmin(constants / (1 - rates))
    return float(constants[best] * (1 + 1e-9)), float(rates[best])
