"""Decide which Krylov vectors to query next.

Accuracy rises through fixed levels, and the rank only decides at which one to stop. So jobs that
differ in their rank ask the same queries, and share the stored answers.
"""

import numpy as np

from romcert.arrays import Matrix
from romcert.learning.affine.defects import noise_of_probes
from romcert.learning.affine.growth import STAGES, probe_factor
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.leaks import Leak, leaks
from romcert.linalg import signed, triangle

LEVEL = 10**0.5
"""The ratio of two levels. Finer ones waste fewer queries, but each costs a look at the leak."""
PROBE_FEEDBACK = 0.3
"""The most that the probes' leak may add to the growth bound, as a share of it. The bound is
infinite from 1 on, and a smaller share buys little with its queries."""
BLIND = 0.025
"""Steering costs the cube of the size. So between two looks the space grows by this share for
each factor of ten, up to four, by which the leak is too large."""
LARGE = 1500
"""Vectors at which a look takes a second. The least growth between looks rises to all four shares
there, which wastes one query in twenty."""


class Explorer:
    def __init__(self, krylov: Krylov, reserve: int) -> None:
        self.krylov, self.problem = krylov, krylov.problem
        # A leak adds up over the horizon, so this is 1% of the response: enough for a sketch.
        self.allowed_leak = 1e-2 / self.problem.horizon
        self.reserve = reserve
        """Steps to leave of `max_steps` for the tests that follow."""
        self.starved = False
        self._rng = self.problem.rng("growth probes")
        # Each test costs a query. From 64 vectors on, one per doubling stops a nonlinear solver
        # early.
        self._mixes, self._next_test = self.problem.rng("superposition"), 64
        self._leaks: tuple[int, list[Leak]] | None = None

    @property
    def probes(self) -> int:
        return int(self.krylov.seeds["probes"].shape[1]) if "probes" in self.krylov.seeds else 0

    @property
    def sources(self) -> Matrix:
        """What drives the state, each at its real size. An initial state acts only once."""
        seeds = self.krylov.seeds
        forcing = seeds["forcing"] * np.append(1, np.abs(self.problem.input_swing))
        return np.hstack([forcing, seeds["starts"] / self.problem.horizon])

    @property
    def leak(self) -> float:
        """The share of the forced response that leaves the space."""
        return self._measure()[0].share

    def add_probes(self) -> None:
        """Go on to the next stage of Gaussian probes."""
        count = next(stage for stage in STAGES if stage > self.probes) - self.probes
        self.krylov.seed("probes", self._rng.standard_normal((count, self.problem.size)))
        self.krylov.enclose("probes")
        self._leaks = None
        self._converge()

    def tighten(self, factor: float) -> None:
        """Lower the leak of the forced response by this factor at least."""
        goal = min(self.allowed_leak, self.leak) / factor
        # Below 1e-22 a leak is under round-off even over the longest horizon.
        while self.allowed_leak > max(goal, 1e-22) and not self.starved:
            self.allowed_leak /= LEVEL
            self._converge()

    def grow_to(self, size: int) -> None:
        """Make room for a basis that is larger than the response needs."""
        krylov = self.krylov
        while (lacking := size - krylov.queried) > 0:
            if not krylov.frontier:
                krylov.seed("filling", self._rng.standard_normal((lacking, self.problem.size)))
            krylov.expand(np.eye(krylov.frontier)[:, :lacking])

    def test_superposition(self) -> None:
        """The only place where the probes' noise changes. A nonlinear solver ends here."""
        self.krylov.noise = noise_of_probes(self.krylov, self._mixes)

    def _converge(self) -> None:
        krylov = self.krylov
        while (directions := self._steer()).size:
            affordable = krylov.oracle.steps_left - self.reserve
            self.starved = affordable < 1
            if self.starved:
                return
            share = BLIND * min(4, np.log10(max(excess for _, excess in self._excesses())))
            share = max(share, 4 * BLIND * min(1, krylov.queried / LARGE) ** 2)
            goal = krylov.queried + min(share * krylov.queried, affordable)
            krylov.expand(directions[:, : int(min(affordable, directions.shape[1]))])
            while krylov.frontier and (before := krylov.queried) + directions.shape[1] <= goal:
                krylov.expand_again()
                if krylov.queried == before:
                    break
            if krylov.queried >= self._next_test:
                self._next_test = 2 * krylov.queried
                self.test_superposition()

    def _steer(self) -> Matrix:
        """The frontier directions through which the most leaks, against what is allowed."""
        spreads = [
            leak.spread / np.sqrt(leak.total) * np.log(2 * min(excess, 1e9))
            for leak, excess in self._excesses()
            if excess > 1
        ]
        if not spreads:
            return np.empty((0, 0))
        factor = triangle(np.hstack(spreads).T).T
        directions, values, _ = np.linalg.svd(factor, full_matrices=False)
        # Directions of like weight go in one batch, which replicas can share.
        return signed(directions[:, values >= 0.3 * values[0]])

    def _excesses(self) -> list[tuple[Leak, float]]:
        """The leaks of the forced response and of the probes, and how many times too large."""
        forced, probed = self._measure()
        # A declared growth bound needs the probes only as a test, which can be coarser.
        declared = self.problem.promises.growth
        factor = 1 if declared else probe_factor(self.probes, self.problem.horizon)
        return [
            (forced, forced.share / self.allowed_leak),
            (probed, probed.total * factor / PROBE_FEEDBACK),
        ]

    def _measure(self) -> list[Leak]:
        krylov = self.krylov
        if self._leaks is None or self._leaks[0] != krylov.queried:
            blocks = [self.sources, krylov.seeds["probes"]]
            self._leaks = krylov.queried, leaks(krylov.image, blocks, self.problem.horizon)
        return self._leaks[1]
