"""Learning's only access to the solver. It counts every step, and hides what is not observed."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Parameters
from romcert.checking import answering
from romcert.errors import OutOfReach, SolverError
from romcert.journal import Journal, OnProgress, Stretch, pinned
from romcert.learning.ledger import Ledger
from romcert.learning.problem import Problem
from romcert.learning.scenarios import Experiment
from romcert.scratch import MEMORY, Scratch, Table, bands, release, spans
from romcert.solver import OWN_START, Method, Solver, chained

CHUNK_VALUES = 2**22
"""State entries in one call, which bounds the memory of a long run or a large design."""
LONGEST_STRETCH = 2000
"""Steps in one call, so that progress shows and an interrupted job loses little."""
WHOLE_RUN_VALUES = 2**28
"""State entries of a rollout that is held in memory: 2 GiB. A longer one is restarted."""
CHUNKS_AT_ONCE = 16
"""Runs go side by side, one for each replica, as long as they fit in so many chunks."""


class Oracle(Ledger):
    """Queries with `test=True` test the solver, and so are never answered from a store."""

    def __init__(
        self,
        solver: Solver | None,
        problem: Problem,
        progress: OnProgress | None = None,
        journal: Journal | None = None,
        most: int | None = None,
    ) -> None:
        super().__init__(problem.max_steps, most, progress)
        self.problem = problem
        self.may_restart = problem.info.restarts and not problem.info.wrapped
        """A long run can go in stretches without being changed by that."""
        self.seconds, self.has_answered = 0.0, False
        self._fill = problem.fill
        self._solver, self._journal = solver, journal
        self._tests, self._pins = 0, Counter[str]()
        self._rows = max(1, CHUNK_VALUES // problem.info.state_size)

    @property
    def batch_rows(self) -> int:
        """Queries that fit in one call, but never so few that a replica stays idle."""
        return max(self._rows, self.problem.info.concurrency)

    @property
    def uninterrupted_steps(self) -> int:
        """The most steps that `whole_runs` takes without a restart."""
        info = self.problem.info
        most = min(WHOLE_RUN_VALUES // info.state_size, info.max_batch or WHOLE_RUN_VALUES)
        return most if info.rollout or not info.restarts else 1

    @contextmanager
    def moving_hidden_entries(self) -> Iterator[None]:
        """For checks. Held at zero, hidden entries would hide their products with observed ones."""
        self._fill = "interpolate"
        try:
            yield
        finally:
            self._fill = self.problem.fill

    def pin(self, array: Floats) -> Floats:
        """The stage's next pinned array. It may have other rows than `array`."""
        self._pins[self._stage] += 1
        return pinned(self._journal, f"{self._stage}/{self._pins[self._stage]}", array)

    def pin_bits(self, array: Floats) -> Floats:
        """The same, if the two differ by round-off only."""
        kept = self.pin(array)
        if kept is array or kept.shape != array.shape:
            return array
        # Far above another machine's round-off, and far below what any test resolves.
        close = np.abs(kept - array).max(initial=0) <= 1e-9 * np.abs(array).max(initial=0)
        return kept if close else array

    def step(
        self,
        states: Matrix,
        inputs: Matrix,
        parameters: Parameters | None = None,
        *,
        test: bool = False,
        rhs: bool = False,
    ) -> Matrix:
        """The next state of each row or, with `rhs`, its time derivative."""
        method = "rhs" if rhs else "step"
        answers = self._call(method, self._whole(states), inputs, parameters, test)
        return answers[:, self.problem.observed]

    def step_where_answered(
        self, states: Matrix, inputs: Matrix, values: Parameters | None = None
    ) -> tuple[Matrix, Matrix, Matrix]:
        """A test of these rows, less those that the solver rejects: states, inputs and answers."""
        if not len(states):
            return states, inputs, states
        with suppress(SolverError):
            return states, inputs, self.step(states, inputs, values, test=True)
        answers, taken = np.empty(states.shape), []
        for row in range(len(states)):
            with suppress(SolverError):
                answers[row] = self.step(states[row, None], inputs[row, None], values, test=True)
                taken.append(row)
        return states[taken], inputs[taken], answers[taken]

    def whole_runs(self, runs: Sequence[Experiment], *, test: bool = False) -> list[Matrix]:
        """The (K + 1, N) states of each, by one rollout if there is one. Replicas share them."""
        return [each[:] for each in self.recorded(runs, MEMORY, test=test)]

    def recorded(
        self, runs: Sequence[Experiment], scratch: Scratch, *, test: bool = False
    ) -> list[Table]:
        """The same, kept in `scratch`. On disk, no run is too long for one rollout."""
        info = self.problem.info
        if not info.restarts:
            own = [Stretch(None, run.inputs, run.parameters, scratch) for run in runs]
            width = info.concurrency if self.problem.partial else len(own)  # each is held whole
            answers = (
                each for some in spans(len(own), width) for each in self._run(own[some], test)
            )
            return [self._observed(states, scratch) for states in answers]
        length = WHOLE_RUN_VALUES // info.state_size
        if scratch.folder:
            length = limits.HORIZON if info.rollout else self._rows
        wholes = [scratch.empty(len(run.inputs) + 1, self.problem.size) for run in runs]
        stretches = self._in_stretches(runs, length, info.concurrency, test, scratch)
        for index, steps, states in stretches:
            wholes[index][steps] = states
        return [*wholes]

    def solve(self, sets: Matrix, *, test: bool = False) -> Matrix:
        """The steady state for each row of parameter values. Replicas share them."""
        names = [each.name for each in self.problem.parameters]
        with self._spending(len(sets), test) as number:
            designs = [dict(zip(names, row, strict=True)) for row in sets.tolist()]
            return self._solver_for(number).solve(designs)

    def timed(self, steps: int, *, as_run: bool) -> float:
        """The seconds that the solver takes for these steps at the initial state, never stored."""
        problem, started = self.problem, self.seconds
        if problem.info.steady:
            self.solve(np.tile([*problem.middle_parameters.values()], (steps, 1)), test=True)
            return self.seconds - started
        state = problem.training[0].initial_state
        inputs = np.tile(problem.base_input + problem.input_swing, (steps, 1)).clip(*problem.box)
        query = {
            "step": (np.tile(state, (steps, 1)), inputs),
            "rollout": (state, inputs),
            "run": (inputs,),
        }
        method = ("rollout" if problem.info.restarts else "run") if as_run else "step"
        with self._spending(steps, False):
            getattr(self._solver, method)(*query[method], problem.middle_parameters)
        return self.seconds - started

    def decided(self, question: str, decide: Callable[[], bool]) -> bool:
        """A resumed job gets the answer of its first attempt. Each rule needs its own question."""
        kept = None if self._journal is None else self._journal.recall(question)
        if kept is None:
            kept = pinned(self._journal, question, np.array([float(decide())]))
        return bool(kept[0])

    def runs(
        self, runs: Sequence[Experiment], *, test: bool = False, unbroken: bool = False
    ) -> Iterator[tuple[int, slice, Matrix]]:
        """The states of these runs, each in order from its initial one: (run, steps, states).

        If `unbroken`, each is one rollout even where a restart should change nothing.
        """
        info, length = self.problem.info, min(self._rows, LONGEST_STRETCH)
        if self.may_restart and not (unbroken and info.rollout):
            width = min(info.concurrency, CHUNKS_AT_ONCE * self._rows // length)
            yield from self._in_stretches(runs, length, width, test)
            return
        for first in range(0, len(runs), info.concurrency):  # a restart might change the run
            group = runs[first : first + info.concurrency]
            with self.scratch(sum(len(run.inputs) + 1 for run in group)) as scratch:
                for index, states in enumerate(self.recorded(group, scratch, test=test), first):
                    for steps in spans(len(states), self._rows if scratch.folder else len(states)):
                        yield index, steps, np.require(states[steps], requirements="W")

    def scratch(self, rows: int) -> Scratch:
        """With room for so many states of runs, or `NoRoom`."""
        problem, info = self.problem, self.problem.info
        # A rollout, or a run with hidden entries, is copied once it has come.
        passing = (info.rollout or problem.partial) * min(rows, info.concurrency * problem.horizon)
        return Scratch.holding(rows * problem.size + passing * info.state_size)

    def _observed(self, states: Table, scratch: Scratch) -> Table:
        if not self.problem.partial:
            return states
        seen = (band[:, self.problem.observed] for band in bands(states))
        return scratch.filled(len(states), self.problem.size, seen)

    def _in_stretches(
        self,
        runs: Sequence[Experiment],
        length: int,
        width: int,
        test: bool,
        scratch: Scratch = MEMORY,
    ) -> Iterator[tuple[int, slice, Matrix]]:
        for first in range(0, len(runs), width):
            group = dict(enumerate(runs[first : first + width], first))
            # The hidden entries stay in this method.
            latest = {index: run.initial_state for index, run in group.items()}
            for index, state in latest.items():
                yield index, slice(0, 1), state[None, self.problem.observed]
            for start in range(0, max(len(run.inputs) for run in group.values()), length):
                going = {
                    index: Stretch(latest[index], inputs, run.parameters, scratch)
                    for index, run in group.items()
                    if len(inputs := run.inputs[start : start + length])
                }
                for index, states in zip(going, self._run([*going.values()], test), strict=True):
                    latest[index] = states[-1].copy()
                    for rows in spans(len(states), self._rows):
                        steps = slice(start + 1 + rows.start, start + 1 + rows.stop)
                        yield index, steps, states[rows][:, self.problem.observed]
                    release(states)

    def bursts(self, states: Matrix, inputs: Floats, parameters: Parameters) -> Iterator[Matrix]:
        """Short runs side by side, with inputs (steps, q, p): their states after each step."""
        whole = self._whole(states)
        for row in inputs:
            whole = self._call("step", whole, row, parameters, False)
            yield whole[:, self.problem.observed]

    def restarts(self, state: Floats, inputs: Matrix, at: list[int]) -> tuple[Matrix, Matrix]:
        """Steps `at` of one rollout, and the same steps each restarted from the state before."""
        start = self._whole(state[None])
        rolled = self._call("rollout", start[0], inputs, None, True)
        restarted = self._call("step", np.vstack([start, rolled])[at], inputs[at], None, True)
        return rolled[at][:, self.problem.observed], restarted[:, self.problem.observed]

    def _whole(self, states: Matrix) -> Matrix:
        """Observed entries, with the hidden ones filled in by the job's rule."""
        observed = self.problem.observed
        if isinstance(observed, slice):
            return states
        whole = np.tile(self.problem.training[0].initial_state, (len(states), 1))
        if self._fill == "interpolate":
            sizes = [each.size for each in self.problem.info.fields] or [whole.shape[1]]
            order = np.argsort(observed)
            for entries in np.split(np.arange(whole.shape[1]), np.cumsum(sizes)[:-1]):
                known = order[np.isin(observed[order], entries)]
                for row, state in zip(whole, states if len(known) else (), strict=False):
                    row[entries] = np.interp(entries, observed[known], state[known])
        whole[:, observed] = states
        return whole

    def _run(self, stretches: list[Stretch], test: bool) -> list[Table]:
        if self._journal is None or not stretches:
            return [self._run_here(each) for each in stretches]
        with self._spending(sum(len(each.inputs) for each in stretches), test) as number:
            return self._journal.runs(stretches, number)

    def _run_here(self, run: Stretch) -> Table:
        if run.state is not None and not self.problem.info.rollout:
            step = partial(self._call, "step", values=run.parameters, test=False)
            return chained(step, run.state, run.inputs)
        method: Method = "run" if run.state is None else "rollout"
        self._require_finite(state := OWN_START if run.state is None else run.state)
        assert self._solver is not None
        with self._spending(len(run.inputs), False):
            solver = answering(self._solver)
            return solver.record(method, state, run.inputs, run.parameters, run.scratch)

    def _call(
        self, method: str, states: Floats, inputs: Matrix, values: Parameters | None, test: bool
    ) -> Matrix:
        self._require_finite(states)
        with self._spending(len(inputs), test) as number:
            values = self.problem.middle_parameters if values is None else values
            answers: Matrix = getattr(self._solver_for(number), method)(states, inputs, values)
        return answers

    def _solver_for(self, test: int | None) -> Solver:
        """With a journal, one that keeps its answers."""
        solver = self._solver if self._journal is None else self._journal.solver(test)
        assert solver is not None
        return solver

    def _require_finite(self, states: Floats) -> None:
        if not np.isfinite(states).all():
            raise OutOfReach(
                f"A state overflowed while {self._stage}, and was not sent to the solver. Check "
                "that the solver is stable, or give a `norm` that balances the units of its state."
            )

    @contextmanager
    def _spending(self, steps: int, test: bool) -> Iterator[int | None]:
        """Yields the number of a test, by which a journal tells it from the same query before."""
        self._charge(steps)  # beforehand, since a failed step costs time too
        self._tests += test
        started = time.perf_counter()
        yield self._tests if test else None
        self.seconds, self.has_answered = self.seconds + time.perf_counter() - started, True
        self._report()
