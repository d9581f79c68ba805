"""Limits on input: round numbers far above real use.

A slip or a damaged file meets them as a clear error, before it can take all memory or time.
"""

from romcert.errors import LimitExceeded

STATE_SIZE = 100_000_000
"""Entries of a state. One such state takes 800 MB."""
INPUT_SIZE = 10_000
"""Inputs of a solver. A job asks the solver about each."""
HORIZON = 10_000_000
"""Steps of a run. Each input and each coordinate then takes 80 MB."""
RANK = 2_000
"""Coordinates of a model. A linear step then takes four million products."""
UNKNOWNS = 20_000
"""Terms in each equation of a polynomial model."""
STORED_TERMS = 1_000_000
"""The same, times the terms that interpolate between parameter values."""
DEGREE = 32
"""Factors in a term of a model's file. That is twice the highest degree in the parameters."""
PARAMETERS = 100
"""Of a job or a steady model. The solves or runs that cover their ranges grow with their number."""
KRYLOV_VECTORS = 6_000
"""Of re-projection. Each costs a query, and a square matrix of them takes 288 MB."""
SIGNALS = 10_000
"""Signals, runs or parameter values in one list of a job. Each may cost a simulation."""
BATCH = 1_000_000
"""Runs or parameter sets in one prediction, and entries that a request names."""
ARRAY_BYTES = 8 * 2**30
"""All the arrays of one file or request, after decompression."""


def within(limit: int, value: int, what: str) -> None:
    """Refuse `value`, the amount of `what`, if it is past `limit`."""
    if value > limit:
        raise LimitExceeded(f"{what} is {value:,}; the limit is {limit:,}.")
