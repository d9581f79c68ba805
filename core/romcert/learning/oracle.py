"""Learning's only access to the solver. It counts every step, and hides what is not observed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from romcert.arrays import Floats, Matrix, Parameters
from romcert.errors import OutOfReach
from romcert.journal import Journal, OnProgress, Progress, pinned
from romcert.learning.job import Job
from romcert.learning.scenarios import Trial
from romcert.solver import Solver

CHUNK_VALUES = 2**22
"""State entries in one call, which bounds the memory of a long run or a large design."""


class Oracle:
    """Queries with `test=True` test the solver, and so are never answered from a store."""

    def __init__(
        self,
        solver: Solver,
        job: Job,
        progress: OnProgress | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.job = job
        self.spent = Counter[str]()
        self.planned: int | None = None
        self._fill = job.spec.fill
        self._solver, self._progress, self._journal = solver, progress, journal
        self._stage, self._tests, self._pins = "", 0, Counter[str]()
        self._rows = max(1, CHUNK_VALUES // job.info.state_size)

    @property
    def steps(self) -> int:
        return self.spent.total()

    @property
    def steps_left(self) -> float:
        return (self.job.spec.max_steps or np.inf) - self.steps

    @property
    def batch_rows(self) -> int:
        """Queries that fit in one call, but never so few that a replica stays idle."""
        return max(self._rows, self.job.info.concurrency)

    def begin(self, stage: str) -> None:
        self._stage = stage
        self._report()

    @contextmanager
    def moving_hidden_entries(self) -> Iterator[None]:
        """For checks. Held at zero, hidden entries would hide their products with observed ones."""
        self._fill = "interpolate"
        try:
            yield
        finally:
            self._fill = self.job.spec.fill

    def pin(self, array: Floats) -> Floats:
        """The stage's next pinned array. It may have other rows than `array`."""
        self._pins[self._stage] += 1
        return pinned(self._journal, f"{self._stage}/{self._pins[self._stage]}", array)

    def pin_bits(self, array: Floats) -> Floats:
        """The same, if the two differ by round-off only."""
        kept = self.pin(array)
        if kept is array or kept.shape != array.shape:
            return array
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
        answers = self._call(
            "rhs" if rhs else "step", self._whole(states), inputs, parameters, test
        )
        return answers[:, self.job.observed]

    def run(self, trial: Trial, parameters: Parameters | None = None) -> Iterator[Matrix]:
        """The states of a run, from the initial one on, in chunks."""
        state = trial.initial_state
        yield state[None, self.job.observed]
        # The hidden entries stay in this method, whether or not the solver has a rollout.
        for start in range(0, len(trial.inputs), length := min(self._rows, 2000)):
            inputs = trial.inputs[start : start + length]
            if self.job.info.rollout:
                states = self._call("rollout", state, inputs, parameters, False)
            else:
                states = np.empty((len(inputs), len(state)))
                for k in range(len(inputs)):
                    previous = states[k - 1] if k else state
                    states[k] = self._call("step", previous[None], inputs[k : k + 1], parameters)
            state = states[-1].copy()
            yield states[:, self.job.observed]

    def bursts(self, states: Matrix, inputs: Floats, parameters: Parameters) -> Iterator[Matrix]:
        """Short runs side by side, with inputs (steps, q, p): their states after each step."""
        whole = self._whole(states)
        for row in inputs:
            whole = self._call("step", whole, row, parameters, False)
            yield whole[:, self.job.observed]

    def restarts(self, state: Floats, inputs: Matrix, at: list[int]) -> tuple[Matrix, Matrix]:
        """Steps `at` of one rollout, and the same steps each restarted from the state before."""
        start = self._whole(state[None])
        rolled = self._call("rollout", start[0], inputs, None, True)
        restarted = self._call("step", np.vstack([start, rolled])[at], inputs[at], None, True)
        return rolled[at][:, self.job.observed], restarted[:, self.job.observed]

    def _whole(self, states: Matrix) -> Matrix:
        """Observed entries, with the hidden ones filled in by the job's rule."""
        observed = self.job.observed
        if isinstance(observed, slice):
            return states
        whole = np.tile(self.job.training[0].initial_state, (len(states), 1))
        if self._fill == "interpolate":
            sizes = [each.size for each in self.job.info.fields] or [whole.shape[1]]
            order = np.argsort(observed)
            for entries in np.split(np.arange(whole.shape[1]), np.cumsum(sizes)[:-1]):
                known = order[np.isin(observed[order], entries)]
                for row, state in zip(whole, states if len(known) else (), strict=False):
                    row[entries] = np.interp(entries, observed[known], state[known])
        whole[:, observed] = states
        return whole

    def _call(
        self,
        method: str,
        states: Floats,
        inputs: Matrix,
        parameters: Parameters | None,
        test: bool = False,
    ) -> Matrix:
        if len(inputs) > self.steps_left:
            raise OutOfReach(
                f"max_steps = {self.job.spec.max_steps} is too few: after {self.steps} steps, the "
                f"stage {self._stage!r} needs {len(inputs)} more. No model is reachable within it."
            )
        self._tests += test
        journal, number = self._journal, self._tests if test else None
        solver = self._solver if journal is None else journal.solver(number)
        values = self.job.middle_parameters if parameters is None else parameters
        self.spent[self._stage] += len(inputs)  # a failed step costs time too
        answers: Matrix = getattr(solver, method)(states, inputs, values)
        self._report()
        return answers

    def _report(self) -> None:
        if self._progress is not None:
            planned = None if self.planned is None else max(self.planned, self.steps)
            self._progress(Progress(self._stage, self.steps, planned))
