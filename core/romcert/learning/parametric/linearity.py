"""Whole runs of the real solver, at the parameter values where a limit could best hide."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np

from romcert.arrays import Floats, Matrix
from romcert.learning.faint import in_own_units
from romcert.learning.parametric.sites import Site, Source, at_worst, stepped_inputs
from romcert.learning.responses import signals
from romcert.learning.responses.frontier import NEAR, Frontier
from romcert.learning.responses.trials import FAR, FURTHER_TESTS, MOST_TESTS, QUICK, worthwhile
from romcert.learning.responses.watched import telling
from romcert.linalg import lengths

ENTRIES = 300
"""The most evenly spaced ones to watch at every site."""
PLANNED = 3
"""Runs beside those to extremes: for dead zones, bands of the inputs, and bands of the states."""
FEWEST_EXTREMES = 2
"""Runs of a quick solver at each corner, however many corners share the `MOST_TESTS`."""

Wanted = tuple[Site, str, Matrix]


def most_tests(corners: int, draws: int) -> int:
    return 1 + PLANNED + 2 * MOST_TESTS + (1 + corners) * (PLANNED + FEWEST_EXTREMES) + 2 * draws


def test_linearity(source: Source, outright: list[Site], drawn: list[Site]) -> float:
    """Returns the largest share of an entry's range, over all sites, that no run reached.

    An end stop or a cut-out may be within reach at one corner only. So each entry is taken
    towards its ends at the site where it goes farthest. If runs are quick, each site is also
    tested by itself, since a limit may move with the parameters, or exist only at some values.
    """
    problem, oracle, rng = source.problem, source.oracle, source.problem.rng("tests over the range")
    box, steps, before = problem.box, problem.horizon, oracle.seconds
    _test_tiny(source, slowest := max(outright, key=_slowness))
    quick = not source.thrifty and oracle.decided(
        "quick tests", lambda: oracle.seconds - before < QUICK
    )
    reach = Reach(source, outright + drawn)

    def bands(site: Site) -> Iterator[Wanted]:
        yield site, "random levels", signals.levels(box, steps, rng)
        yield site, "a ramp", signals.ramp(box, steps, rng.choice([-1, 1], box.shape[1]))

    def own(site: Site, count: int) -> Iterator[Wanted]:
        for signal in islice(reach.frontier(site).extremes(pairs=True), count):
            yield site, "an extreme input", signal

    def thorough() -> Iterator[Wanted]:
        yield from islice(reach.extremes(NEAR), MOST_TESTS)
        for run in [] if problem.any_input else problem.training[:1]:
            yield reach.widest, "a training input", run.inputs[:steps]
        for site in outright:
            yield from own(site, max(FEWEST_EXTREMES, MOST_TESTS // len(outright)))
            yield from bands(site) if site is not reach.widest else ()
        for site in drawn:
            yield from chain(own(site, 1), islice(bands(site), 1))

    def sparing() -> Iterator[Wanted]:
        yield from islice(reach.extremes(FAR), FURTHER_TESTS)
        frontier = reach.frontier(reach.widest)
        for held in stepped_inputs(problem) if source.thrifty else ():  # its responses
            frontier.expect(np.tile(held, (steps, 1)))
        for signal in islice(worthwhile(frontier, box, rng), 1 if source.thrifty else MOST_TESTS):
            yield reach.widest, "an extreme input", signal

    # A thrifty source has swept its inputs at every site of the fit.
    planned = () if source.thrifty else bands(reach.widest)
    further = thorough() if quick else sparing()
    for wanted in chain(planned, further):
        if oracle.steps_left < steps:
            break
        source.test(*wanted)
    for site in outright * quick:
        if site is not slowest and oracle.steps_left >= steps:
            _test_tiny(source, site)
    return reach.gap


def _test_tiny(source: Source, site: Site) -> None:
    """A little shorter than the horizon, which pays for the launches that timed the solver."""
    problem = source.problem
    steps = problem.horizon - problem.horizon // 8
    source.test(site, "tiny inputs", *signals.quiet(site.responses(problem), problem.box, steps))


def _slowness(site: Site) -> float:
    """The steps that its responses take. So many dropped steps can add up."""
    first, last = (lengths(site.courses[:, step] @ site.shapes).sum() for step in (1, -1))
    return float(last / (first + 1e-300))


class Reach:
    """How far inputs in range take each entry at each site, and how far any run has."""

    def __init__(self, source: Source, sites: list[Site]) -> None:
        self._source, self._problem, self._sites = source, source.problem, sites
        problem, size = source.problem, source.problem.size
        rounding = np.max([site.rounding[:size] for site in sites], axis=0)
        doubt = max(at_worst(problem, site.doubt).state for site in sites)
        strays = problem.horizon * problem.input_size * rounding
        strays += doubt * problem.norm.entry_gains(size)
        self._entries = telling(sites[0].mixes(problem), strays, ENTRIES)
        self._strays = strays[self._entries]
        self._ends = np.array([self._ends_at(site) for site in sites])
        """(site, side, entry), with the lower end negated."""
        self._widths = in_own_units(self._ends.max(axis=0).sum(axis=0), self._strays)
        self.widest = sites[int(self._ends.sum(axis=1).max(axis=1).argmax())]

    @property
    def gap(self) -> float:
        return float(self._gaps().max().clip(0, 1))

    def extremes(self, gap: float) -> Iterator[Wanted]:
        """Each at the site where an entry can go farthest beyond all runs, if beyond `gap`."""
        frontier, going = cache(self.frontier), np.ones(len(self._sites), bool)
        while (gaps := going * self._gaps().max(axis=(1, 2))).max() > gap:
            site = self._sites[index := int(gaps.argmax())]
            frontier(site).visit(self._source.visited[:, self._entries])
            if (signal := next(frontier(site).extremes(gap, pairs=False), None)) is None:
                going[index] = False
            else:
                yield site, "an extreme input", signal

    def frontier(self, site: Site) -> Frontier:
        """It takes step responses for runs that were made, which a local model's are not."""
        own, small = site.responses(self._problem, self._entries), 2.0**-20
        steps = tuple(small * each for each in own.steps)
        own = replace(own, swings=small * own.swings, steps=steps, rounding=small * own.rounding)
        return Frontier(own, self._problem.box, np.arange(len(self._entries)), self._strays)

    def _ends_at(self, site: Site) -> Matrix:
        middle, spread = site.responses(self._problem, self._entries).reach(self._problem.box)
        return np.asarray(np.max([spread - middle, spread + middle], axis=1))

    def _gaps(self) -> Floats:
        visited = self._source.visited[:, self._entries] * [[-1], [1]]
        return np.asarray((self._ends - visited) / self._widths)
