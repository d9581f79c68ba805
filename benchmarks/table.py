"""One line of the benchmark table, and the stopwatch that every benchmark uses."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A measured `value`, usually a ratio to a peer, with its target if it has one."""

    work: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        return high_enough and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        signs = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {limit:g}" for sign, limit in signs if limit is not None)
        verdict = "" if self.met else " (missed)"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.work} | {value} {self.unit} | {target}{verdict} | {self.detail} |"


def seconds(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of `repeats` runs, after one that warms caches and compiles."""
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)
