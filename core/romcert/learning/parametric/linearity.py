"""Whole runs of the real solver, at the parameter values where a limit could best hide."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix
from romcert.learning.parametric.sites import Site, Source
from romcert.learning.problem import Problem
from romcert.learning.responses import signals
from romcert.learning.responses.experiments import FAR, FURTHER_TESTS, QUICK, QUICK_TESTS
from romcert.learning.responses.frontier import NEAR

ENTRIES = 300
"""The most to watch at every site. Of a larger state they are evenly spaced, as neighbours move
alike."""
PLANNED = 3
"""Runs beside those to extremes: for bands of the inputs, bands of the states, and dead zones."""


@dataclass(frozen=True)
class Tested:
    runs: int
    gap: float
    """The largest share of an entry's range, over all sites, that no run reached."""


def test_linearity(source: Source, sites: list[Site]) -> Tested:
    """An end stop or a cut-out may be within reach at one corner only. So each entry is taken
    towards its ends at the site where it goes farthest. If runs are quick, so are differences."""
    problem, oracle = source.problem, source.oracle
    box, steps, rng = problem.box, problem.horizon, problem.rng("tests over the range")
    reach = Reach(problem, sites)
    widest, before = sites[reach.widest], oracle.seconds
    source.test(widest, "a ramp", signals.ramp(box, steps, rng))
    quick = oracle.decided("quick runs", lambda: oracle.seconds - before < QUICK)
    others = [] if problem.any_input else [each.inputs[:steps] for each in problem.training[:1]]
    source.test(sites[0], "random levels", signals.levels(box, steps, rng))
    source.test(sites[0], "tiny inputs", *signals.quiet(sites[0].responses(problem), box, steps))
    for signal in others * quick:
        source.test(widest, "a training input", signal)

    runs = 0
    while runs < (QUICK_TESTS if quick else FURTHER_TESTS) and oracle.steps_left >= steps * bool(
        runs
    ):
        if (found := reach.next_extreme(NEAR if quick else FAR, pairs=quick)) is None:
            break
        source.test(sites[found[0]], "an extreme input", found[1])
        runs += 1
    return Tested(PLANNED + len(others * quick) + runs, reach.gap)


class Reach:
    """How far inputs in range take each gauge at each site, and how far the tests have."""

    def __init__(self, problem: Problem, sites: list[Site]) -> None:
        self._problem, self._sites = problem, sites
        self._entries: Indices = np.arange(0, problem.size, -(-problem.size // ENTRIES))
        self._ends = np.array([self._heights(site).max(axis=1) for site in sites])
        """(site, side, gauge)."""
        widths = self._ends.max(axis=0).sum(axis=0)
        # What hardly moves has no limit within its range.
        self._widths = np.maximum(widths, 0.01 * widths.max()) + 1e-300
        self._visited = np.zeros(self._ends.shape[1:])

    @property
    def widest(self) -> int:
        return int(self._ends.sum(axis=1).max(axis=1).argmax())

    @property
    def gap(self) -> float:
        return float(self._gaps()[:, : len(self._entries)].max().clip(0, 1))

    def next_extreme(self, gap: float, *, pairs: bool) -> tuple[int, Matrix] | None:
        """The site and the input for the end that is farthest from all runs, beyond `gap`."""
        gaps = self._gaps()[:, : len(self._entries)]
        if pairs and gaps.max() <= gap:
            gaps = self._gaps()
        if gaps.max() <= gap:
            return None
        side, gauge = np.unravel_index(gaps.argmax(), gaps.shape)
        index = int(self._ends[:, side, gauge].argmax())
        site, problem = self._sites[index], self._problem
        peak, courses = int(self._heights(site)[side, :, gauge].argmax()), self._courses(site)
        pushes = (2 * side - 1) * np.sign(problem.input_swing) * np.diff(courses[1:, :, gauge]).T
        # Each input follows the sign of its impulse response, and is reversed after the peak.
        steps = np.arange(problem.horizon)
        high = (pushes[(peak - 1 - steps).clip(0)] > 0) != (steps[:, None] >= peak)
        signal = np.where(high, problem.box[1], problem.box[0])
        run = _with_differences(site.responses(problem, self._entries).superposed(signal))
        run -= run[0]
        self._visited = np.maximum(self._visited, [-run.min(axis=0), run.max(axis=0)])
        return index, signal

    def _gaps(self) -> Matrix:
        return np.asarray((self._ends.max(axis=0) - self._visited) / self._widths)

    def _courses(self, site: Site) -> Floats:
        return np.asarray(site.courses @ _with_differences(site.shapes[:, self._entries]))

    def _heights(self, site: Site) -> Floats:
        """(side, step, gauge): how far down and up from its start it can be."""
        problem, courses = self._problem, self._courses(site)
        low, high = (problem.box - problem.base_input) / problem.input_swing
        middle = courses[0] + np.tensordot((low + high) / 2, courses[1:], 1)
        impulses = np.abs(np.diff(courses[1:], axis=1, prepend=0))
        spread = np.tensordot(np.abs(high - low) / 2, impulses, 1).cumsum(axis=0)
        return np.array([spread - middle, spread + middle])


def _with_differences(entries: Matrix) -> Matrix:
    return np.hstack([entries, np.diff(entries)])
