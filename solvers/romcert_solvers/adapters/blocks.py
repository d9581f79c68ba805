"""The states that a program wrote, held against the steps that it was asked for."""

from collections.abc import Iterable, Iterator, Sequence

from romcert.arrays import Vector
from romcert.errors import SolverError
from romcert_solvers.adapters.foam.times import time_slack

Block = tuple[Vector, float | None]
"""The values of one step, and the time that the program reports for them."""


def require_times(
    what: str, blocks: Iterable[Block], times: Sequence[float], dt: float
) -> Iterator[Vector]:
    """The values of the blocks, which must be one for each time. A wrong count is told first."""
    held, mistimed = 0, ""
    for held, (values, time) in enumerate(blocks, 1):
        if held <= len(times) and not mistimed:
            if time is None or abs(time - (due := times[held - 1])) <= time_slack(due, dt):
                yield values
            else:
                mistimed = f"{what} is for the time {time:g}, not {due:g}."
    if held != len(times):
        raise SolverError(f"{what} holds {held} states, but should hold {len(times)}.")
    if mistimed:
        raise SolverError(mistimed)


def only(states: Iterator[Vector]) -> Vector:
    """It reads to the end, where a fault may still show."""
    (state,) = states
    return state


def named(what: str, blocks: Iterator[Block]) -> Iterator[Block]:
    """The same blocks, with faults that say `what` has them."""
    try:
        yield from blocks
    except SolverError as error:
        raise SolverError(f"{what} cannot be read. {error}") from None
