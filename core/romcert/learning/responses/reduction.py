"""From the richer model to the smallest one that meets the job's aim."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine.powers import gramian_factor
from romcert.learning.affine.stability import clipped
from romcert.learning.aims import Aim, Reached
from romcert.learning.balancing import balanced, worst_case
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import Findings
from romcert.learning.responses.realisation import Realisation
from romcert.linalg import least_squares, lengths, spectral_radius, triangle
from romcert.model.dynamics import Operators
from romcert.model.dynamics.startup import in_blocks
from romcert.scratch import bands

UNTRAINED = 0.01
"""The weight of inputs unlike the training's. They get the modes that the training leaves over."""


@dataclass(frozen=True, eq=False)
class Reduction:
    operators: Operators
    embedding: Matrix
    """T, with y ≈ T z."""
    reached: Reached


@dataclass(frozen=True, eq=False)
class Reducer:
    """Inputs are in the blocks of `Startup`, and in units of their swings."""

    problem: Problem
    findings: Findings
    rich: Realisation
    tails: Matrix
    """The noise and the misfit of the state's norm, and of each output."""

    @cached_property
    def separation(self) -> Matrix:
        whitened = self.problem.whitening.whiten(self.rich.basis[: self.problem.size].T).T
        return triangle(np.vstack([*map(triangle, bands(whitened))]))  # a QR copies what it gets

    @property
    def output_matrix(self) -> Matrix:
        return self.rich.basis[self.problem.size :]

    @property
    def singular_values(self) -> Vector:
        return self._balanced[2]

    @cached_property
    def aim(self) -> Aim:
        """How far the state and each output move sets what is small."""
        nothing = [0 * each for each in self._rich_runs]
        return Aim.of(self.problem, self._largest(nothing, with_tails=False))

    def reduction(self, rank: int) -> Reduction:
        (modes, rows, _), rich = self._balanced, self.rich.operators
        left = rows[:rank]
        operators = Operators.affine(
            left @ rich.linear @ modes[:, :rank], left @ rich.input, left @ rich.constant
        )
        allowed = max(1, self._radius)
        if spectral_radius(operators.linear) > allowed:
            operators = clipped(operators, allowed)
        try:
            runs = self._runs(operators)
        except Diverged:
            return Reduction(operators, modes[:, :rank], Reached.nothing(len(self.output_matrix)))
        # Truncation suits rough inputs, and a refit to the runs mends the steady state.
        refit = least_squares(self._weighted(runs), self._weighted(self._rich_runs)).T
        options = (
            Reduction(
                operators, each, self._largest([run @ each.T for run in runs], with_tails=True)
            )
            for each in (modes[:, :rank], refit)
        )
        return min(options, key=lambda each: self.aim.excess(each.reached))

    @cached_property
    def _radius(self) -> float:
        return spectral_radius(self.rich.operators.linear)

    @cached_property
    def _signals(self) -> list[Matrix]:
        """The middle input; the same with an impulse of each input; the training."""
        problem, responses, box = self.problem, self.findings.responses, self.findings.box
        middle = np.tile(box.mean(axis=0), (responses.horizon, 1))
        signals = [middle]
        for step in range(min(responses.lag + 1, responses.horizon)):
            for impulse in np.diag(box[1] - middle[0]):
                signals.append(middle + np.outer(np.arange(len(middle)) == step, impulse))
        signals += (
            [] if problem.any_input else [each.inputs[: len(middle)] for each in problem.training]
        )
        return [
            in_blocks((each - responses.base_input) / responses.swings, responses.lag)
            for each in signals
        ]

    @property
    def _first_training(self) -> int:
        return len(self._signals) - (0 if self.problem.any_input else len(self.problem.training))

    def _runs(self, operators: Operators) -> list[Matrix]:
        return [operators.simulate(np.zeros(operators.rank), each) for each in self._signals]

    @cached_property
    def _rich_runs(self) -> list[Matrix]:
        return self._runs(self.rich.operators)

    def _weighted(self, runs: list[Matrix]) -> Matrix:
        """Rows for a fit: steps of each input, and the training."""
        middle, *impulses = runs[: self._first_training]
        steps = np.vstack([middle, *((each - middle).cumsum(axis=0) for each in impulses)])
        trained = self.problem.sizing.output_tolerance is None and runs[self._first_training :]
        return np.vstack([UNTRAINED * steps, *trained]) if trained else steps

    @cached_property
    def _balanced(self) -> tuple[Matrix, Matrix, Vector]:
        rich, horizon, aim = self.rich.operators, self.findings.responses.horizon, self.aim
        middle, *impulses = self._rich_runs[: self._first_training]
        reached = np.vstack([np.diff(middle, axis=0), *(each - middle for each in impulses)])
        if self.problem.sizing.output_tolerance is None and not self.problem.any_input:
            trained = np.vstack(self._rich_runs[self._first_training :])
            weight = UNTRAINED * np.linalg.norm(trained) / (np.linalg.norm(reached) or 1) or 1
            reached = np.vstack([trained, weight * reached])
        rows = np.vstack(
            [self.separation * aim.state_weight, self.output_matrix * aim.output_weights[:, None]]
        )
        watched = gramian_factor(rich.linear.T, triangle(rows).T, horizon).T
        return balanced(triangle(reached).T, watched)

    def _largest(self, runs: list[Matrix], with_tails: bool) -> Reached:
        """The largest bounds of a model whose runs, as y, are these."""
        responses, first = self.findings.responses, self._first_training
        gaps = [rich - run for rich, run in zip(self._rich_runs, runs, strict=True)]
        sizes = [self._sizes(gap) for gap in (gaps[0], *(each - gaps[0] for each in gaps[1:first]))]
        inputs = len(responses.swings)
        # An impulse in a start-up step comes once. The last ones stand for all later steps.
        early, late = sizes[1 : len(sizes) - inputs], sizes[len(sizes) - inputs :]
        worst = worst_case(sum(early, sizes[0]), np.reshape(late, (-1, *sizes[0].shape)))
        restless = self.findings.box[np.arange(responses.horizon) % 2]
        activity = np.hypot(responses.activity(restless), np.sqrt(inputs))
        tails = self.tails * with_tails
        worst = (worst + tails[0] + np.outer(activity, tails[1])).max(axis=0)
        trained = [
            (
                self._sizes(gap)
                + tails[0]
                + np.outer(responses.activity(each.inputs[: len(gap) - 1]), tails[1])
            ).max(axis=0)
            for gap, each in zip(gaps[first:], self.problem.training, strict=False)
        ]
        usual = np.max(trained, axis=0) if trained else worst
        return Reached(float(usual[0]), usual[1:], worst[1:])

    def _sizes(self, gap: Matrix) -> Floats:
        return np.column_stack(
            [lengths(gap @ self.separation.T), np.abs(gap @ self.output_matrix.T)]
        )
