"""The runs that the real solver makes over the whole horizon, as tests.

Only a run shows a schedule, and the errors that an iterative solve makes on real states.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from romcert.arrays import Matrix
from romcert.errors import SolverError
from romcert.learning.affine.bench import Bench, CheckedRun, Trial
from romcert.learning.affine.defects import CONFIRMED
from romcert.learning.affine.design import TRAINING_RUNS, full_load
from romcert.learning.affine.draft import Draft, DraftRun
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.sweep import Swept

SHARES = (0.65, 0.3, 0.1)
"""Of a designed signal, if the solver fails on the whole of it. The first undoes the widening."""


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


def most_run_steps(problem: LinearProblem) -> int:
    """With every fallback."""
    return (1 + len(SHARES) + (problem.info.concurrency > 1)) * run_steps(problem)


def check_runs(krylov: Krylov, draft: Draft, swept: Swept) -> Iterator[CheckedRun]:
    """Replicas share the runs. If one fails there, each is made alone."""
    problem, bench = draft.problem, Bench(krylov, draft, swept.motion)
    trials = [
        Trial(f"a run on training input {i}", draft.training[i], problem.training[i].initial_state)
        for i in run_whole(problem)
    ]
    name, scope = "a run through the range of the inputs", swept.state_range
    trials += [
        Trial(name, DraftRun(signal), problem.reference, None if swept.complete else scope, SHARES)
        for signal in _designed(problem, swept.input_range)
    ]
    for first in range(0, len(trials), problem.info.concurrency):
        if len(group := trials[first : first + problem.info.concurrency]) > 1:
            with suppress(SolverError):
                yield from bench.checked(group)
                continue
        yield from (_alone(bench, each) for each in group)


def _alone(bench: Bench, trial: Trial) -> CheckedRun:
    """Inputs in range may drive a solver to states that it rejects."""
    middle, gentler = bench.draft.problem.box.mean(axis=0), trial
    for share in trial.shares:
        with suppress(SolverError):
            return bench.checked([gentler])[0]
        gentler = replace(trial, run=DraftRun(middle + share * (trial.run.inputs - middle)))
    return bench.checked([gentler])[0]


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
