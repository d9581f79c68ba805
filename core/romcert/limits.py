"""Limits on input, all far above real use."""

from romcert.errors import LimitExceeded

STATE_SIZE = 100_000_000
INPUT_SIZE = 10_000
HORIZON = 10_000_000
RANK = 2_000
UNKNOWNS = 20_000
"""Terms in each equation of a polynomial model."""
STORED_TERMS = 1_000_000
"""The same, times the terms that interpolate between parameter values."""
DEGREE = 32
PARAMETERS = 100
KRYLOV_VECTORS = 6_000
SIGNALS = 10_000
BATCH = 1_000_000
ARRAY_BYTES = 8 * 2**30
"""All the arrays of one file or request, after decompression."""


def within(limit: int, value: int, what: str) -> None:
    """Refuse `value`, the amount of `what`, if it is past `limit`."""
    if value > limit:
        raise LimitExceeded(f"{what} is {value:,}; the limit is {limit:,}.")
