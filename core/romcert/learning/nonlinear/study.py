"""All that is known of the solver on one basis: steps to fit closures to, and runs to judge by."""

from dataclasses import replace

import numpy as np

from romcert.arrays import Matrix, Parameters
from romcert.learning.nonlinear.regression import Setting, Steps, fit
from romcert.learning.nonlinear.supply import Runs
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.equations import with_delays
from romcert.learning.polynomial.frames import Modes, Projected, find_modes, projection_error
from romcert.learning.polynomial.measured import Measured
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.ranks import DEFAULT_TOLERANCE, candidate_ranks, error_goal
from romcert.learning.scenarios import Experiment
from romcert.model.dynamics import Closure
from romcert.model.outputs import Outputs
from romcert.model.parameters import natural, variables_of

HIGHEST_RANK = 72
"""Unless the job states one. Beyond it, the kernel limits the accuracy and not the basis."""
STEPS_PER_CENTRE = 8
"""More improve a fit by little, and its time grows with them."""
KNOWN_STEPS = 2048
"""Of the runs. They show where those have been, since neighbouring steps are alike."""


class Study:
    def __init__(
        self, problem: PolynomialProblem, oracle: Oracle, runs: Runs, earlier: Modes | None
    ) -> None:
        self.problem, self.runs = problem, runs
        modes = find_modes(problem, runs.kept, earlier)
        self.modes = replace(modes, rows=oracle.pin(modes.rows))
        self.kept = [Projected.of(each, self.modes) for each in runs.kept]
        self.left_out = [Projected.of(each, self.modes) for each in runs.left_out]
        if not self.left_out:  # a single run is fitted without its last third
            self.left_out, steps = self.kept, len(self.kept[0].outside) - 1
            self.kept = [self.kept[0].first(-(-2 * steps // 3))]
        self._true_outputs = [
            np.vstack([states @ problem.output_rows.T for states in run.recording.chunks()])
            for run in self.left_out
        ]
        self.ranks = candidate_ranks(problem.sizing, modes.values, modes.rest)
        """Those that the delivered model may have."""
        self.rank = self._richest_rank()
        """Of the model whose states are queried, which becomes the companion."""
        self._frame = self.modes.frame(self.rank)
        self._scales = natural(problem.parameters)
        self._queried = np.empty((0, self.rank + problem.input_size + len(self._scales)))
        self._answers = np.empty((0, self.rank))

    def variables(self, states: Matrix, inputs: Matrix, values: Parameters, lag: int = 0) -> Matrix:
        """Those of a `Closure` at each of these steps of a run."""
        before = np.tile(np.append(states[0], self.problem.base_input), (lag, 1))
        delayed = with_delays(np.vstack([before, np.hstack([states, inputs])]), lag)
        return np.hstack([delayed, np.tile(variables_of(self._scales, values), (len(states), 1))])

    def add(self, states: Matrix, inputs: Matrix, values: Parameters, changes: Matrix) -> None:
        """Single steps, in the coordinates of `rank` modes."""
        self._queried = np.vstack([self._queried, self.variables(states, inputs, values)])
        self._answers = np.vstack([self._answers, changes])

    def fit(self, rank: int, setting: Setting, centres: int, *, all_runs: bool = False) -> Closure:
        runs = self.kept + self.left_out * all_runs
        return fit(
            self._steps(runs, rank, setting.lag, STEPS_PER_CENTRE * centres), setting, centres
        )

    def known_steps(self) -> Steps:
        """All queries, and a sample of the runs."""
        return self._steps(self.kept, self.rank, 0, len(self._queried) + KNOWN_STEPS)

    def measure(self, closure: Closure) -> Measured:
        """On the runs left out."""
        rank, dt = closure.affine.rank, self.problem.info.dt
        frame, errors, motions = self.modes.frame(rank), [], []
        outputs = Outputs.of(self.problem.output_rows, frame)
        for run, truth in zip(self.left_out, self._true_outputs, strict=True):
            assert run.inputs is not None
            inside = run.coordinates[:, :rank]
            reduced = closure.at(run.parameters).advance(inside[0], run.inputs, dt)
            distances = np.sqrt(((reduced - inside) ** 2).sum(axis=1) + run.missed(rank))
            errors.append(np.column_stack([distances, np.abs(outputs(frame, reduced) - truth)]))
            motions.append(np.linalg.norm(run.coordinates - run.coordinates[0], axis=1).max())
        return Measured(errors, np.array(motions))

    def rehearse(self, closure: Closure, run: Experiment) -> Matrix:
        """The coordinates of a closure of the study's own rank."""
        start = self._frame.compress(run.initial_state[self.problem.observed])
        return closure.at(run.parameters).advance(start, run.inputs, self.problem.info.dt)

    def _steps(self, runs: list[Projected], rank: int, lag: int, most: int) -> Steps:
        """A random sample of about `most`. Queries come first, but the runs keep a share."""
        rng, variables, changes = self.problem.rng("steps to fit"), [], []
        each = -(-max(most - len(self._queried), most // 4) // len(runs))
        for run in runs:
            assert run.inputs is not None
            states, rows = run.coordinates[:, :rank], rng.permutation(len(run.inputs))[:each]
            variables.append(self.variables(states[:-1], run.inputs, run.parameters, lag)[rows])
            changes.append(np.diff(states, axis=0)[rows])
        if len(rows := rng.permutation(len(self._queried))[:most]):
            variables.append(np.delete(self._queried[rows], np.s_[rank : self.rank], axis=1))
            changes.append(self._answers[rows, :rank])
        sizes = lag, self.problem.base_input, self._scales
        return Steps(np.vstack(variables), np.vstack(changes), *sizes)

    def _richest_rank(self) -> int:
        sizing, available = self.problem.sizing, len(self.modes.rows)
        if error_goal(sizing) is None:
            return min(2 * self.ranks[0], available)
        # Far below the aim, which a model often passes tenfold: the companion must still see what
        # that leaves out.
        limit = (sizing.tolerance or DEFAULT_TOLERANCE) / 200
        ranks = range(1, min(HIGHEST_RANK, available) + 1)
        return next((n for n in ranks if projection_error(self.left_out, n) <= limit), ranks[-1])
