"""Run the real solver over the whole horizon, and check every step against the linear map.

Only a run shows a schedule, and the errors that an iterative solve makes on real states.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import SolverError
from romcert.learning.affine.defects import CONFIRMED, NotAffine, Yardstick
from romcert.learning.affine.draft import Draft, Exercise
from romcert.learning.affine.sweep import TRAINING_RUNS, Swept, full_load
from romcert.learning.job import Job
from romcert.learning.scenarios import Trial
from romcert.linalg import lengths
from romcert.model.certificates.base import first
from romcert.model.outputs import row_chunks

SHARES = (1, 0.65, 0.3, 0.1)
"""Of a designed signal, if the solver fails on the whole of it. The second undoes the widening."""


@dataclass(frozen=True, eq=False)
class CheckedRun:
    name: str
    exercise: Exercise
    surplus: float
    """The noise of its steps beyond that of the probes."""
    distances: Vector
    """From the richer model, at each step."""

    def require_bounded(self, draft: Draft) -> None:
        """Defects too small to tell from the leak can still add up. This is the sum itself."""
        rich, tail = draft.trace(self.exercise, draft.rich)
        constant, factor = draft.round_off
        if (broken := self.distances > tail + constant + 2 * factor * lengths(rich)).any():
            step = int(broken.argmax())
            raise NotAffine(
                f"At step {step} of {self.name}, it is {self.distances[step]:.2g} away from its "
                f"linear model, where at most {tail[step]:.2g} is possible."
            )


def run_whole(job: Job) -> list[int]:
    """The training runs that the solver really makes. Without signals, designed ones stand in."""
    count = 0 if job.any_input or job.declared_linear else min(TRAINING_RUNS, len(job.training))
    return [int(index) for index in np.linspace(0, len(job.training) - 1, count)]


def run_steps(job: Job) -> int:
    """What the whole runs cost."""
    signals = [job.training[index].inputs for index in run_whole(job)] + _designed(job, job.box)
    return sum(min(job.horizon, len(signal)) + CONFIRMED for signal in signals)


def check_runs(draft: Draft, swept: Swept) -> Iterator[CheckedRun]:
    job, yardstick = draft.job, Yardstick(draft.krylov, swept.motion)

    def checked(name: str, exercise: Exercise, start: Vector, designed: bool) -> CheckedRun:
        states = draft.krylov.oracle.whole_run(Trial(exercise.inputs, start, job.middle_parameters))
        if designed and not swept.complete:  # the scope ends where the run leaves the swept states
            changes = states - job.reference
            left = first((changes != changes.clip(*swept.state_range)).any(axis=1))
            states = states[: len(states) if left is None else max(left, 1)]
        inputs = exercise.inputs[: len(states) - 1]
        defects = yardstick.measure_anywhere(states[:-1], inputs, states[1:])
        yardstick.require_affine(defects, states, inputs, f"At step {{step}} of {name}")
        exercise = replace(exercise, inputs=inputs)
        distances = _distances(draft, exercise, states)
        return CheckedRun(name, exercise, defects.uncovered.max(initial=0), distances)

    for index in run_whole(job):
        name = f"a run on training input {index}"
        yield checked(name, draft.training[index], job.training[index].initial_state, False)
    name, middle = "a run through the range of the inputs", job.box.mean(axis=0)
    for signal in _designed(job, swept.input_range):
        for share in SHARES:
            # Inputs in range may drive a solver to states that it rejects.
            with suppress(*([] if share == SHARES[-1] else [SolverError])):
                gentler = signal if share == 1 else middle + share * (signal - middle)
                yield checked(name, Exercise(gentler), job.reference, True)
                break


def _designed(job: Job, input_range: Matrix) -> list[Matrix]:
    """Full load and then its opposite, and evenly spaced levels of each input in random order.

    Beside the user's own signals they share one run. Otherwise each has the whole horizon.
    """
    if job.declared_linear or not job.info.input_size:
        return []
    (low, high), held = input_range, job.horizon if job.any_input else job.horizon // 2
    load = np.tile(full_load(input_range), (held, 1))
    load[held - held // 4 :] = np.where(load[:1] == high, low, high)
    levels = np.linspace(low, high, job.horizon if job.any_input else job.horizon - held)
    parts = [load, job.rng("levels").permuted(levels, axis=0)]
    return parts if job.any_input else [np.vstack(parts)]


def _distances(draft: Draft, exercise: Exercise, states: Matrix) -> Vector:
    job, rich = draft.job, draft.trace(exercise, draft.rich)[0]
    chunks = zip(row_chunks(states, job.size), row_chunks(rich, job.size), strict=True)
    return np.hstack([job.norm(true - job.reference - draft.changes(y)) for true, y in chunks])
