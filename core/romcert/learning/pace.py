"""What a solver's launches and steps cost in time."""

from dataclasses import dataclass

from romcert.learning.oracle import Oracle
from romcert.learning.planning import Stage

SLOW_QUERY = 0.01
"""Seconds for one query. Below it, the few hundred queries of re-projection take seconds."""
BATCHES = (2, 4, 16, 64)
"""Rows in one call, tried while they make a query cheaper: a slow network is no slow solver."""
TIMED_STEPS = 10
"""Of a run that tells the time of a step from that of a launch."""


@dataclass(frozen=True)
class Pace:
    launch: float
    step: float

    def seconds(self, stages: tuple[Stage, ...]) -> float:
        """On one replica. Outside whole runs, each step is a launch."""
        return sum(
            (each.runs or each.steps) * self.launch + each.steps * self.step for each in stages
        )


def time_queries(oracle: Oracle) -> float:
    """Seconds for each. A first call may be slow for other reasons, unless each is a launch."""
    info = oracle.problem.info
    seconds = oracle.timed(1, as_run=not info.restarts)
    for rows in BATCHES if info.restarts and not info.wrapped else ():
        if seconds < SLOW_QUERY:
            break
        before, seconds = seconds, min(seconds, oracle.timed(rows, as_run=False) / rows)
        if rows > BATCHES[0] and seconds > 0.7 * before:  # twice the rows should halve it
            break
    return seconds


def measure_pace(oracle: Oracle, query: float) -> Pace:
    """`query` is the time of a single step.

    Waits in a cluster's queue differ by more than a few steps take, and a long wait before the
    timed run would make launches look free. So there only launches count.
    """
    if oracle.problem.info.queued:
        return Pace(query, 0.0)
    steps = min(TIMED_STEPS, oracle.uninterrupted_steps, oracle.problem.horizon)
    if steps < 2:
        return Pace(0.0, query)
    step = min(max(oracle.timed(steps, as_run=True) - query, 0) / (steps - 1), query)
    return Pace(query - step, step)
