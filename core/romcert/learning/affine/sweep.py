"""Find the scope: step the solver from states and inputs all over what runs can reach.

A run meets a band or a limit only if it happens to pass. These steps are independent, so they can
take every entry and every input through its whole range, and replicas share them.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged, SolverError
from romcert.learning.affine.defects import Defects, NotAffine, Steps, Yardstick
from romcert.learning.affine.design import (
    CROSSINGS,
    HALVINGS,
    HARDEST,
    NATURAL,
    SMALL_SHARES,
    even_levels,
    full_load,
    input_corners,
    level_ends,
    near_levels,
    opposed,
    sample_size,
    side_levels,
    widths_of,
)
from romcert.learning.affine.domain import Domain
from romcert.learning.affine.draft import DraftRun
from romcert.learning.affine.growth import HUGE
from romcert.learning.affine.reach import Sketch
from romcert.learning.noise import Noise
from romcert.learning.scenarios import spanning_signals
from romcert.learning.spot_checks import spread_steps
from romcert.scratch import spans

ROOM, LEAST_ROOM = 0.05, 0.005
"""Tested beyond the reach, as a share of the field's widest range. The first leaves room for new
initial states. The second only holds the error of the sketch, and the tail."""


@dataclass(frozen=True, eq=False)
class Swept:
    input_range: Matrix
    state_range: Matrix
    """As changes from the reference."""
    complete: bool
    """Within the horizon, no input in range leads out of `state_range`."""
    motion: float
    surplus: Noise
    """The noise of these steps beyond that of the probes."""
    departs: bool = False
    """The surplus is no scatter, but a nonlinearity that is faint enough to be paid for."""


def sweep(sketch: Sketch, training: list[DraftRun], sampled: list[DraftRun]) -> Swept:
    """The widest scope that passes. It holds every input that the job asked for."""
    problem, starts = sketch.krylov.problem, {each.start for each in training}
    asked = Sweep(sketch, problem.box, sketch.reach(problem.box, starts))
    if problem.declared_linear:
        return asked.briefly()
    inputs = asked.widened()
    wide = asked
    if not np.array_equal(inputs, problem.box):
        wide = Sweep(sketch, inputs, sketch.reach(inputs, starts))
    scopes = [(wide, True), (wide, False), (asked, False)]
    # A limit may lie beyond the user's own runs, if not beyond all in their range of inputs.
    if not problem.stated_range and all(len(each.inputs) == problem.horizon for each in training):
        scopes.append((Sweep(sketch, problem.box, sketch.extent(training), complete=False), True))
    *wider, (narrowest, roomy) = dict.fromkeys(scopes)
    doubtful = None
    for each, with_room in wider:
        try:
            return each.throughout(with_room, sampled, doubtful)
        except NotAffine as departure:
            doubtful = departure.steps
    return narrowest.throughout(roomy, sampled, doubtful)


class Sweep:
    """Tests of one range of inputs, and of states within `reach` of the reference.

    If it is `complete`, no input in range leads farther.
    """

    def __init__(
        self, sketch: Sketch, input_range: Matrix, reach: Matrix, complete: bool = True
    ) -> None:
        if not np.abs(reach).max() < HUGE:  # its square would overflow, and pass for a defect
            raise Diverged("The sketch of the solver's runs grows without limit.")
        self._sketch, self._krylov, self._problem = sketch, sketch.krylov, sketch.krylov.problem
        self._oracle, self._inputs = sketch.krylov.oracle, input_range
        self._reach, self._complete = self._oracle.pin_bits(reach), complete
        motion = float(self._problem.norm(np.abs(reach).max(axis=0)))
        self._yardstick = Yardstick(self._krylov, motion)
        self._domain = Domain(self._krylov, input_range.mean(axis=0))
        self._seen = np.zeros(reach.shape)  # how far down and up the answers have gone
        self._departures: list[tuple[float, Vector, Vector]] = []  # size, state and input

    def widened(self) -> Matrix:
        """The problem's widened range, at each end that passes alone."""
        problem, ends = self._problem, self._problem.widened_box.copy()
        for side, index in np.argwhere(ends != self._inputs):
            alone = np.where(
                np.arange(problem.input_size) == index, ends[side], problem.base_input
            )[None]
            if not self._passes(problem.reference[None], alone):
                ends[side, index] = self._inputs[side, index]
        return ends

    def briefly(self) -> Swept:
        """For a solver that is declared linear: its extremes, and its noise at each size."""
        # Four sizes, about two decades apart, tell fixed noise from relative.
        ends, shares = self._domain.part_of(self._reach)[0], SMALL_SHARES[3:18:4, None]
        self._enclose(ends)
        rest, far = self._problem.base_input, self._problem.base_input + self._problem.input_swing
        small = self._problem.reference + shares * ends[1], rest + shares * (far - rest)
        found = [self._test(each) for each in (self._corners(ends), small)]
        surplus = max((each.uncovered / (each.sizes + 1e-300)).max(initial=0) for each in found)
        return Swept(self._inputs, ends, True, self._yardstick.motion, Noise(0, surplus))

    def throughout(self, roomy: bool, sampled: list[DraftRun], doubtful: Steps | None) -> Swept:
        """`doubtful` steps failed in a wider scope. They are asked again, moved into this one."""
        reference = self._problem.reference
        box, limits = self._domain.part_of(self._reach + self._room(roomy))
        found = []
        if doubtful is not None:
            states = reference + (doubtful[0] - reference).clip(*box)
            found.append(self._test((states, doubtful[1].clip(*self._inputs)), anywhere=True))
        asked = 0
        for steps in self._designs(box, sampled):
            asked += len(steps[0])
            found.append(self._test(steps))
        # With under half of them answered, the gaps are too wide to vouch for the range.
        if 2 * (answered := sum(len(each.found) for each in found)) < asked:
            raise SolverError(
                f"The solver answers only {answered} of {asked} steps from states that the job's "
                "inputs can reach, too few to test that it is linear. Narrow `input_range`."
            )
        if self._departures:
            found.append(self._test(self._around_departure(box), anywhere=True))
        surplus = Noise(max(each.uncovered.max(initial=0) for each in found), 0)
        if not self._complete:
            # A limit is near, and an end stop acts on answers, which may fall short of the states.
            least = self._reach + self._room(roomy=False)
            limits = limits.clip(
                np.minimum(least[0], -self._seen[0]), np.maximum(least[1], self._seen[1])
            )
        complete = self._complete and np.array_equal(self._reach, self._reach.clip(*limits))
        departs = any(each.departs for each in found)
        return Swept(self._inputs, limits, complete, self._yardstick.motion, surplus, departs)

    def _designs(self, box: Matrix, sampled: list[DraftRun]) -> Iterator[Steps]:
        """Few and telling steps first, since a nonlinear solver should fail early."""
        rng, inner = self._problem.rng("sweep"), self._reach.clip(*box)
        diagonals = [np.where(signs, box, box[::-1]) for signs in opposed(self._problem.size)]
        for ends in diagonals:
            self._enclose(ends)
            yield self._corners(ends)
        yield from self._quiet(box)
        lines = level_ends(inner, widths := widths_of(self._problem, inner))
        self._enclose(lines)
        low, high = self._inputs
        sides = side_levels(lines / widths, near_levels(self._problem), rng)
        inputs = low + even_levels(sum(map(len, sides)), len(low), rng) * (high - low)
        for end, *steps in zip(lines, sides, np.split(inputs, [len(sides[0])]), strict=True):
            yield from self._along(np.array([0 * end, end]), *steps)
        places, corners = even_levels(CROSSINGS, 1, rng)[:, 0], input_corners(self._inputs, rng)
        shared = np.array_split(range(CROSSINGS), len(diagonals))
        for ends, rows in zip(diagonals, shared, strict=True):
            yield from self._along(ends, places[rows], corners[rows])
        signals = spanning_signals(self._inputs, self._problem.horizon, rng) if len(low) else []
        yield from (self._sample(DraftRun(signal), NATURAL, box) for signal in signals)
        yield from (self._sample(each, sample_size(len(sampled)), box) for each in sampled)
        if self._complete and len(low):
            yield self._hardest(box, widths)

    def _hardest(self, box: Matrix, widths: Vector) -> Steps:
        """An end stop acts on the answer, which only the right state and input take that far."""
        reach, sketch = np.abs(self._reach.clip(*box)), self._sketch
        changes, inputs = np.empty((0, self._problem.size)), self._inputs[:0]
        while len(inputs) < HARDEST and (gaps := (reach - self._seen) / widths).max() > LEAST_ROOM:
            side, entry = divmod(int(gaps.argmax()), self._problem.size)
            run = sketch.hardest(self._inputs, entry, side)
            before, after = sketch.changes(sketch.run(run)[-2:])
            self._seen = np.maximum(self._seen, [-after, after])
            self._seen[side, entry] = np.inf
            changes, inputs = np.vstack([changes, before]), np.vstack([inputs, run.inputs[-1]])
        return self._inside(box, changes, inputs)

    def _around_departure(self, box: Matrix) -> Steps:
        """The worst step again, with either half of its entries at either end of their ranges.

        A feature may look faint only because its entry hardly moved in that step, as melting does.
        """
        _, state, held = max(self._departures, key=lambda each: each[0])
        halves = self._problem.rng("departure").random((HALVINGS, 1, len(state))) < 0.5
        ends, changes = self._reach.clip(*box), (state - self._problem.reference).clip(*box)
        moved = np.where(np.vstack([halves, ~halves]), changes, ends).reshape(-1, len(state))
        return self._problem.reference + moved, np.tile(held, (len(moved), 1))

    def _room(self, roomy: bool) -> Matrix:
        widths = np.diff(self._reach, axis=0)[0]
        room = np.empty(len(widths))
        for entries in self._problem.field_slices:
            room[entries] = (ROOM if roomy else LEAST_ROOM) * widths[entries].max()
        return np.array([-room, room])

    def _corners(self, ends: Matrix) -> Steps:
        """Each end under both ends of the inputs, since a cut-out acts only on one that is on."""
        count, rng = self._inputs.shape[1], self._problem.rng(f"corners {self._krylov.queried}")
        inputs = np.where(rng.random(count) < 0.5, self._inputs, self._inputs[::-1])
        inputs = inputs if count else inputs[:1]
        states = self._problem.reference + np.repeat(ends, len(inputs), axis=0)
        return states, np.tile(inputs, (2, 1))

    def _along(self, ends: Matrix, places: Vector, inputs: Matrix) -> Iterator[Steps]:
        """States at these places on a line. Small batches let a nonlinear solver fail early."""
        rows = min(self._oracle.batch_rows, max(CROSSINGS, self._problem.info.concurrency))
        for some in spans(len(places), rows):
            changes = ends[0] + places[some, None] * (ends[1] - ends[0])
            yield self._problem.reference + changes, inputs[some]

    def _quiet(self, box: Matrix) -> Iterator[Steps]:
        """Tiny inputs meet a dead zone. Next to a steady state, an iteration stops at once."""
        problem, rest = self._problem, np.clip(0, *self._inputs)
        if len(rest):
            ways = np.where(self._inputs == rest, self._inputs[::-1], self._inputs) - rest
            inputs = rest + SMALL_SHARES[:, None] * np.resize(ways, (len(SMALL_SHARES), len(rest)))
            yield np.tile(problem.reference, (len(inputs), 1)), inputs
        # A steady state may lie beyond what the horizon reaches, so lighter loads follow.
        loads = rest + np.outer(0.8 / 4.0 ** np.arange(5), full_load(self._inputs) - rest)
        distances = SMALL_SHARES * self._yardstick.motion
        for changes, held in self._sketch.near_rest(loads, distances):
            if (inside := ((box[0] <= changes) & (changes <= box[1])).all(axis=1))[-1]:
                states = problem.reference + self._oracle.pin_bits(changes[inside])
                yield states, np.tile(held, (len(states), 1))
                return

    def _sample(self, run: DraftRun, count: int, box: Matrix) -> Steps:
        states = self._sketch.run(run)[:-1]
        steps = spread_steps(np.hstack([states, run.inputs]), count)
        return self._inside(box, self._sketch.changes(states[steps]), run.inputs[steps])

    def _inside(self, box: Matrix, changes: Matrix, inputs: Matrix) -> Steps:
        changes = self._oracle.pin_bits(changes)
        inside = (changes == changes.clip(*box)).all(axis=1)
        return self._problem.reference + changes[inside], inputs[inside]

    def _passes(self, states: Matrix, inputs: Matrix) -> bool:
        with suppress(SolverError):
            answers = self._oracle.step(states, inputs, test=True)
            defects = self._yardstick.measure(states, inputs, answers)
            return not self._yardstick.departing(defects).any()
        return False

    def _enclose(self, changes: Matrix) -> None:
        self._krylov.enclose_vectors(self._problem.whitening.whiten(changes))

    def _test(self, steps: Steps, *, anywhere: bool = False) -> Defects:
        """The defects of those steps that the solver takes. It may reject an unreachable state."""
        states, inputs, answers = self._oracle.step_where_answered(*steps)
        measure = self._yardstick.measure_anywhere if anywhere else self._yardstick.measure
        defects = measure(states, inputs, answers)
        where = "With each entry of the state in the range that the job's inputs can give it"
        self._yardstick.require_affine(defects, where, (states, inputs))
        if defects.departs:
            worst = (defects.found - defects.explained).argmax()
            self._departures.append((defects.found[worst], states[worst], inputs[worst]))
        moves = answers - self._problem.reference
        self._seen = np.maximum(self._seen, [-moves.min(0, initial=0), moves.max(0, initial=0)])
        return defects
