"""Choose a draft's rank, and find whether its tail is small against the error that it bounds."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix
from romcert.learning.affine.draft import Draft, DraftRun, Reduction
from romcert.learning.affine.gaps import Gauge
from romcert.learning.aims import NEAR_ENOUGH, smallest_within
from romcert.learning.ranks import DEFAULT_TOLERANCE, candidate_ranks, error_goal
from romcert.linalg import lengths

STATE_SHARE, OUTPUT_SHARE = 0.005, 0.02
"""The share of the error that the tail aims for, so that the bound is as good as the error itself.
Outputs get more, since their errors are smaller and the same share would cost many queries."""
STATE_FLOOR, OUTPUT_FLOOR = 1e-6, 1e-4
"""Relative errors below these need no tight bound."""


@dataclass(frozen=True)
class BoundBudget:
    leak_excess: float
    """How many times too large the tail from the leak is."""
    noise_share: float
    """The share of the bound that comes from noise."""


def choose(draft: Draft) -> tuple[Reduction, bool]:
    """The model that the spec asks for or, failing that, the best one; and which of these it is."""
    ranks = candidate_ranks(draft.problem.sizing, draft.singular_values)
    if error_goal(draft.problem.sizing) is None:
        return draft.reduction(ranks[0]), True
    # No model does better than the projection, and no bound is far below the tail.
    limit = max(draft.aim.limits.state, NEAR_ENOUGH * draft.tail)
    lowest = next(
        rank for rank in ranks if rank == ranks[-1] or draft.projection_error(rank) <= limit
    )
    chosen = smallest_within(draft.aim, range(lowest, ranks.stop), draft.reduction)
    return chosen, draft.aim.excess(chosen.reached) <= 1


def bound_budget(
    draft: Draft, chosen: Reduction, met: bool, runs: list[DraftRun], outputs: Matrix
) -> BoundBudget:
    """`outputs` is C in Krylov coordinates, each row divided by its dual norm."""
    tolerance = draft.problem.sizing.tolerance or DEFAULT_TOLERANCE
    gauge = Gauge(outputs[:, : len(draft.basis)] @ draft.basis)
    shares = np.append(STATE_SHARE, np.full(len(outputs), OUTPUT_SHARE))
    excess, noise_share = 0.0, 0.0
    for run in runs:
        rich, tail = draft.trace(run)
        noise = draft.noise_tail(run, rich).sum()
        gaps, size = draft.gaps(run, rich, chosen.operators, gauge), lengths(rich).sum()
        state = max(gaps[:, 0].sum(), min(STATE_FLOOR, tolerance) * size)
        seen = np.maximum(gaps[:, 1:], OUTPUT_FLOOR * np.abs(rich @ gauge.outputs.T)).sum(axis=0)
        # An output that hardly moves must not demand a tail at round-off.
        errors = np.append(state if met else tolerance * size, np.maximum(seen, 1e-8 * size))
        if not np.isfinite(noise):
            return BoundBudget(0.0, 1.0)
        if noise > 0:
            # A leak below a quarter of the noise is not worth more queries.
            excess = max(excess, (tail.sum() - noise) / max((shares * errors).min(), noise / 4))
            noise_share = max(noise_share, noise / (noise + errors.min()))
    return BoundBudget(float(excess), float(noise_share))
