"""Spread the runs of a batch over the cores."""

import os
from collections.abc import Callable

from romcert.arrays import Floats

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
"""Those that this process may use, which on a cluster are few of the machine's."""
THREAD_WORK = 8_000_000
"""Products that take about 400 µs, which repays the start of a thread."""
PART, PART_VALUES = 128, 2**17
"""The most runs of one call, and the most values in their states, which are 1 MB."""
UNIT = 16
"""Any loop steps this many runs without a rest."""


def in_parts(fill: Callable[[slice], bool], runs: int, work: int, values: int = 1) -> bool:
    """Call `fill` for all runs, of which each takes so many products, and a state of so many
    values. The answer is whether all calls gave True."""
    threads = max(1, min(CORES, runs, runs * work // THREAD_WORK))
    size = min(-(-runs // threads), PART, max(UNIT, PART_VALUES // values)) or 1
    size += -size % UNIT if size > UNIT else -size % 4 if size > 2 else 0
    firsts = iter(range(0, runs, size))

    def some() -> bool:
        answers = [fill(slice(first, first + size)) for first in firsts]
        return all(answers)

    if threads == 1:
        return some()

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(some) for _ in range(threads - 1)]
        return all([some(), *(each.result() for each in others)])


def share(values: Floats, part: slice | int) -> Floats:
    """Of a vector for all runs, or a row for each."""
    return values if values.ndim == 1 else values[part]
