"""Run the real solver over the whole horizon, and check every step against the linear map.

Only a run shows a schedule, and the errors that an iterative solve makes on real states.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning.affine.defects import CONFIRMED, NotAffine, Yardstick
from romcert.learning.affine.draft import Draft, DraftRun
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.sweep import TRAINING_RUNS, Swept, full_load
from romcert.learning.scenarios import Experiment
from romcert.linalg import lengths
from romcert.model.certificates.base import first
from romcert.model.outputs import row_chunks

SHARES = (1, 0.65, 0.3, 0.1)
"""Of a designed signal, if the solver fails on the whole of it. The second undoes the widening."""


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
        rich, tail = draft.trace(self.run, draft.rich)
        constant, factor = draft.round_off
        if (broken := self.distances > tail + constant + 2 * factor * lengths(rich)).any():
            step = int(broken.argmax())
            raise NotAffine(
                f"At step {step} of {self.name}, it is {self.distances[step]:.2g} away from its "
                f"linear model, where at most {tail[step]:.2g} is possible."
            )


def run_whole(problem: LinearProblem) -> list[int]:
    """The training runs that the solver really makes. Without signals, designed ones stand in."""
    skipped = problem.any_input or problem.declared_linear
    count = 0 if skipped else min(TRAINING_RUNS, len(problem.training))
    return [int(index) for index in np.linspace(0, len(problem.training) - 1, count)]


def run_steps(problem: LinearProblem) -> int:
    """What the whole runs cost."""
    signals = [problem.training[index].inputs for index in run_whole(problem)]
    signals += _designed(problem, problem.box)
    return sum(min(problem.horizon, len(signal)) + CONFIRMED for signal in signals)


def check_runs(krylov: Krylov, draft: Draft, swept: Swept) -> Iterator[CheckedRun]:
    problem, yardstick = draft.problem, Yardstick(krylov, swept.motion)

    def checked(name: str, run: DraftRun, start: Vector, designed: bool) -> CheckedRun:
        (states,) = krylov.oracle.whole_runs(
            [Experiment(run.inputs, start, problem.middle_parameters)], test=True
        )
        if designed and not swept.complete:  # the scope ends where the run leaves the swept states
            changes = states - problem.reference
            left = first((changes != changes.clip(*swept.state_range)).any(axis=1))
            states = states[: len(states) if left is None else max(left, 1)]
        inputs = run.inputs[: len(states) - 1]
        defects = yardstick.measure_anywhere(states[:-1], inputs, states[1:])
        yardstick.require_affine(defects, states, inputs, f"At step {{step}} of {name}")
        run = replace(run, inputs=inputs)
        distances = _distances(krylov, draft, run, states)
        return CheckedRun(name, run, defects.uncovered.max(initial=0), defects.departs, distances)

    for index in run_whole(problem):
        name = f"a run on training input {index}"
        yield checked(name, draft.training[index], problem.training[index].initial_state, False)
    name, middle = "a run through the range of the inputs", problem.box.mean(axis=0)
    for signal in _designed(problem, swept.input_range):
        for share in SHARES:
            # Inputs in range may drive a solver to states that it rejects.
            gentler = signal if share == 1 else middle + share * (signal - middle)
            try:
                yield checked(name, DraftRun(gentler), problem.reference, True)
                break
            except SolverError:
                if share == SHARES[-1]:
                    raise


def _designed(problem: LinearProblem, input_range: Matrix) -> list[Matrix]:
    """Full load and then its opposite, and evenly spaced levels of each input in random order.

    Beside the user's own signals they share one run. Otherwise each has the whole horizon.
    """
    if problem.declared_linear or not problem.input_size:
        return []
    (low, high), held = input_range, problem.horizon if problem.any_input else problem.horizon // 2
    load = np.tile(full_load(input_range), (held, 1))
    load[held - held // 4 :] = np.where(load[:1] == high, low, high)
    levels = np.linspace(low, high, held if problem.any_input else problem.horizon - held)
    parts = [load, problem.rng("levels").permuted(levels, axis=0)]
    return parts if problem.any_input else [np.vstack(parts)]


def _distances(krylov: Krylov, draft: Draft, run: DraftRun, states: Matrix) -> Vector:
    problem, rich = draft.problem, draft.trace(run, draft.rich)[0]
    chunks = zip(row_chunks(states, problem.size), row_chunks(rich, problem.size), strict=True)
    gaps = (true - problem.reference - krylov.changes(y @ draft.basis.T) for true, y in chunks)
    return np.hstack([problem.norm(gap) for gap in gaps])
