"""Rules for the rank that all ways of learning share."""

import numpy as np

from romcert.arrays import Vector
from romcert.errors import OutOfReach
from romcert.spec.groups import Sizing

DEFAULT_TOLERANCE = 1e-4
"""Aimed for when a job names no rank: finer than the discretisation of most solvers. Unlike a
stated tolerance, it may be missed."""


def fixed_rank(sizing: Sizing) -> int | None:
    """The rank that the job states, or that of a basis which it uses whole."""
    if sizing.rank or sizing.tolerance or sizing.energy or sizing.basis is None:
        return sizing.rank
    if sizing.output_tolerance is not None:
        return None
    return int(sizing.basis.shape[1])


def has_tolerance(sizing: Sizing) -> bool:
    """Whether the job states one, and so does not leave its accuracy to the default."""
    return bool(sizing.tolerance) or sizing.output_tolerance is not None


def error_goal(sizing: Sizing) -> float | None:
    """The relative error that is to decide the rank. None if the job settles it another way."""
    return None if sizing.energy or fixed_rank(sizing) else sizing.tolerance or DEFAULT_TOLERANCE


def candidate_ranks(sizing: Sizing, singular_values: Vector, rest: float = 0.0) -> range:
    """The one rank that the job implies or, if an error is to decide, all that there are."""
    available = len(singular_values) if sizing.basis is None else sizing.basis.shape[1]
    rank = fixed_rank(sizing)
    if sizing.energy:
        rank = _rank_for_energy(singular_values[:available], sizing.energy, rest)
    return range(rank or 1, (rank or available) + 1)


def unreachable(sizing: Sizing, cause: str, error: float, rank: int) -> OutOfReach:
    """`error` is the least that was reached. A tenth more leaves room for another attempt."""
    return OutOfReach(
        f"The tolerance {sizing.tolerance:g} is unreachable because of {cause}. A tolerance of "
        f"{1.1 * error:.2g} is reachable, at rank {rank}."
    )


def _rank_for_energy(singular_values: Vector, energy: float, rest: float) -> int:
    """The fewest modes that hold this share of the squares. `rest` is in no mode."""
    squares = singular_values**2
    left_out = np.append(squares[::-1].cumsum()[::-1], 0) + rest
    enough = left_out[1:] <= (1 - energy) * left_out[0]
    return int(enough.argmax()) + 1 if enough.any() else len(squares)
