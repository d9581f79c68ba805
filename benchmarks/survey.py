"""One feature at several sizes, each as a ratio of processor times to a peer's in the same run."""

import resource
import time

from benchmarks.table import Row

PATIENCE = 0.15
"""Seconds for which a call is repeated. One that takes longer is timed once."""


def processor_seconds():
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cost(work, clock=processor_seconds, least=1):
    """The shortest of its runs, of which there are at `least` so many."""
    times = []
    while len(times) < least or (sum(times) < PATIENCE and len(times) < 50):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def row(work, peer, cells, at_most=None):
    """`cells` gives the name of each size, our seconds and the peer's. The worst ratio counts."""
    cells = [(name, ours / theirs, ours) for name, ours, theirs in cells]
    detail = "; ".join(
        f"{name} {_short(ratio)} ({_duration(ours)})".strip() for name, ratio, ours in cells
    )
    return Row(work, max(ratio for _, ratio, _ in cells), f"× {peer}", None, at_most, detail)


def compared(work, peer, pair, sizes, at_most=None):
    """`pair` gives our call and the peer's, for a size. The first size also warms both up."""

    def cells():
        for index, size in enumerate(sizes):
            yield size.name, *(cost(each, least=1 if index else 2) for each in pair(size))

    return row(work, peer, cells(), at_most)


def _duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{_short(scale * seconds)} {unit}"


def _short(number):
    return f"{float(f'{number:.2g}'):g}"
