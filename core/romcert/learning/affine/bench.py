"""Check each step of whole runs against the linear map as it arrives, so that no run is held."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.affine.defects import Defects, NotAffine, Yardstick, most_doubtful
from romcert.learning.affine.draft import Draft, DraftRun
from romcert.learning.affine.krylov import Krylov
from romcert.learning.scenarios import Experiment
from romcert.linalg import lengths
from romcert.model.certificates.base import first


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    run: DraftRun
    start: Vector
    scope: Matrix | None = None
    """It counts only until its changes from the reference leave this range."""
    shares: tuple[float, ...] = ()
    """Of its signal, to fall back on."""


@dataclass(frozen=True, eq=False)
class CheckedRun:
    name: str
    run: DraftRun
    surplus: float
    """The noise of its steps beyond that of the probes."""
    departs: bool
    distances: Vector
    """From the richer model, at each step."""

    def require_bounded(self, draft: Draft) -> None:
        """Defects too small to tell from the leak can still add up. This is the sum itself."""
        rich, tail = draft.trace(self.run)
        constant, factor = draft.round_off
        if (broken := self.distances > tail + constant + 2 * factor * lengths(rich)).any():
            step = int(broken.argmax())
            raise NotAffine(
                f"At step {step} of {self.name}, it is {self.distances[step]:.2g} away from its "
                f"linear model, where at most {tail[step]:.2g} is possible."
            )


class Bench:
    def __init__(self, krylov: Krylov, draft: Draft, motion: float) -> None:
        self.krylov, self.draft, self.yardstick = krylov, draft, Yardstick(krylov, motion)

    @cached_property
    def shapes(self) -> Matrix:
        """The columns of W, as rows in the solver's own entries."""
        return self.krylov.changes(self.draft.basis.T)

    def checked(self, trials: list[Trial]) -> list[CheckedRun]:
        values, logs = self.draft.problem.middle_parameters, [_Log(self, each) for each in trials]
        runs = [Experiment(each.run.inputs, each.start, values) for each in trials]
        for index, steps, states in self.krylov.oracle.runs(runs, test=True, unbroken=True):
            logs[index].add(steps.start, states)
        return [log.verdict() for log in logs]


@dataclass(frozen=True, eq=False)
class _Step:
    number: int
    uncovered: float
    states: Matrix
    """Before and after it."""


class _Log:
    """What the states of one run have shown so far. Of them it keeps only the doubtful steps."""

    def __init__(self, bench: Bench, trial: Trial) -> None:
        self._bench, self._trial, self._problem = bench, trial, bench.draft.problem
        self._rich, self._inputs = bench.draft.trace(trial.run)[0], trial.run.inputs
        self._parts, self._distances = list[Defects](), list[Vector]()
        self._latest = np.empty((0, self._problem.size))
        self._kept: list[_Step] = []

    def add(self, start: int, states: Matrix) -> None:
        if not len(states := self._in_scope(start, states)):
            return
        gaps = states - self._problem.reference
        gaps -= self._rich[start : start + len(states)] @ self._bench.shapes
        self._distances.append(self._problem.norm(gaps))
        start, states = start - len(self._latest), np.concatenate([self._latest, states])
        inputs, self._latest = self._inputs[start : start + len(states) - 1], states[-1:].copy()
        self._parts.append(part := self._bench.yardstick.measure(states[:-1], inputs, states[1:]))
        self._kept += [
            _Step(start + k, part.uncovered[k], states[k : k + 2].copy()) for k in part.doubtful
        ]
        worst = most_doubtful(np.array([step.uncovered for step in self._kept]))
        self._kept = [self._kept[index] for index in worst]

    def verdict(self) -> CheckedRun:
        trial, yardstick, kept = self._trial, self._bench.yardstick, self._kept
        pairs = np.reshape([step.states for step in kept], (-1, 2, self._problem.size))
        rough, inputs = Defects.joined(self._parts), self._inputs[[step.number for step in kept]]
        defects = yardstick.confirmed(rough, pairs[:, 0], inputs, pairs[:, 1])
        yardstick.require_affine(defects, f"At step {{step}} of {trial.name}")
        run, surplus = replace(trial.run, inputs=self._inputs), defects.uncovered.max(initial=0)
        return CheckedRun(trial.name, run, surplus, defects.departs, np.hstack(self._distances))

    def _in_scope(self, start: int, states: Matrix) -> Matrix:
        """The inputs end with the first state that is not."""
        if (scope := self._trial.scope) is not None:
            changes = states - self._problem.reference
            if (left := first((changes != changes.clip(*scope)).any(axis=1))) is not None:
                self._inputs = self._inputs[: max(start + left - 1, 0)]
        return states[: max(len(self._inputs) + 1 - start, 0)]
