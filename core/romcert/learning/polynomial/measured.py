"""A model's errors on some runs of the solver, and whether they meet the job's aim."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.files.documents import Tree
from romcert.learning.polynomial.recordings import Recording
from romcert.learning.polynomial.selection import rollout
from romcert.learning.problem import Problem
from romcert.learning.provenance import curves
from romcert.learning.ranks import DEFAULT_TOLERANCE
from romcert.model import Model
from romcert.spec.groups import Sizing


@dataclass(frozen=True, eq=False)
class Measured:
    errors: list[Matrix]
    """For each run and step: that of the state, and then that of each output."""
    motions: Vector
    """How far each run moves from its start."""

    @property
    def peaks(self) -> Matrix:
        return np.array([each.max(axis=0) for each in self.errors])

    @property
    def share(self) -> float:
        """The state's largest error, as a share of the largest motion. JSON holds no infinity."""
        return float(min(1e100, self.peaks[:, 0].max() / (self.motions.max() or 1)))

    @property
    def score(self) -> float:
        """Steadier than `share`, to compare models by. A quiet run counts up to tenfold."""
        scales = np.maximum(self.motions, self.motions.max() / 10 or 1)
        # The fourth power weighs a run's peaks most, yet no single step decides.
        sizes = [np.mean(np.minimum(each[:, 0], 1e50) ** 4) ** 0.25 for each in self.errors]
        return float(np.sqrt(np.mean((sizes / scales) ** 2)))

    def excess(self, sizing: Sizing) -> float:
        """How many times too large the worst error is."""
        if sizing.output_tolerance is None:
            return self.share / (sizing.tolerance or DEFAULT_TOLERANCE)
        outputs = float((self.peaks[:, 1:] / sizing.output_tolerance).max())
        return max(outputs, self.share / (sizing.tolerance or np.inf))

    def curve(self, dt: float) -> Tree:
        """Of the worst run."""
        return curves(dt, error=self.errors[self.peaks[:, 0].argmax()][:, 0])


def error_sizes(problem: Problem, errors: Matrix) -> Matrix:
    """Rows of `Measured.errors`, for these differences of states."""
    sizes = np.column_stack([problem.norm(errors), np.abs(errors @ problem.output_rows.T)])
    return np.asarray(np.nan_to_num(sizes, nan=np.inf, posinf=np.inf))


def measure(problem: Problem, model: Model, runs: list[Recording]) -> Measured:
    """Of a polynomial model, in the user's variables."""
    errors, motions = zip(*(_errors(problem, model, each) for each in runs), strict=True)
    return Measured(list(errors), np.array(motions))


def _errors(problem: Problem, model: Model, recording: Recording) -> tuple[Matrix, float]:
    assert recording.inputs is not None
    start, inputs = next(recording.chunks())[0], recording.inputs
    reduced = rollout(model.operators, model.start(start), inputs, recording.parameters, model.dt)
    errors, moved, done = np.full((len(reduced), 1 + len(problem.output_rows)), np.inf), 0.0, 0
    for states in recording.chunks():
        rows = slice(done, done := done + len(states))
        if np.isfinite(reduced[-1]).all():
            errors[rows] = error_sizes(problem, states - model.frame.expand(reduced[rows]))
        moved = max(moved, float(problem.norm(states - start).max()))
    return errors, moved
