"""The input of a run that must serve many ends at once: noise, a ramp, and a rest at a corner."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from romcert.arrays import Matrix, Vector
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import LONGEST_STARTUP
from romcert.learning.responses.measured import Responses
from romcert.learning.responses.trials import FAR


def noisy_steps(problem: Problem) -> int:
    """Of a run that stands for a site. So many show every lag of the steps that follow them."""
    return min(problem.horizon, (problem.horizon + LONGEST_STARTUP + 1) // 2)


@dataclass(frozen=True, eq=False)
class Sweeps:
    """The noise tells inputs apart, the ramp meets bands, and the rest meets limits."""

    problem: Problem
    gains: Matrix
    """(p, N): what a unit of each input, if held, adds to each entry in the end."""
    reach: Vector
    """How far held inputs take each entry down, and then up."""

    @classmethod
    def of(cls, problem: Problem, responses: Responses) -> "Sweeps":
        size, (low, high) = problem.size, problem.box
        gains = responses.steps[-1][:, -1, :size] / problem.input_swing[:, None]
        middle = responses.channels[0][-1, :size] + ((low + high) / 2 - problem.base_input) @ gains
        spread = (high - low) / 2 @ np.abs(gains)
        return cls(problem, gains, np.append(spread - middle, spread + middle).clip(1e-300))

    def drawn(
        self, steps: int, noise: int, rng: Generator, visited: Matrix | None = None
    ) -> Matrix:
        """To the end that is farthest beyond what runs have `visited`, or else to a random one.

        The farther an end is, the likelier it lies beyond a limit.
        """
        problem, box, weights = self.problem, self.problem.box, self.reach / self.reach.max()
        end = int(rng.choice(len(weights), p=weights / weights.sum()))
        if visited is not None:
            been = (visited[:, : problem.size] - problem.reference) * [[-1], [1]]
            gaps = self.reach - been.ravel()
            end = int(gaps.argmax()) if gaps.max() > FAR * self.reach.max() else end
        upward, entry = divmod(end, self.problem.size)
        far = np.where((self.gains[:, entry] > 0) == upward, box[1], box[0])
        first = rng.uniform(box[0], box[1], (min(noise, steps), len(far)))
        times = np.arange(rest := steps - len(first))[:, None] + rng.random()
        ramp = far + np.maximum(1 - 2 * times / max(rest, 1), 0) * (box.sum(axis=0) - 2 * far)
        return np.vstack([first, ramp]).clip(*box)
