"""What a job wants of its model, and what becomes of a model that falls short."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, Self, TypeVar

import numpy as np

from romcert.arrays import Vector
from romcert.errors import OutOfReach
from romcert.learning.problem import Problem
from romcert.learning.ranks import DEFAULT_TOLERANCE, fixed_rank, has_tolerance
from romcert.model import Model

OUTPUT_SHARE = 1e-3
"""Of each output's own motion: the aim for it, if no `output_tolerance` is given. The norm of the
state says nothing of an output in another unit."""
POOR = 0.01
"""A share of the motion. A default job that cannot bound its error below it has missed badly."""
NEAR_ENOUGH = 1.05
"""Times the best bound within reach. Noise is overstated, so the true error falls well below it."""
REMEDY = "More printed digits, tighter solver tolerances or a shorter horizon lower the bound."


@dataclass(frozen=True, eq=False)
class Reached:
    """The largest bounds: on the training runs or, without any, under any input in range."""

    state: float
    outputs: Vector
    worst_outputs: Vector
    """Always under any input in range."""

    @classmethod
    def nothing(cls, outputs: int) -> Self:
        return cls(np.inf, np.full(outputs, np.inf), np.full(outputs, np.inf))

    @property
    def values(self) -> Vector:
        return np.hstack([self.state, self.outputs, self.worst_outputs])


@dataclass(frozen=True, eq=False)
class Aim:
    motion: Reached
    """The same for a model that predicts no change at all."""
    limits: Reached

    @classmethod
    def of(cls, problem: Problem, motion: Reached) -> Self:
        sizing, free = problem.sizing, np.full(len(motion.outputs), np.inf)
        share = sizing.tolerance or (
            DEFAULT_TOLERANCE if sizing.output_tolerance is None else np.inf
        )
        state = share * (motion.state or 1)
        if sizing.output_tolerance is None:
            outputs = max(OUTPUT_SHARE, 3 * share) * motion.outputs  # seldom above the state's aim
            return cls(motion, Reached(state, np.where(outputs > 0, outputs, np.inf), free))
        return cls(
            motion, Reached(state, free, np.broadcast_to(sizing.output_tolerance, free.shape))
        )

    @property
    def state_weight(self) -> float:
        """If only outputs matter, the state is still worth a tenth of its motion."""
        return 1 / min(self.limits.state, 0.1 * self.motion.state or 1)

    @property
    def output_weights(self) -> Vector:
        return np.asarray(1 / np.minimum(self.limits.outputs, self.limits.worst_outputs))

    def excess(self, reached: Reached) -> float:
        """How many times too large the worst bound is."""
        limits = self.limits.values
        return float((reached.values / np.where(limits < np.inf, limits, 1))[limits < np.inf].max())


class Rated(Protocol):
    @property
    def reached(self) -> Reached: ...


R = TypeVar("R", bound=Rated)


def smallest_within(aim: Aim, ranks: range, reduction: Callable[[int], R]) -> R:
    """The lowest of `ranks` that meets the aim or, where no rank does, comes near the best."""
    at = cache(reduction)
    ladder = np.unique(np.geomspace(ranks[0], ranks[-1], 16).round().astype(int)).tolist()
    limits = 0.999 * aim.limits.values  # the margin is for round-off in evaluating the bound

    def lowest(among: range | list[int]) -> int | None:
        return next((rank for rank in among if (at(rank).reached.values <= limits).all()), None)

    if (enough := lowest(ladder)) is None:
        best = min(ladder, key=lambda rank: aim.excess(at(rank).reached))
        reached = at(best).reached.values
        limits = np.where(reached <= limits, limits, NEAR_ENOUGH * reached)
        enough = lowest(ladder) or best
    below = max((rank for rank in ladder if rank < enough), default=enough)
    return at(lowest(range(below + 1, enough)) or enough)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A linear route's best model. `cause` names what keeps it from being better."""

    model: Model
    aim: Aim
    reached: Reached
    cause: str
    loose: bool = False
    """Most of its bound is slack, which another route might not have."""

    @staticmethod
    def sized(problem: Problem) -> bool:
        """The job chose the model's size, so its accuracy is the user's own choice."""
        return bool(fixed_rank(problem.sizing) or problem.sizing.energy)

    @property
    def share(self) -> float:
        """The largest bound, of the state or an output, as a share of its motion."""
        bounds, motion = (
            np.append(each.state, each.outputs) for each in (self.reached, self.aim.motion)
        )
        return float(np.max(bounds / np.where(motion > 0, motion, np.inf)))

    def refusal(self, problem: Problem) -> OutOfReach | None:
        """If it misses a tolerance that the job states. A tenth more leaves room for a new job."""
        reached, limits = self.reached, self.aim.limits
        if problem.sizing.tolerance and not reached.state <= limits.state:
            asked = f"tolerance {problem.sizing.tolerance:g}"
            possible = reached.state / self.aim.motion.state
        elif not (reached.worst_outputs <= limits.worst_outputs).all():
            worst = int((reached.worst_outputs / limits.worst_outputs).argmax())
            name = problem.system.outputs[worst].label
            asked = f"output_tolerance {limits.worst_outputs[worst]:g} for {name}"
            possible = reached.worst_outputs[worst]
        else:
            return None
        return OutOfReach(
            f"The {asked} is unreachable because of {self.cause}. A tolerance of "
            f"{1.1 * possible:.2g} is reachable. {REMEDY}"
        )

    def delivered(self, problem: Problem) -> Model:
        if refusal := self.refusal(problem):
            raise refusal
        chosen, share, tolerated = self.sized(problem), self.share, POOR
        if chosen or has_tolerance(problem.sizing):
            # The job got what it asked for, so only a bound that says nothing falls short.
            share, tolerated = self.reached.state / (self.aim.motion.state or np.inf), 1.0
        if share <= tolerated:
            return self.model
        why = (
            f"Raise its size, if the cause is not {self.cause}."
            if chosen
            else f"The cause is {self.cause}."
        )
        return replace(
            self.model,
            shortfall=f"Its bound reaches {share:.2g} times the motion itself. {why} {REMEDY}",
        )
